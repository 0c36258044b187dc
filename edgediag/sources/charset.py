"""The encoding of a table or a manifest."""

# It takes valid UTF-8 for what it is. Among all code pages, a few letters would fit many.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def encoding_of(content: bytes) -> str:
    """The codec that reads `content`. What is no text is read as UTF-8."""
    if content.isascii() and b"\0" not in content:
        return "utf-8"
    import chardet  # Its tables take 35 MB, which a device that reads plain numbers should not pay.

    found = chardet.detect(content, include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    return (found["encoding"] or "utf-8").lower()
