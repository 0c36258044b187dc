"""Reading a live device or source until a test has what it needs."""

import time

import numpy as np

from edgediag.signal.frames import Frame, Gap


def samples_of(items):
    return np.concatenate([item.samples for item in items if isinstance(item, Frame)])


def gaps_of(items):
    return [item for item in items if isinstance(item, Gap)]


def read_until(read, done, timeout_s=15):
    """The items from calls to `read`, once `done(items)` holds."""
    items, deadline = [], time.monotonic() + timeout_s
    while not done(items):
        assert time.monotonic() < deadline, f"gave up after {len(items)} items"
        items += read()
    return items


def read_samples(read, count):
    """Items that hold at least `count` samples."""
    return read_until(
        read, lambda items: sum(len(i.samples) for i in items if isinstance(i, Frame)) >= count
    )
