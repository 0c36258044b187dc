"""How far long work has come: a bar on a terminal, and a word if it is interrupted."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from edgediag.cli.output import print_note

if TYPE_CHECKING:
    from rich.progress import Progress

_SHOWN_AFTER_S, _DRAWN_EVERY_S = 0.5, 0.1


@contextmanager
def progress(things: str, *, as_json: bool) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes how many `things` are done, and of how many."""
    shows = not as_json and sys.stdout.isatty() and sys.stderr.isatty()
    due_s, reached = time.monotonic() + _SHOWN_AFTER_S, ""

    @cache
    def bar() -> "Progress":
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        # With no thread to draw it, since workers are forked only from a lone thread.
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        made = Progress(
            *columns, console=Console(soft_wrap=True), auto_refresh=False, transient=True
        )
        made.add_task(things.capitalize(), total=None)
        return stack.enter_context(made)

    def advance(done: int, total: int) -> None:
        nonlocal due_s, reached
        reached = f" after {done:,} of {total:,} {things}"
        if shows and time.monotonic() >= due_s:
            bar().update(bar().task_ids[0], completed=done, total=total, refresh=True)
            due_s = time.monotonic() + _DRAWN_EVERY_S

    try:
        with ExitStack() as stack:
            yield advance
    except KeyboardInterrupt:
        print_note(f"Interrupted{reached}.")
        raise
