import json
import os
import random
import shutil
import subprocess

import pytest

from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.rules.conditions import Facts, holds

SITE = Place("/home/ann/site")


def ask(helper, value, wanted, place=SITE, surely=False, negate=""):
    """True, False, or None if the rule would ask."""
    facts = Facts({"x": value}, "ops", "tool", "default", "low", False, place)
    try:
        return holds(f"{negate}{helper}(args.x, {json.dumps(wanted)})", facts, surely=surely)
    except Unsure:
        return None


@pytest.mark.parametrize(
    ("path", "pattern", "matches"),
    [
        ("a/b/.env", ".env", True),
        (".ENV", ".env", True),
        (".env/", ".env", True),
        (".env.example", ".env", False),
        ("//home/ann//site/./keys/a", "keys/**", True),
        ("../site/keys", "keys/", True),
        ("sub/keys/a", "keys/**", False),
        ("keys2/a", "keys/**", False),
        ("docs/a/b.md", "docs/*.md", False),
        ("../.ssh/id", "~/.ssh/**", True),
        ("~/.ssh/id", "/home/*/.ssh/*", True),
        ("/root/.ssh/id", "**/.ssh/**", True),
        ("~bob/x", "/home/bob/**", None),
        (".env\0.txt", ".env", None),
        (None, ".env", None),
        ("keys/..\n", "keys/*", True),
    ],
)
def test_a_path_is_matched_by_where_it_leads(path, pattern, matches):
    assert ask("path_matches", path, pattern) is matches


@pytest.mark.parametrize("path", ["keys\\a", "c:\\Users\\ann\\KEYS\\a", "x\\..\\keys.\\a"])
def test_a_windows_agents_paths_are_read_as_windows_reads_them(path):
    assert ask("path_matches", path, "keys/a", Place("C:\\Users\\ann"))


def test_with_no_working_folder_only_what_is_certain_is_answered():
    assert ask("path_matches", "/srv/a/.env", ".env", Place())
    assert ask("path_inside", "docs/a", "docs", Place(), surely=True)
    assert ask("path_inside", "/srv/docs/a", "docs", Place()) is None
    assert ask("path_inside", "../docs/a", ".", Place()) is None


def test_a_link_can_bring_a_path_under_a_deny_rule_and_never_under_an_allow_rule(tmp_path):
    here = Place(os.path.realpath(tmp_path), local=True)
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/out").symlink_to(tmp_path / "keys")
    (tmp_path / "moved").symlink_to(tmp_path / "keys")
    (tmp_path / ".env").symlink_to("keys/prod")
    assert ask("path_inside", "docs/a", "docs", here, surely=True)
    for path in ("docs/out/a", "docs/out/../a", "docs/../a", "DOCS/a"):
        assert ask("path_inside", path, "docs", here, surely=True) is False
    assert ask("path_inside", "moved/a", "moved", here, surely=True) is False
    assert ask("path_inside", "docs/out/a", "docs", here, negate="!")
    assert ask("path_inside", "keys/a", "moved", here)
    assert ask("path_matches", "keys/prod", ".env", here)


RUNS_RM = [
    *("ls && rm x", "ls; rm x", "ls | rm x", "ls\nrm x", "ls & rm x", "ls\n\\rm x", "(rm x)"),
    *("ls $(rm x)", 'ls "`rm x`"', "ls <(rm x)", "A=$(rm x)", "ls > $(rm x)", "{ rm x; }"),
    *("/bin/rm x", "r''m x", '"r"m x', "r\\\nm x", "A=1 rm x", "2>y rm x", "! rm x", "RM x"),
    *("env -i A=1 rm x", "sudo -u root nice rm x", "ls | xargs rm", "find . -exec rm {} +"),
    *("sh -c 'rm x'", "bash -lc \"sh -c 'rm x'\"", "eval rm x", "env -S'rm x'", "ssh h 'a;rm x'"),
    *("for f in *; do rm $f; done", "cat <<E\n`rm x`\nE", "ls # it's\nrm x", "rm x; 'oops"),
]
MAY_RUN_RM = [
    *("$X x", "/bin/r? x", "{rm,x}", "$'\\x72m' x", "${X:-rm} x", "echo rm x | sh", "sh run.sh"),
    *('sh -c "$X"', ". ./a", "f() { ls; }", "ls 'x", "ls &&", "| ls", "ls\rrm x", "ls | xargs env"),
    *("ls &>/dev/null rm x", "find . -exec {} ;", "$(" * 500, "sudo eval " * 300, "a;" * 600),
]


@pytest.mark.parametrize("command", RUNS_RM + MAY_RUN_RM, ids=lambda command: command[:30])
def test_a_program_is_found_however_it_is_run_and_what_is_unreadable_never_allows(command):
    assert ask("shell_runs", command, "rm") is (True if command in RUNS_RM else None)
    assert ask("shell_only", command, ["ls", "cat", "echo", "env", "find", "xargs"]) is False


@pytest.mark.parametrize(
    "command",
    [
        *("echo rm", "echo 'a; rm x'", "ls # rm", "rmdir x", "find . -name rm", "ls $HOME"),
        *("[ -f x ] && ls", "ls | xargs wc", "git commit -m \"$(cat <<'E'\n`rm x`\nE\n)\""),
    ],
)
def test_a_programs_name_as_mere_text_is_not_a_run(command):
    assert ask("shell_runs", command, "rm") is False


