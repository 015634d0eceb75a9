"""The names that the package `reviewhub` gives to authors."""

# ruff: noqa: F401
from reviewhub.runtime.basics.errors import Denied, Stop, ToolError, UnknownOutcome
from reviewhub.runtime.basics.media import Document, Image
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.context import Context
from reviewhub.runtime.definitions.graph import END, START, Graph
from reviewhub.runtime.definitions.retry import Retry
from reviewhub.runtime.definitions.toolbox import Toolbox
from reviewhub.runtime.definitions.tools import Preview, Tool, tool
from reviewhub.runtime.execution.asking import ask, ask_starter, ask_user, confirm, interrupt
from reviewhub.runtime.execution.branches import parallel
from reviewhub.runtime.execution.model_calls import llm
from reviewhub.runtime.execution.waiting import sleep, wait_for
