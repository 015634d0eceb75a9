"""The tool that `ops` and `mail` both send with."""

from typing import Annotated

from django.conf import settings
from django.core.mail import send_mail
from pydantic import Field

from reviewhub import Preview, tool

Address = Annotated[str, Field(pattern=r'^[^\s@,;<>"]+@[^\s@,;<>"]+$')]
Line = Annotated[str, Field(pattern=r"^[^\r\n]+$")]
LOCAL_BACKENDS = ("console", "dummy", "filebased", "locmem")


def describe_email(to: str, subject: str, body: str) -> Preview:
    if settings.EMAIL_BACKEND.split(".")[-2] in LOCAL_BACKENDS:
        return Preview(f"No mail server is set up, so the message for {to} stays on this machine.")
    return Preview(
        f"Sends a message from {settings.DEFAULT_FROM_EMAIL} to {to}.",
        rollback="None: sent mail cannot be recalled.",
    )


@tool(risk="medium", session_scope=["to"], preview=describe_email)
def send_email(to: Address, subject: Line, body: str) -> str:
    """Send a plain-text email to one address."""
    send_mail(subject, body, None, [to])
    return f"Sent {subject!r} to {to}."
