"""The encoding of a table or a manifest."""

import json
from contextlib import suppress

# Among all code pages, a few letters would fit many.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def encoding_of(content: bytes) -> str:
    """The codec that reads `content`. What is no text is read as UTF-8."""
    for encoding in (json.detect_encoding(content), "cp1252"):
        with suppress(UnicodeDecodeError):
            if encoding in _ENCODINGS and "\0" not in content.decode(encoding):
                return encoding
    import chardet  # Its tables take 35 MB, so it is asked only about what is not plain.

    found = chardet.detect(content, include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    return (found["encoding"] or "utf-8").lower()
