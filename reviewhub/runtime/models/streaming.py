"""The text of a reply as it arrives, with the thread's secrets masked."""

from collections.abc import Callable

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.secrets import Secrets


class MaskedStream:
    """Passes text on with its offset, which counts the characters passed on before it.

    A secret can be split across pieces, so a tail that could be the start of one is held back
    until the next piece settles it.
    """

    def __init__(self, secrets: Secrets, send: Callable[[str, int], None], offset: int = 0) -> None:
        # A copy, because the thread's other branches may add to the original meanwhile.
        self._secrets = Secrets(secrets.pairs)
        self._send = send
        self._held = ""
        self.offset = offset

    def add(self, text: str) -> None:
        self._held += codec.clean_text(text)
        self._release(self._settled_length())

    def finish(self) -> None:
        """Call it only if the reply is whole: one that broke off may end in half a secret."""
        self._release(len(self._held))

    def _release(self, length: int) -> None:
        text, self._held = self._secrets.mask(self._held[:length]), self._held[length:]
        if text:
            self._send(text, self.offset)
            self.offset += len(text)

    def _settled_length(self) -> int:
        """How much of the held text is masked the same way whatever comes next."""
        held, spellings = self._held, self._secrets._texts
        end = len(held)
        for start in reversed(range(len(held)) if spellings else ()):
            for secret in spellings:
                reaches_past_end = start < end < start + len(secret)
                if reaches_past_end and secret.startswith(held[start : start + len(secret)]):
                    end = start
        return end