@pytest.mark.parametrize(
    ("command", "runs"),
    [
        ("git -C x push origin --force", True),
        ("rm x -f -r", True),
        ("rm -vfr x", True),
        ("rm -f x; git push", False),
        ("git push $FLAGS", None),
    ],
)
def test_options_count_in_any_order_and_grouping(command, runs):
    assert ask("shell_runs", command, ["git push --force", "rm -rf"]) is runs


@pytest.mark.parametrize(
    ("wanted", "command", "runs"),
    [
        *[("rm -rf", c, True) for c in ("rm -Rf x", "rm --recursive --force x", "rm --rec -f x")],
        *[("rm -rf", f"{c} rm -rf x", True) for c in ("uv run", "poetry run", "npx", "pnpm exec")],
        *[("rm -rf", f"{c} rm -rf x", True) for c in ("mise x --", "docker exec web", "unknown")],
        ("rm --force", "rm -f x", True),
        ("rm -rf", "rm -r -- $X", False),
        ("git push -f", "git push --force", True),
        ("npm install", "npm i x", True),
        ("pip install", "python3 -m pip install x", True),
        ("docker push", "docker image push x", True),
        ("git drop", "git stash drop", True),
        ("kubectl prod", "kubectl --context=prod get pods", True),
        ("deploy", "strace -f ./deploy x", True),
        ("pnpm publish", "pnpm --registry http://x publish", True),
        ("aws s3 rm", "aws --cli-read-timeout 5 s3 rm x", True),
        ("git push", "git stash push", False),
        ("git push", "git --no-pager stash push", False),
        ("git push", "git commit -m push && git log --grep push", False),
        ("git push", 'git commit -m "$(date)" && git diff $BASE', False),
        ("git push", 'source .venv/bin/activate && echo "${A:-b}" $((1+1))', False),
        ("git --force", "git push --force", True),
        ("git --no-verify", "git commit -n", True),
        ("aws rm", "aws s3 rm x", True),
        ("git checkout -- *", "git checkout -- *", True),
        ("ls *", "ls *", True),
        ("git push", "test -v 'a[$(git push)]'", None),
        ("git push", "git p", None),
        ("git push", 'tickets new "git push fails"', None),
        ("git push", "git $X", None),
    ],
)
def test_synonyms_runners_and_subcommands_are_understood(wanted, command, runs):
    assert ask("shell_runs", command, wanted) is runs


@pytest.mark.parametrize(
    ("command", "only"),
    [
        ("ls -l 'a b' *.py 2>/dev/null", True),
        ("/bin/ls && git status -s 2>&1 |\n ls;", True),
        *[(c, False) for c in ("ls > x", "ls >& x", "ls < x", "./ls", "ls\\\nof", "PATH=. ls", "")],
        *[(c, False) for c in ("ls $X", "ls $(ls)", "git push", "git -c a=b status", "sh -c ls")],
    ],
)
def test_only_plain_listed_commands_pass(command, only):
    assert ask("shell_only", command, ["ls", "git status"]) is only


@pytest.mark.parametrize(
    ("command", "touches"),
    [
        *[(c, True) for c in ("cat a/../.env", "cat <.e'n'v", "x --file=.env", "sh -c 'cat .env'")],
        *[(c, None) for c in ("cat .en*", "cat $F", "cd $D && ls")],
        *[(c, True) for c in ("cd a && cat ../keys/c", "cd keys; cat c")],
        *[(c, False) for c in ("cat README", "git status", "cd a && cat keys/c")],
    ],
)
def test_a_path_is_found_among_a_commands_words(command, touches):
    assert ask("shell_touches", command, [".env", "keys/**"]) is touches


@pytest.mark.parametrize("command", ["git -C .. diff keys/a", "git show HEAD:keys/a"])
def test_a_path_is_found_from_the_folder_that_its_program_starts_from(command):
    assert ask("shell_touches", command, "keys/**", Place("/site/web", project="/site"))


@pytest.mark.parametrize("command", [r"Get-Content C:\Users\ann\keys\a", r"type ..\keys\a"])
def test_a_path_with_backslashes_is_found_in_a_windows_command(command):
    assert ask("shell_touches", command, "C:/Users/ann/keys/**", Place(r"C:\Users\ann\site"))


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_whatever_a_real_shell_runs_the_helpers_saw_or_doubted(shell, tmp_path):
    """The only programs within reach are two shell functions, which leave a mark."""
    pieces = [*["good ", "good ", "bad ", " ", ";", "\n"] * 3, *"'\"\\`()#&|{}!$", "&&", "$(", "x"]
    pieces += ["\\\n", "A=", "<<E", "\nE\n", ">", "2>&1", "&>", "eval ", "b", "ad", "${x}", "<("]
    chance = random.Random(4)
    lines = ["".join(chance.choices(pieces, k=chance.randint(2, 9))) for _ in range(6000)]
    cleared = [
        line
        for line in set(lines)
        if "bad" in line.translate(str.maketrans("", "", "'\"\\\n"))
        and (ask("shell_runs", line, "bad") is False or ask("shell_only", line, "good"))
    ]
    driver = 'good() { :; }; bad() { echo "$line" >&9; }; for line do (eval "$line"; wait); done'
    ran = subprocess.run(
        [shutil.which(shell), "-c", f"exec 9>&1 >&2; {driver}", shell, "bad", *cleared],
        cwd=tmp_path,
        env={"PATH": str(tmp_path / "none")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert len(cleared) > 100
    assert ran.stdout == "bad\n"  # the one that is there to show that a run is noticed
