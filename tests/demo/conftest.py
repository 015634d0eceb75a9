from tests.agents.conftest import bundled, demo, workspace  # noqa: F401
