"""Where a command gets a password from: never its arguments, which other users can read."""

import secrets
import sys
from argparse import ArgumentParser

from django.core.management.base import CommandError


def add_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--password-stdin",
        action="store_true",
        help="read the password from standard input; otherwise one is generated and printed",
    )


def generate() -> str:
    return secrets.token_urlsafe(15)


def read() -> str:
    try:
        # PowerShell puts a byte-order mark ahead of what it pipes.
        password = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
        password.encode()
    except UnicodeError:
        raise CommandError("The password on standard input is not UTF-8 text.") from None
    if not password or "\0" in password:
        raise CommandError("Standard input held no password. Give it as one line of text.")
    return password
