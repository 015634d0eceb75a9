from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from reviewhub.accounts import actions
from reviewhub.accounts.management import passwords
from reviewhub.accounts.management.base import AccountCommand, find
from reviewhub.accounts.models import Role, User
from reviewhub.audit.trail import action
from reviewhub.runtime.basics.actors import COMMAND_LINE


class Command(AccountCommand):
    help = "Add a person to a team, or change their role in it. The team is made if need be."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument(
            "--role", required=True, choices=["reviewer", "lead", "admin", "auditor"]
        )
        parser.add_argument("--team", default="default", help="the team's slug (default: default)")
        parser.add_argument("--email", help="for notifications and password resets")
        passwords.add_option(parser)

    def handle(self, *, name: str, role: str, team: str, email: str | None, **options: Any) -> None:
        given = passwords.read() if options["password_stdin"] else None
        password = given or passwords.generate()
        with action():
            joined = actions.ensure_team(COMMAND_LINE, team)
            user = find(name)
            if user and not user.is_active:
                raise CommandError(f"{name} is deactivated. Reactivate them in the admin first.")
            # The first admin is a superuser, or nobody could manage the hub as a whole.
            first = role == Role.ADMIN and not User.objects.filter(is_superuser=True).exists()
            if user:
                actions.set_role(COMMAND_LINE, user, joined, role)
                actions.update_profile(COMMAND_LINE, user, email=email)
                if first:
                    actions.set_superuser(COMMAND_LINE, user, True)
                if given:
                    actions.set_password(COMMAND_LINE, user, given)
            else:
                actions.add_person(
                    COMMAND_LINE,
                    name,
                    team=joined,
                    role=role,
                    password=password,
                    email=email or "",
                    superuser=first,
                )
        self.stdout.write(f"{name} has the {role} role in the team {team}.")
        if first:
            self.stdout.write("As the first admin they are a superuser: an admin of every team.")
        if user and given:
            self.stdout.write("The account already existed, and its password has been replaced.")
        if not user and not given:
            self.stdout.write(f"Password: {password}")
