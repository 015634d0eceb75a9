"""What a toolbox tells its client: its tools, and how a call stands or ended."""

import base64
from typing import Any

from mcp import types

from reviewhub.integrations.toolboxes.models import ToolboxCall
from reviewhub.refusals import NotFound
from reviewhub.runtime.basics import media
from reviewhub.runtime.basics.media import Document, Image
from reviewhub.runtime.definitions.toolbox import Toolbox
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import Block
from reviewhub.threads.files import ThreadFiles
from reviewhub.threads.models import Status, Thread
from reviewhub.threads.store import ThreadStore

INSTRUCTIONS = (
    "A person may have to approve a call, which can take minutes. If one is interrupted, or says "
    "that it is still waiting, send it again with exactly the same arguments. It runs only once."
)
_AGAIN = "Send the call again with exactly the same arguments to get its result. It runs only once."
OUTAGE = f"The hub's database cannot be reached. {_AGAIN}"
_REPEAT = (
    "This is the result of the same call, sent earlier. It ended at {:%H:%M:%S %Z on %d %B}. "
    "It has not been run again. Sending it once more would run it again."
)


def listing(toolbox: Toolbox) -> types.ListToolsResult:
    tools = [
        types.Tool(
            name=tool.name,
            description=tool._parameters.description or None,
            input_schema={**tool._parameters.schema, "type": "object"},
            annotations=types.ToolAnnotations(
                read_only_hint=tool._declared.read_only, idempotent_hint=tool._declared.may_repeat
            ),
        )
        for tool in toolbox._tools.values()
    ]
    return types.ListToolsResult(tools=tools)


def error(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def not_yet(status: str) -> types.CallToolResult:
    return error(f"There is no result yet. {status.rstrip('.')}. {_AGAIN}")


def status_of(row: ToolboxCall) -> str:
    """Empty once the call has ended."""
    thread = _thread_of(row)
    if not thread.active:
        return ""
    awaited = {Status.WAITING.value: "a reviewer", Status.QUEUED.value: "a runner"}.get(
        thread.status
    )
    return thread.note or (f"It is waiting for {awaited}." if awaited else "It is under way.")


def result_of(row: ToolboxCall, is_repeat: bool) -> types.CallToolResult:
    thread = _thread_of(row)
    found = ThreadStore(thread).calls_at("0")
    call = next((each for each in found if each.kind == "tool"), None)
    if call and call.status in ("cancelled", "unknown"):
        call.status = "running"  # so that it reads as unfinished, and says whether it had started
    # Masked, since a reviewer's edit may have put in a secret that the client must not hold.
    told = thread.mask(transcript.result_with_remarks({"id": ""}, call, thread.error))
    blocks = [_as_content(each, thread) for each in transcript.blocks_of(told)]
    if is_repeat:
        blocks.append(types.TextContent(text=_REPEAT.format(thread.updated_at)))
    is_data = call and call.status == "done" and type(call.result) is dict
    data = call.result if call and is_data and not any(media.references_in(call.result)) else None
    return types.CallToolResult(
        content=blocks, structured_content=thread.mask(data), is_error="is_error" in told
    )


def _thread_of(row: ToolboxCall) -> Thread:
    if thread := Thread.objects.filter(pk=row.thread_id).first():
        return thread
    raise NotFound("The record of this call has been pruned.")


def _as_content(block: Block, thread: Thread) -> types.ContentBlock:
    file = media.revive(dict(block), ThreadFiles(thread))
    if isinstance(file, Image):
        return types.ImageContent(data=_encoded(file.data), mime_type=file.media_type)
    if not isinstance(file, Document):
        return types.TextContent(text=block["text"])
    about: Any = {
        "uri": f"reviewhub://files/{file['source']['digest']}",
        "mime_type": file.media_type,
    }
    if file.media_type.startswith("text/"):
        text = thread.mask(file.data.decode())
        return types.EmbeddedResource(resource=types.TextResourceContents(text=text, **about))
    return types.EmbeddedResource(
        resource=types.BlobResourceContents(blob=_encoded(file.data), **about)
    )


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
