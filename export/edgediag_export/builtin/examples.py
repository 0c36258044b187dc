"""What the scorer learns from: simulated machines, and real ones as other sensors hear them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.diagnosis.candidates import find_candidates
from edgediag.diagnosis.examination import envelope_rate_hz, frame_s
from edgediag.diagnosis.features import PLACED_FAULTS, series_features
from edgediag.diagnosis.measurement import measure
from edgediag.diagnosis.shaft import GivenSpeed, check_speed
from edgediag.diagnosis.stretch import Stretch, join
from edgediag.inference.classes import HEALTHY
from edgediag.machine.catalogue import find_bearing
from edgediag.machine.description import Machine
from edgediag.machine.parts import Bearing, Shaft
from edgediag.signal.geometry import BearingGeometry, FaultOrders
from edgediag.signal.resampling import resample
from edgediag.signal.segments import Axis, Segment
from edgediag.signal.simulator import Condition, Schedule, rough_machine, simulate
from edgediag.sources.files import read
from edgediag_export.builtin.rigs import Record
from edgediag_export.builtin.rivals import with_rivals

# Race faults are by far the commonest, and ball and cage faults are seldom as plain as simulated.
_LABEL_SHARES = dict(zip((HEALTHY, *PLACED_FAULTS), (0.48, 0.22, 0.22, 0.05, 0.03), strict=True))
_RATE_SHARES = {3200: 0.07, 6400: 0.05, 12_800: 0.25, 20_000: 0.1, 25_600: 0.28, 51_200: 0.25}
SENSOR_RATES_HZ = (25_600, 12_800, 3200)
"""Those of the sensors that users have."""
_SECONDS = (1, 2, 2, 3, 4, 4, 6, 8)
_COMMON_BEARINGS = [f"6{series}{bore:02}" for series in "2223" for bore in range(2, 12)]
_SPEED_WANDER = 0.002
_VISIBLE_HEIGHT = 1.6


@dataclass(frozen=True, eq=False, kw_only=True)
class Example:
    """A stretch of one machine, and the truth about it."""

    stretch: Stretch
    label: str
    rpm: float
    """As its nameplate gives it."""
    orders: FaultOrders | None
    strike_hz: float | None
    """How often the flaw is struck, if there is one and that is known."""


def simulated(seed: int) -> Example | None:
    """One rough machine, unless no axis of it can be measured."""
    random = np.random.default_rng(seed)
    label = str(random.choice(list(_LABEL_SHARES), p=list(_LABEL_SHARES.values())))
    machine = rough_machine(random, _common_bearing(random) if random.random() < 0.6 else None)
    machine = with_rivals(machine, random)
    rate_hz = float(random.choice(list(_RATE_SHARES), p=list(_RATE_SHARES.values())))
    seconds, rpm = int(random.choice(_SECONDS)), machine.rated_rpm
    faults = {label: float(np.exp(random.uniform(-1.2, 0)))}
    if random.random() < 0.15:
        faults[str(random.choice(["unbalance", "misalignment", "looseness", "gear"]))] = 1.0
    wander = random.normal(0, _SPEED_WANDER / 2)
    plan = Schedule(
        *((at * seconds, Condition(rpm * (1 + (2 * at - 1) * wander), faults)) for at in (0, 1))
    )
    axes = 3 if rate_hz < 30_000 and random.random() < 0.2 else 1
    samples = simulate(plan, machine, seconds=seconds, rate_hz=rate_hz, seed=seed, axes=axes)
    orders = machine.bearing.orders
    strikes = dict(zip(PLACED_FAULTS, orders.slipping(machine.slip).strikes, strict=True))
    stretch = _stretch(samples.reshape(len(samples), -1), rate_hz, rpm, orders)
    if stretch is None:
        return None
    return Example(
        stretch=stretch,
        label=label,
        rpm=rpm * (1 + (random.random() < 0.6) * random.uniform(-0.01, 0.04)),
        orders=orders,
        strike_hz=next((order * rpm / 60 for f, order in strikes.items() if f == label), None),
    )


def recorded(record: Record, count: int, seed: int) -> Iterator[Example]:
    """A recording whole, at each sensor's rate, and then in parts, at other speeds and in noise."""
    random, recording = np.random.default_rng(seed), read(record.path, channel=record.channel)
    assert recording.rate_hz
    machine = Machine(rpm=record.rpm, **record.bearing)  # type: ignore[arg-type]
    orders = machine.bearings[0].orders if machine.bearings else None
    whole = _stretch(recording.samples, recording.rate_hz, record.rpm, orders)
    assert whole
    example = Example(
        stretch=whole,
        label=record.bearing_label,
        rpm=record.rpm,
        orders=orders,
        strike_hz=_strike_hz(whole, machine, record.bearing_label),
    )
    yield example
    for sensor_hz in (each for each in SENSOR_RATES_HZ if each < recording.rate_hz):
        samples = as_sampled(recording.samples, recording.rate_hz, sensor_hz)
        if stretch := _stretch(samples, sensor_hz, record.rpm, orders):
            yield replace(example, stretch=stretch)
    for _ in range(count - 1):
        samples, rate_hz = recording.samples, recording.rate_hz
        if random.random() < 0.5:
            samples = samples[:, [random.integers(samples.shape[1])]]
        length = int(random.choice(_SECONDS) * rate_hz)
        if random.random() < 0.4:
            # In a loop its lines stand as tall as in a longer recording, and no deeper.
            samples = np.tile(samples, (length // len(samples) + 1, 1))
        length = min(length, len(samples))
        samples = samples[random.integers(len(samples) - length + 1) :][:length]
        if random.random() < 0.4:
            slower_hz = min(float(random.choice([6400, 9000, *SENSOR_RATES_HZ])), rate_hz)
            samples = as_sampled(samples, rate_hz, slower_hz)
            rate_hz = slower_hz
        if random.random() < 0.4:
            noise = (
                random.normal(size=samples.shape) * samples.std(axis=0) * random.uniform(0.1, 1.5)
            )
            samples = samples + noise.astype(np.float32)
        # Played faster or slower, it is another machine of the same build.
        pace = float(np.exp(random.uniform(-0.4, 0.4))) if random.random() < 0.5 else 1.0
        if stretch := _stretch(samples, pace * rate_hz, pace * record.rpm, orders):
            strike_hz = example.strike_hz and pace * example.strike_hz
            yield replace(example, stretch=stretch, rpm=pace * record.rpm, strike_hz=strike_hz)


def as_sampled(samples: Float32Array, rate_hz: float, slower_hz: float) -> Float32Array:
    """`[n, axes]` as a slower sensor would have given them."""
    return np.column_stack([resample(each, rate_hz, slower_hz) for each in samples.T])


def bearing_of(orders: FaultOrders, random: np.random.Generator) -> Bearing:
    """As a user would give it: exactly, by a designation, or that of another bearing."""
    luck, shaft = random.random(), Shaft()
    if luck < 0.6:
        return Bearing("bearing", shaft, (orders,))
    if luck > 0.93:
        return Bearing("bearing", shaft, (_common_bearing(random).orders,))
    count, error = round(orders.bpfo + orders.bpfi), random.normal(1, 0.007)
    likely = [
        FaultOrders(bpfo, each - bpfo, orders.bsf * each / count, bpfo / each)
        for each in (count, count + 1, count - 1)
        for bpfo in [(orders.bpfo + (each - count) / 2) * error]
    ]
    return Bearing("bearing", shaft, tuple(likely), estimated=True)


def _common_bearing(random: np.random.Generator) -> BearingGeometry:
    return find_bearing(str(random.choice(_COMMON_BEARINGS))).geometries[0]


def _stretch(
    samples: Float32Array, rate_hz: float, rpm: float, orders: FaultOrders | None
) -> Stretch | None:
    machine = Machine(rpm=rpm)
    machine.bearings = (Bearing("bearing", Shaft(), (orders,)),) if orders else ()
    axes, second = tuple(Axis(str(at)) for at in range(samples.shape[1])), round(rate_hz)
    segments = [
        Segment(
            samples=np.ascontiguousarray(samples[at : at + second].T),
            rate_hz=rate_hz,
            axes=axes,
            joined=at > 0,
        )
        for at in range(0, max(min(len(samples) - second, 7 * second), 0) + 1, second)
    ]
    return join([measure(each, envelope_rate_hz(machine)) for each in segments])


def _strike_hz(stretch: Stretch, machine: Machine, label: str) -> float | None:
    """Where a damaged bearing's own line stands, if it can be seen."""
    if label not in PLACED_FAULTS or not machine.rpm:
        return None
    spectra = stretch.spectra(frame_s(machine, machine.rpm), machine.rpm / 60)
    check = check_speed(spectra, GivenSpeed.near(machine.rpm))
    (candidates,) = find_candidates(spectra, machine, check)
    features = series_features(spectra, candidates.series, candidates.context)
    fitting = (features[f"{label}_slip"] < 0.045) & (features["first"] > _VISIBLE_HEIGHT)
    return float(candidates.series.frequencies_hz[fitting.argmax()]) if fitting.any() else None
