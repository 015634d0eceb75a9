"""The bytes of pictures and documents, and which threads hold them."""
