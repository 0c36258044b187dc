"""Sparing a command that reads a signal the work that a process does by default."""

import gc
import sys

from edgediag.spreading.capacity import keep_numpy_to_one_thread

_SETTLING = ("stream", "analyze", "classify", "trend", "evaluate", "train", "reproduce")


def prepare(command: str | None) -> None:
    """Before numpy is loaded. A command in `_SETTLING` must `settle` once it has its modules."""
    if command in (*_SETTLING, "run") and "numpy" not in sys.modules:
        # Its products are small, and threads that wait for the next one spin.
        keep_numpy_to_one_thread()
        if command in _SETTLING:
            gc.disable()


def settle() -> None:
    """Search for cycles only among what comes from now on. Modules hold no garbage."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
