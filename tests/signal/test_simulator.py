import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from edgediag.errors import UsageError
from edgediag.signal.simulator import (
    FAULTS,
    Condition,
    Gear,
    Machine,
    Resonance,
    Schedule,
    Sensor,
    Simulation,
    random_machine,
    rough_machine,
    simulate,
)
from edgediag.signal.simulator.machine import Surge, Whine

RATE = 12_000
SHAFT = 30
# The published orders of a 6205, at 1800 rpm.
BPFO, BPFI, BSF, FTF = (SHAFT * order for order in (3.5848, 5.4152, 2.3568, 0.3983))
ROLLING = Machine(slip=0, jitter=0.001)
SILENT = Machine(rolling_g=0, shaft_harmonics_g=(), sensor=Sensor(noise_g_per_root_hz=0))
BUSY = Machine(gears=(Gear(23, 0.1),), hum_g=0.01, knocks_per_s=3)


class Spectrum:
    def __init__(self, samples, rate=RATE):
        self.hz, power = signal.periodogram(samples, rate, "flattop", scaling="spectrum")
        self.peaks = np.sqrt(2 * power)

    def at(self, hz):
        return self.peaks[abs(self.hz - hz) <= 0.3].max()

    def prominence(self, hz):
        return self.at(hz) / np.median(self.peaks[abs(self.hz - hz) < 25])

    def highest(self, low, high):
        return self.hz[np.argmax(self.peaks * ((low < self.hz) & (self.hz < high)))]


def envelope(samples):
    band = signal.sosfilt(signal.butter(4, 2000, "high", fs=RATE, output="sos"), samples)
    return Spectrum(abs(signal.hilbert(band)))


def rms(samples):
    return np.sqrt(np.mean(np.square(samples)))


@pytest.mark.parametrize(
    ("fault", "present", "absent"),
    [
        ("healthy", [], [BPFO, BPFI, 2 * BSF, FTF]),
        ("outer_race", [BPFO, 2 * BPFO, 3 * BPFO], [BPFO - SHAFT, BPFO + SHAFT, BPFI, 2 * BSF]),
        ("inner_race", [BPFI, 2 * BPFI, BPFI - SHAFT, BPFI + SHAFT, SHAFT], [BPFO, BPFI + FTF]),
        ("ball", [2 * BSF, 4 * BSF, 2 * BSF - FTF, 2 * BSF + FTF, FTF], [BPFI, 2 * BSF + SHAFT]),
        ("cage", [FTF, 2 * FTF, 3 * FTF], [1.5 * FTF, SHAFT]),
    ],
)
def test_envelope_lines_and_sidebands_stand_where_theory_puts_them(fault, present, absent):
    spectrum = envelope(simulate(Condition(fault=fault), ROLLING, seconds=10))
    assert [hz for hz in present if spectrum.prominence(hz) < 10] == []
    assert [hz for hz in absent if spectrum.prominence(hz) > 4] == []


def test_slip_lowers_the_outer_race_line_and_raises_the_inner():
    machine = replace(ROLLING, slip=0.02)
    for fault, hz in ("outer_race", 0.98 * BPFO), ("inner_race", BPFI + 0.02 * BPFO):
        spectrum = envelope(simulate(Condition(fault=fault), machine, seconds=10))
        assert spectrum.highest(hz - 10, hz + 10) == pytest.approx(hz, abs=0.3)


def test_impacts_ring_at_the_resonance_with_the_stated_height():
    machine = replace(SILENT, resonances=(Resonance(2500, 0.02),), impact_g=2)
    samples = simulate(Condition(fault="cage"), machine, seconds=5, rate_hz=48_000)
    hz, power = signal.welch(samples, 48_000, nperseg=1024)
    assert hz[power.argmax()] == pytest.approx(2500, abs=50)
    _, found = signal.find_peaks(samples, height=0.5, distance=2000)
    assert np.median(found["peak_heights"]) == pytest.approx(2, rel=0.15)


def test_noise_has_the_stated_level():
    rolling = simulate(Condition(), replace(SILENT, rolling_g=0.1), seconds=3, rate_hz=48_000)
    assert rms(rolling) == pytest.approx(0.1, rel=0.1)
    hz, density = signal.welch(simulate(Condition(rpm=0), seconds=3), RATE)
    assert np.sqrt(density[(hz > 200) & (hz < 4000)].mean()) == pytest.approx(75e-6, rel=0.05)


def test_tones_have_the_stated_frequencies_and_heights():
    machine = replace(
        SILENT, shaft_harmonics_g=(0.3, 0.1), gears=(Gear(23, 0.2, 0.25),), hum_g=0.02
    )
    spectrum = Spectrum(simulate(Condition(), machine, seconds=4))
    expected = {30: 0.3, 60: 0.1, 690: 0.2, 660: 0.05, 720: 0.05, 1380: 0.1, 50: 0.02}
    assert {hz: spectrum.at(hz) for hz in expected} == pytest.approx(expected, rel=0.01)


def test_the_sensor_is_3_db_down_at_its_bandwidth():
    machine = replace(SILENT, gears=(Gear(50, 1, 0),), sensor=Sensor(1500, 0))
    spectrum = Spectrum(simulate(Condition(), machine, seconds=2))
    assert spectrum.at(1500) == pytest.approx(0.5**0.5, rel=0.01)
    assert spectrum.at(3000) == pytest.approx(0.5 / 16, rel=0.01)


