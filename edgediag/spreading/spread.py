"""Jobs side by side, heard and answered in their order.

The workers are forks, which have all that their parent has loaded, a user's own network too, and
run no script again.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TypeVar

from edgediag.spreading.capacity import Load

Job = TypeVar("Job")
Result = TypeVar("Result")
News = TypeVar("News")

OnProgress = Callable[[int, int], None]
"""Takes how many jobs are done, and of how many."""

# Within a job, or while others are under way, the cores are taken.
_IN_USE = threading.Lock()


@contextmanager
def spread(
    work: Callable[[Job, Callable[[News], None]], Result],
    jobs: Sequence[Job],
    load: Load | None,
    *,
    hear: Callable[[News], None] = lambda _: None,
    name: Callable[[Job], str] = str,
    on_progress: OnProgress | None = None,
) -> Iterator[Iterator[Result]]:
    """Yield `(work(job, hear) for job in jobs)`, worked out ahead on the cores that there are.

    `hear` is called in this process, and what a job logs or raises comes at its turn. All of that
    and the results must be fit to pickle, and what a job changes in memory may be lost. Leaving
    the block stops the workers. Without a `load`, the jobs are done in turn.
    """

    def counted(results: Iterator[Result]) -> Iterator[Result]:
        for done, result in enumerate(results, 1):
            if on_progress:
                on_progress(done, len(jobs))
            yield result

    count = min(load.workers(), len(jobs)) if load and len(jobs) > 1 else 1
    # Another thread may hold a lock, which in the fork nobody would ever release.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    in_turn = (work(job, hear) for job in jobs)
    if count == 1 or not can_fork or _IN_USE.locked():
        yield counted(in_turn)
        return
    from edgediag.spreading.pool import Pool

    with _IN_USE, closing(Pool(len(jobs), lambda number: name(jobs[number]))) as pool:
        started = pool.start(count, lambda number, tell: work(jobs[number], tell))
        yield counted((pool.result(n, hear) for n in range(len(jobs))) if started else in_turn)
