"""The MCC 172, against a stand-in that keeps the rules of the daqhats library's documentation."""

import sys
from collections import namedtuple
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from edgediag.errors import MissingDependencyError
from edgediag.host.setup.search import find_sensors
from edgediag.signal.frames import Gap
from edgediag.sources.device import CannotOpenError
from edgediag.sources.opening import source_frames
from edgediag.sources.settings import SourceSettings

Clock = namedtuple("Clock", "clock_source sample_rate_per_channel synchronized")
Scan = namedtuple("Scan", "running hardware_overrun buffer_overrun triggered timeout data")
CONTINUOUS, LOCAL, MCC_172, ADDRESS = 0x10, 0, 0x0145, 2


class HatError(Exception):
    pass


class Board:
    """Channel 0 counts the samples, and channel 1 is its negative."""

    def __init__(self):
        self.iepe, self.rate_hz, self.looks = [0, 0], None, 0
        self.channels, self.running, self.taken, self.overruns_at = None, False, 0, None

    def _idle(self):
        if self.channels is not None:
            raise HatError("A scan is already active.")

    def iepe_config_write(self, channel, mode):
        self._idle()
        self.iepe[channel] = mode

    def a_in_clock_config_write(self, clock_source, sample_rate_per_channel):
        self._idle()
        self.rate_hz = 51200 / round(51200 / sample_rate_per_channel)

    def a_in_clock_config_read(self):
        self.looks += 1
        return Clock(LOCAL, self.rate_hz, self.looks > 2)

    def a_in_scan_start(self, channel_mask, samples_per_channel, options):
        self._idle()
        assert (self.looks > 2, options) == (True, CONTINUOUS)
        self.channels, self.running = [e for e in (0, 1) if channel_mask >> e & 1], True

    def a_in_scan_read_numpy(self, samples_per_channel, timeout):
        assert samples_per_channel == -1
        counted, self.taken = np.arange(self.taken, self.taken + 1000.0), self.taken + 1000
        overrun = self.taken == self.overruns_at
        self.running &= not overrun
        data = np.stack([counted, -counted], axis=1)[:, self.channels].ravel()
        return Scan(self.running, False, overrun, True, False, data)

    def a_in_scan_stop(self):
        self.running = False

    def a_in_scan_cleanup(self):
        self.channels = None


@pytest.fixture
def hat(monkeypatch, iio_tree):
    board = Board()

    def mcc172(address=0):
        if address != ADDRESS:
            raise HatError("Invalid board type.")
        return board

    library = SimpleNamespace(
        mcc172=mcc172,
        hat_list=lambda filter_by_id=0: [SimpleNamespace(address=ADDRESS, id=MCC_172)],
        HatError=HatError,
        HatIDs=SimpleNamespace(MCC_172=MCC_172),
        OptionFlags=SimpleNamespace(CONTINUOUS=CONTINUOUS),
        SourceType=SimpleNamespace(LOCAL=LOCAL),
    )
    monkeypatch.setitem(sys.modules, "daqhats", library)
    return board


def first_items(count, **settings):
    with closing(source_frames(SourceSettings(spi="mcc172:2", **settings))) as items:
        return [next(items) for _ in range(count)]


def test_both_sensors_are_powered_read_in_g_and_left_unpowered(hat):
    with closing(source_frames(SourceSettings(spi="mcc172:2", sensitivity=0.1))) as items:
        frame = next(items)
        assert hat.iepe == [1, 1]
    assert (frame.rate_hz, frame.units, hat.iepe) == (51200, ("g", "g"), [0, 0])
    np.testing.assert_allclose(frame.samples[:3], [[0, 0], [10, -10], [20, -20]])


def test_the_rate_is_the_one_that_the_board_could_set(hat):
    (frame,) = first_items(1, rate_hz=12000, axes=1)
    assert (frame.rate_hz, frame.units, frame.samples.shape[1]) == (12800, ("V",), 1)


def test_an_overrun_is_a_gap_and_the_scan_goes_on(hat):
    hat.overruns_at = 2000
    with closing(source_frames(SourceSettings(spi="mcc172:2"))) as items:
        next(each for each in items if isinstance(each, Gap))
        assert next(items).samples[0, 0] == 2000


def test_it_is_found_and_missed(hat, monkeypatch):
    assert ("spi", "mcc172:2") in find_sensors()
    with pytest.raises(CannotOpenError, match="address 0"):
        next(source_frames(SourceSettings(spi="mcc172")))
    monkeypatch.setitem(sys.modules, "daqhats", None)
    with pytest.raises(MissingDependencyError, match="daqhats"):
        first_items(1)
