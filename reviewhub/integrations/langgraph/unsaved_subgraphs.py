"""Lets a subgraph that was compiled with `checkpointer=False` run, as those of trustcall are.

The hub has LangGraph wait for each checkpoint to be saved. LangGraph 1.3 then waits in such a
subgraph too, for a save that it never began, and fails on the missing attribute.
"""

from collections.abc import Iterator

from langgraph.pregel._loop import PregelLoop


class _NothingToSave:
    """Stands in for a future that is done, in sync and in async code."""

    def result(self) -> None:
        return None

    def __await__(self) -> Iterator[None]:
        return iter(())


def allow() -> None:
    if not hasattr(PregelLoop, "_put_checkpoint_fut"):
        PregelLoop._put_checkpoint_fut = _NothingToSave()  # type: ignore[assignment]
