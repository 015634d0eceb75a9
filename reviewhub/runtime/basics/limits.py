"""Sizes past which the runtime refuses a value or cuts it, and counts past which it pauses."""

MB = 1024 * 1024

ARGUMENT_BYTES = 4 * MB  # one call's arguments, an answer, or a thread's input, as JSON
RESULT_CHARACTERS = 4 * MB  # a longer tool result is cut, and says so
TRAIL_CHARACTERS = 4000  # of a result in the audit trail; the ledger has all of it
STATE_BYTES = 64 * MB
NESTING = 64  # lists and objects inside one another

IMAGE_BYTES = 5 * MB * 3 // 4  # the Messages API takes 5 MB of base64
IMAGE_PIXELS = 8000  # along either edge
DOCUMENT_BYTES = 10 * MB
TITLE_CHARACTERS = 200

# What a thread may do between two waits, before a person is asked whether it should go on.
CARDS_AT_ONCE = 500
# A call is refused if it is denied, names no tool, has invalid arguments or fails in `before_tool`.
REFUSALS_BETWEEN_WAITS = 500
