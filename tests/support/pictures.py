"""Small, real files for tests."""

import base64
import io

import PIL.Image

PDF = b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"


def picture(colour="red", size=(8, 6), format="PNG"):
    file = io.BytesIO()
    PIL.Image.new("RGB", size, colour).save(file, format)
    return file.getvalue()


def api_block(data, media_type="image/png", **more):
    """As the Messages API takes it."""
    kind = "image" if media_type.startswith("image/") else "document"
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": kind, "source": source, **more}
