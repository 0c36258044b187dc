"""The encoding of a table or a manifest."""

import math

from charset_normalizer import from_bytes

# A few names among numbers are too little to tell one code page from another, so only the western
# one is offered. Latin-1 takes the bytes that it lacks. UTF-8 is preferred only if ASCII is tried.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "latin_1"]


def encoding_of(content: bytes) -> str:
    """The name of the codec that reads `content`, and what may follow it."""
    # Headings and file names need not look like prose, hence no threshold. The opening characters
    # show UTF-16; judged on more of them, valid UTF-8 can lose to a code page.
    best = from_bytes(
        content, steps=1, chunk_size=32, threshold=math.inf, cp_isolation=_ENCODINGS
    ).best()
    return best.encoding if best and best.encoding != "ascii" else "utf_8"
