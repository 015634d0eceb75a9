import pytest

from reviewhub.demo import scripts
from reviewhub.demo.seed import write_samples
from reviewhub.runtime.definitions.loader import load_folder
from reviewhub.testing import run
from tests.support.processes import ROOT


@pytest.fixture(scope="package")
def bundled():
    catalog = load_folder(ROOT / "agents")
    assert catalog.errors == []
    return {name: offered.target for name, offered in catalog.agents.items()}


@pytest.fixture(autouse=True)
def workspace(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(scripts, "SECONDS_PER_WORD", 0)
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    settings.REVIEWHUB_HOME = tmp_path
    write_samples(tmp_path / "workspace")
    return tmp_path / "workspace"


@pytest.fixture
def demo(bundled):
    """Runs a bundled agent in memory on the demo's script."""
    return lambda name, input: run(bundled[name], input, model=scripts.scripted_model)
