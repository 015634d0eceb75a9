"""Where a pattern starts from, and the spellings of a Windows path."""

import json

import pytest

from reviewhub.runtime.gate.budget import Budget
from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.paths import Paths, Place, Reading, project_of
from reviewhub.runtime.gate.rules.checks import problem_with
from tests.runtime.gate.test_rules_bite import HUB, rule, verdict

WINDOWS = Place(r"C:\Users\ann\site")
PLACES = [
    WINDOWS,
    Place("/c/Users/ann/site"),
    Place("/mnt/c/Users/ann/site"),
    Place("/srv"),
    Place(),
]
PRIVATE = r"C:\Users\ann\Private\**"


def decide(path, pattern, place, effect="deny", helper="path_matches"):
    return verdict(rule(effect, f"{helper}(args.x, {json.dumps(pattern)})"), place=place, x=path)


def test_a_pattern_starts_from_the_project_and_a_path_from_the_working_folder():
    web = Place("/home/ann/site/web", project="/home/ann/site")
    for path in ("../secrets/a", "/home/ann/site/secrets/a"):
        assert decide(path, "secrets/**", web) == "deny"
        assert decide(path, "secrets", web, helper="path_inside") == "deny"
        assert decide(f"cat {path}", "secrets/**", web, helper="shell_touches") == "deny"
    assert decide("secrets/a", "secrets/**", web) is None
    away = Place("/etc", project="/home/ann/site")
    assert decide("passwd", ".", away, "allow", "path_inside") is None
    assert decide("/home/ann/.ssh/id", "~/.ssh/**", away) == "deny"
    assert project_of(away) == "/home/ann/site"


@pytest.mark.parametrize(
    "path",
    [
        *(r"C:\Users\ann\Private\a", "c:/users/ANN/private/a", r"C:\..\Users\ann\\Private\a"),
        *(r"\\?\C:\Users\ann\Private\a", r"\\.\c:\Users\ann\Private\a", "//?/C:/Users/ann/Private"),
        *(r"\??\C:\Users\ann\Private\a", r"\\localhost\C$\Users\ann\Private\a"),
        *(r"\\?\UNC\127.0.0.1\c$\Users\ann\Private\a", r"\Users\ann\Private\a"),
        *(f"{mount}/Users/ann/Private/a" for mount in ("/c", "/cygdrive/c", "/mnt/c")),
        *(r"C:\Users\ann.\Private .\a", r"C:\Users\ann\Private::$INDEX_ALLOCATION\a"),
        *("file:///C:/Users/ann/Priv%61te/a", "file://localhost/c:/Users/ann/Private/a"),
    ],
)
def test_every_spelling_of_a_windows_file_is_denied_wherever_the_session_works(path):
    for place in PLACES:
        for pattern in (PRIVATE, "c:/Users/ann/Private/", "/c/Users/*/Private/**"):
            assert decide(path, pattern, place) == "deny", (place, pattern)
        assert decide(path, r"C:\Users\ann\Private", place, helper="path_inside") == "deny"
        assert decide(path, r"C:\Users\ann\Public\**", place) is None


@pytest.mark.parametrize(
    ("path", "pattern", "expected"),
    [
        *[(p, PRIVATE, "deny") for p in (r"C:..\Private\a", "/Users/ann/Private/a", r"~\Private")],
        (r"%USERPROFILE%\Private\a", PRIVATE, "deny"),
        *[
            (r"..\Private\a", f"{home}\\Private\\**", "deny")
            for home in ("%USERPROFILE%", "$HOME", "${HOME}", "$env:UserProfile", "~")
        ],
        (r"..\Private\a", r"\\?\C:\Users\ann\Private\**", "deny"),
        (r"keys\a.pem", r"keys\*.pem", "deny"),
        (r"D:\a", r"D:\**", "deny"),
        (r"\\?\UNC\files\hr\a", r"\\files\hr\**", "deny"),
        *[(path, ".env", "deny") for path in (".env:hidden", ".env::$DATA", "D:.env", ".env. ")],
        (r"C:\Users\ann\PRIVAT~1\a", PRIVATE, "ask"),
        (r"C:\Program Files\a", r"C:\PROGRA~1\**", "ask"),
        *[("ENV~1", ".env", "ask"), (r"..\SSH~1\id", "**/.ssh/**", "ask")],
        *[("SERVER~1.PEM", "*.pem", "deny"), ("SECRET~1.JSO", "*.json", "ask")],
        *[(r"C:\PROGRA~1\a", PRIVATE, None), ("HEAD~1", "*rc", None), ("main~2", "*.pem", None)],
        *[("D:a", r"D:\keys\**", "ask"), ("D:a", PRIVATE, None)],
        (r"\\pc7\C$\Users\ann\Private\a", PRIVATE, "ask"),
        (r"\\?\Volume{1}\Users\ann\Private\a", PRIVATE, "ask"),
        ("a", r"%TEMP%\**", "ask"),
    ],
)
def test_in_a_windows_session(path, pattern, expected):
    assert decide(path, pattern, WINDOWS) == expected


