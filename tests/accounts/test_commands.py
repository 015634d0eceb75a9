import io

import pytest
from django.core.management import CommandError, call_command

from reviewhub.accounts import access, tokens
from reviewhub.accounts.models import Role, Team, User

pytestmark = pytest.mark.django_db


@pytest.fixture
def run(monkeypatch):
    def run(*arguments, stdin=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        call_command(*arguments, stdout=(out := io.StringIO()))
        return out.getvalue()

    return run


def test_adduser_makes_the_team_and_prints_a_password(run, trail):
    out = run("adduser", "ana", "--role", "lead")
    ana = User.objects.get()
    assert access.role_in(ana, Team.objects.get(slug="default")) == Role.LEAD
    assert ana.check_password(out.split("Password: ")[1].strip())
    assert trail() == ["team.created", "user.created", "membership.added"]


@pytest.mark.parametrize("line", [" pä ss", " pä ss\n", "\ufeff pä ss\r\n"])
def test_adduser_takes_the_password_as_it_was_piped(run, line):
    out = run("adduser", "ana", "--role", "reviewer", "--password-stdin", stdin=line)
    assert User.objects.get().check_password(" pä ss")
    assert "pä ss" not in out


def test_only_the_first_admin_is_a_superuser(run):
    run("adduser", "ana", "--role", "admin")
    run("adduser", "ben", "--role", "admin", "--team", "ops")
    assert [user.is_superuser for user in User.objects.all()] == [True, False]
    run("createsuperuser", "ben")
    assert User.objects.get(username="ben").is_superuser


def test_adduser_again_adds_a_team_and_keeps_the_password(run, reviewer):
    run("adduser", "reviewer", "--role", "lead", "--team", "ops")
    assert [team.slug for team in access.teams_of(reviewer)] == ["default", "ops"]
    assert User.objects.get().password == reviewer.password


def test_token_prints_nothing_but_the_token(run, reviewer):
    assert tokens.authenticate(run("token", "reviewer").removesuffix("\n")) == reviewer


def test_a_programs_tokens_share_one_account(run):
    first = tokens.authenticate(run("token", "--agent", "bot", "--team", "ops").strip())
    assert tokens.authenticate(run("token", "--agent", "bot").strip()) == first
    assert access.role_in(first, Team.objects.get()) == Role.PROGRAM
    assert not first.has_usable_password()


def test_changepassword_is_audited(run, reviewer, trail):
    run("changepassword", "reviewer", "--password-stdin", stdin="another one\n")
    assert User.objects.get().check_password("another one")
    assert trail() == ["user.password_changed"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("adduser a/b --role lead --team new", "valid username"),
        ("adduser a\udcff --role lead", "cannot be stored"),
        ("adduser REVIEWER --role lead", "taken"),
        ("adduser ana --role lead --team a.b", "slug"),
        ("adduser ana --role owner", "invalid choice"),
        ("adduser ana --role lead --password-stdin", "no password"),
        ("adduser program --role lead", "program role"),
        ("token", "Name either"),
        ("token nobody", "Nobody is called"),
        ("token program", "is a program"),
        ("token reviewer --team default", "for programs"),
        ("token --agent reviewer", "is a person"),
        ("token --agent program --team new", "another team"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(run, reviewer, program, trail, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        run(*arguments.split())
    assert (User.objects.count(), Team.objects.count(), trail()) == (2, 1, [])
