import re

from django.core.management import get_commands

from reviewhub import cli


def test_help_lists_our_commands_and_only_one_of_djangos(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["reviewhub"])
    cli.main()
    listed = set(re.findall(r"^  (\w+)", capsys.readouterr().out, re.MULTILINE))
    ours = {name for name, app in get_commands().items() if app.startswith("reviewhub.")}
    assert listed == ours | {"migrate", "hook", "mcp"}
