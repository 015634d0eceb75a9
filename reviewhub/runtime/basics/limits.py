"""Sizes past which the runtime refuses. Each is far above real use."""

MB = 1024 * 1024

ARGUMENT_BYTES = 4 * MB  # one call's arguments, an answer, or a thread's input, as JSON
RESULT_CHARACTERS = 4 * MB  # a longer tool result is cut, and says so
STATE_BYTES = 64 * MB
NESTING = 64  # lists and objects inside one another