def test_nothing_aliases_at_a_low_rate():
    machine = replace(SILENT, gears=(Gear(90, 1),), resonances=(Resonance(2500, 0.01),))
    assert rms(simulate(Condition(), machine, seconds=2, rate_hz=3200)) < 1e-6
    ringing = simulate(Condition(fault="outer_race"), machine, seconds=10, rate_hz=3200)
    hz, power = signal.welch(ringing, 3200, nperseg=32)
    # Folded, the resonance would be a peak at 700 Hz. Its skirt only rises towards the band edge.
    assert np.all(np.diff(power[(hz >= 300) & (hz <= 1200)]) > 0)


def test_a_sensor_adds_its_offset_and_clips_at_its_range():
    machine = Machine(sensor=Sensor(offset_g=1, range_g=1.25))
    samples = simulate(Condition(fault="outer_race"), machine, seconds=1)
    assert np.median(samples) == pytest.approx(1, abs=0.02)
    assert samples.max() == 1.25


def test_knocks_come_at_their_rate_even_at_rest():
    samples = simulate(Condition(rpm=0), replace(SILENT, knocks_per_s=2), seconds=100)
    knocks, _ = signal.find_peaks(abs(samples), height=0.15, distance=300)
    assert len(knocks) == pytest.approx(200, rel=0.25)


def test_a_machine_starts_changes_speed_and_load_and_stops():
    still, fast = Condition(0, "outer_race"), Condition(1800, "outer_race")
    slow = replace(fast, rpm=900)
    idle = replace(slow, load=0)
    stages = [still, fast, slow, idle, still]
    plan = Schedule(*((5 * i + t, each) for i, each in enumerate(stages) for t in (0, 4.5)))
    parts = simulate(plan, ROLLING, seconds=25).reshape(5, -1)[:, RATE // 2 : 9 * RATE // 2]
    assert envelope(parts[1]).highest(40, 150) == pytest.approx(BPFO, abs=0.5)
    assert envelope(parts[2]).highest(40, 80) == pytest.approx(BPFO / 2, abs=0.5)
    assert rms(parts[3]) == pytest.approx(rms(parts[2]) / 2, rel=0.1)
    assert max(rms(parts[0]), rms(parts[4])) < rms(parts[3]) / 5


def test_a_fault_grows_and_leaves_the_rest_of_the_signal_alone():
    plan = Schedule((1, Condition()), (3, Condition(fault="inner_race")))
    added = simulate(plan, BUSY, seconds=4) - simulate(Condition(), BUSY, seconds=4)
    levels = [rms(second) for second in added.reshape(4, -1)]
    assert levels[0] < 1e-6 < levels[1] < levels[2] < levels[3]


@given(st.lists(st.integers(0, 9000), min_size=1, max_size=6), st.sampled_from(FAULTS))
def test_any_block_size_gives_the_same_signal(sizes, fault):
    plan = Schedule((0, Condition(600)), (1, Condition(2400, fault)))
    pieces, whole = (Simulation(plan, BUSY, seed=3) for _ in range(2))
    joined = np.concatenate([pieces.read(size) for size in sizes])
    assert np.array_equal(joined, whole.read(sum(sizes)))


def test_memory_does_not_grow_with_time():
    simulation = Simulation(Condition(fault="ball"), BUSY)
    tracemalloc.start()
    held = []
    for blocks in 10, 100:
        for _ in range(blocks):
            simulation.read(4096)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 100_000


@given(st.integers(0, 2**32), st.sampled_from([500, 3200, 12_000]))
def test_a_fault_adds_energy_on_any_random_machine(seed, rate):
    machine = random_machine(np.random.default_rng(seed))
    assert machine == random_machine(np.random.default_rng(seed))
    healthy, faulty = (
        simulate(Condition(machine.rated_rpm, fault, 100), machine, seconds=0.5, rate_hz=rate)
        for fault in ("healthy", "outer_race")
    )
    assert 0 < rms(healthy) < rms(faulty) < np.inf


@pytest.mark.parametrize("times", [(), (1, 1), (2, 1)])
def test_a_schedule_must_move_forwards(times):
    with pytest.raises(UsageError, match="rising times"):
        Schedule(*((time, Condition()) for time in times))


def test_a_surge_puts_its_order_in_a_healthy_envelope():
    spectrum = envelope(simulate(Condition(), Machine(surges=(Surge(6, 0.8),)), seconds=4))
    assert spectrum.prominence(6 * SHAFT) > 5 > spectrum.prominence(5 * SHAFT)


def test_a_whine_has_sidebands_that_follow_the_speed():
    machine = replace(SILENT, whines=(Whine(2000, 0.1, supply_order=2),))
    for shaft in (20, 30):
        spectrum = Spectrum(simulate(Condition(60 * shaft), machine, seconds=2))
        assert spectrum.at(2000 + 3 * 2 * shaft) == pytest.approx(0.05, rel=0.05)
        assert spectrum.at(2000 + 4 * 2 * shaft) < 1e-4


def test_looseness_gives_an_outer_race_fault_shaft_sidebands():
    loose = replace(ROLLING, rotating_load=0.8, spall_share=0.1)
    spectrum = envelope(simulate(Condition(fault="outer_race"), loose, seconds=4))
    assert min(spectrum.prominence(BPFO + side * SHAFT) for side in (-1, 0, 1)) > 5


@given(st.integers(0, 10_000), st.sampled_from(FAULTS))
def test_any_rough_machine_runs(seed, fault):
    machine = rough_machine(np.random.default_rng(seed))
    samples = simulate(Condition(machine.rated_rpm, fault), machine, seconds=0.4, rate_hz=6400)
    assert 0 < rms(samples) < 100
