import pytest

from reviewhub.integrations.claude_code.setup import starter_rules
from reviewhub.runtime.gate.rules import files
from reviewhub.runtime.gate.rules.checks import wording_warnings
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.gate.rules.spec import Spec


def warnings(effect, condition):
    spec = Spec("r", effect=effect, tool="Bash", condition=condition, outside=True)
    return " ".join(wording_warnings(spec, Inventory()))


@pytest.mark.parametrize(
    ("effect", "condition", "said"),
    [
        (
            "deny",
            'effects.exists(e, e.kind == "edit" && path_inside(e.target, "a"))',
            "not the file",
        ),
        ("deny", 'effects.all(e, e.kind == "publish")', "Use exists"),
        ("deny", 'effects.exists(e, e.kind == "run" && e.target == "git push")', "is publish, not"),
        ("allow", '!effects.exists(e, e.kind == "publish")', "code, delete, install"),
        ("allow", 'effects.all(e, e.target == "the project")', "e.target == project"),
        ("allow", 'args.command.startsWith("pytest")', "can be chained"),
    ],
)
def test_a_likely_mistake_is_warned_of(effect, condition, said):
    assert said in warnings(effect, condition)


def test_sound_rules_get_no_warning():
    assert not warnings("allow", 'effects.all(e, e.kind == "run" && e.target == "npm run lint")')
    assert not warnings("allow", 'effects.all(e, e.kind == "install")')
    assert not warnings("ask", '!effects.all(e, e.kind == "read")')
    assert not [e for e in files.load(starter_rules()) if wording_warnings(e.spec, Inventory())]
