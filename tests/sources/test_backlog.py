import threading

import numpy as np

from edgediag.signal.frames import Frame, Gap
from edgediag.sources.backlog import OVERFLOW, Backlog

FRAME = Frame(np.zeros((1000, 1), np.float32), 1000, 0)


def test_overflow_is_one_gap_that_counts_every_sample_and_keeps_the_news():
    backlog, unplugged = Backlog(8000), Gap(None, "unplugged", offline=True)
    for item in [FRAME] * 5 + [Gap(7), unplugged]:
        backlog.put([item], wait=False)
    assert backlog.take(0) == [FRAME, FRAME, Gap(3007, OVERFLOW), unplugged]
    backlog.put([FRAME], wait=False)
    assert backlog.take(0) == [FRAME]


def test_a_writer_that_can_wait_loses_nothing():
    backlog = Backlog(8000)
    writer = threading.Thread(target=lambda: [backlog.put([FRAME], wait=True) for _ in range(50)])
    writer.start()
    batches = []
    while sum(batches) < 50:
        items = backlog.take(5)
        assert set(items) == {FRAME}
        batches.append(len(items))
    writer.join()
    assert max(batches) <= 2