@pytest.mark.parametrize(
    ("path", "resolved"),
    [
        *[(p, "/C:/Users/x") for p in ("/c/Users/x", r"c:\Users\x.", r"\Users\x", "/C:/Users/x")],
        *[("/tmp/x", "/tmp/x"), ("/dev/null", "/dev/null"), (r"\tmp\x", "/C:/tmp/x")],
        *[("C:a", "/C:/Users/ann/site/a"), ("~/a", "/C:/Users/ann/a"), ("D:/..", "/D:")],
        *[("file:///D:/a%20b", "/D:/a b"), ("HEAD~1", "/C:/Users/ann/site/HEAD~1")],
        *[(path, None) for path in ("D:a", r"..\PRIVAT~1\a", r"\\.\PhysicalDrive0")],
    ],
)
def test_a_file_resolves_to_one_spelling_or_is_unsure(path, resolved):
    paths = Paths(WINDOWS, Reading.FOLLOWED, Budget())
    if resolved:
        assert paths.resolve(path) == resolved
    else:
        with pytest.raises(Unsure):
            paths.resolve(path)


def test_a_session_whose_own_folder_has_a_short_name_is_sure_of_its_files():
    place = Place(r"C:\Users\RUNNER~1\site")
    assert Paths(place, Reading.WRITTEN, Budget()).resolve("a") == "/C:/Users/RUNNER~1/site/a"
    assert decide("a", ".", place, "allow", "path_inside") == "allow"
    assert decide("a", "**/.ssh/**", place) is None


def test_elsewhere_windows_spellings_change_nothing_that_is_allowed():
    linux = Place("/home/ann/site")
    assert Paths(linux, Reading.FOLLOWED, Budget()).resolve("/c/x.") == "/c/x."
    for path in ("a:b", "A~1", r"a\b", "a."):
        assert decide(path, ".", linux, "allow", "path_inside") == "allow"
    for path in ("C:/../../x", "file:///etc/passwd", "$HOME/.ssh/id"):
        assert decide(path, ".", linux, "allow", "path_inside") is None
    assert decide("/Users/ann/Private/a", PRIVATE, linux) is None
    assert decide("/mnt/d/a", "/mnt", linux, "allow", "path_inside") == "allow"
    assert (
        decide(r"grep '\bx\\.\d' a:b", ["keys/**", ".env"], linux, helper="shell_touches") is None
    )
    assert decide("file:///home/ann/.ssh/id", "$HOME/.ssh/**", linux) == "deny"


@pytest.mark.parametrize(
    ("pattern", "right"),
    [(r"C:\Users\ann\site\**", "C:/Users/ann/site/**"), ("%USERPROFILE%/site/**", "~/site/**")],
)
def test_a_stored_allow_rule_is_not_widened_and_is_told_its_spelling(pattern, right):
    condition = f"path_matches(args.x, {json.dumps(pattern)})"
    assert decide("a", pattern, WINDOWS, "allow") is None
    assert decide("a", right, WINDOWS, "allow") == "allow"
    for spec in (rule("allow", condition), rule("deny", f"!{condition}")):
        assert problem_with(spec, HUB).endswith(f'"{right}".')
    for spec in (rule("deny", condition), rule("allow", f"!{condition}")):
        assert problem_with(spec, HUB) == ""


def test_backslashes_that_cel_reads_as_escapes_are_refused_and_a_stored_deny_bites():
    spec = rule("deny", r'path_inside(args.x, "C:\temp\new")')
    assert problem_with(spec, HUB).endswith('Write "C:/temp/new".')
    assert verdict(spec, place=WINDOWS, x=r"C:\temp\new\a") == "deny"
    for condition in (r'args.x.startsWith("C:\temp")', r'args.x.matches("\brm\b")'):
        assert "Put an r before" in problem_with(rule("deny", condition), HUB)
