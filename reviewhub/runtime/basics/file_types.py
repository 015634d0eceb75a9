"""The kinds of file that the Messages API takes.

A file that it refuses would fail every later request of its thread, so each is checked as it
comes in.
"""

import io
from collections.abc import Collection

from reviewhub.refusals import Invalid, TooLarge
from reviewhub.runtime.basics import limits

PDF, TEXT = "application/pdf", "text/plain"
# Each with the ending of its files' names.
IMAGES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}
DOCUMENTS = {PDF: "pdf", TEXT: "txt"}
EXTENSIONS = IMAGES | DOCUMENTS
_PNG = b"\x89PNG\r\n\x1a\n"
_ORIENTATION, _QUARTER_TURNS = 274, (5, 6, 7, 8)  # EXIF's tag, and some of its values


def check_image(data: bytes, media_type: str) -> tuple[int, int]:
    """Returns its width and height."""
    import PIL.Image  # here, so that only a process that meets a picture pays for it

    _check(data, media_type, "An image", IMAGES, limits.IMAGE_BYTES)
    too_wide = TooLarge(f"An image may be at most {limits.IMAGE_PIXELS:,} pixels along each edge.")
    try:
        with PIL.Image.open(
            io.BytesIO(_without_notes(data)), formats=("PNG", "JPEG", "GIF", "WEBP")
        ) as picture:
            # Many cameras write MPO, which is a JPEG with further pictures after it.
            found = "image/jpeg" if picture.format == "MPO" else picture.get_format_mimetype()
            size = picture.size
            if found == "image/jpeg" and picture.getexif().get(_ORIENTATION) in _QUARTER_TURNS:
                size = size[::-1]  # as a browser shows it
            picture.verify()
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
        raise too_wide from None
    except Exception:  # Pillow raises many kinds for damaged data
        raise Invalid(f"The image's bytes are not {media_type}, or are damaged.") from None
    if found != media_type:
        raise Invalid(f"The image is said to be {media_type}, but its bytes are {found}.")
    if max(size) > limits.IMAGE_PIXELS:
        raise too_wide
    return size


def _without_notes(data: bytes) -> bytes:
    """A PNG without its optional chunks. Viewers skip a damaged one, where Pillow refuses all."""
    if not data.startswith(_PNG):
        return data
    kept, start = [_PNG], len(_PNG)
    while start < len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if not data[start + 4 : start + 5].islower():
            kept.append(data[start:end])
        start = end
    return b"".join(kept)


def check_document(data: bytes, media_type: str) -> None:
    _check(data, media_type, "A document", DOCUMENTS, limits.DOCUMENT_BYTES)
    if media_type == PDF and not data.startswith(b"%PDF-"):
        raise Invalid(f"The document's bytes are not {PDF}.")
    if media_type == TEXT:
        try:
            blank = not data.decode().strip()
        except UnicodeDecodeError:
            raise Invalid("The document's bytes are not text in UTF-8.") from None
        if blank:
            raise Invalid("A document cannot be blank.")


def _check(data: bytes, media_type: object, what: str, types: Collection[str], most: int) -> None:
    if media_type not in list(types):
        given = repr(media_type)[:100]
        raise Invalid(f"{what}'s media type must be one of {', '.join(types)}, not {given}.")
    if not data:
        raise Invalid(f"{what} cannot be empty.")
    if len(data) > most:
        raise TooLarge(
            f"{what} may be at most {most / limits.MB:g} MB ({most:,} bytes), "
            f"and this one has {len(data):,} bytes."
        )
