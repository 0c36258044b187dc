"""The alarm state on runs to failure, on machines at work and on simulated days.

    python benchmarks/monitoring.py [ims] [femto] [growth] [plant] [day] [wear] [--tiny]

The first four need EDGEDIAG_RECORDINGS. docs/figures.md describes each part.
"""

import os
import sys
from collections import Counter
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from edgediag import Monitor, read
from edgediag.pipeline.settings import Settings
from edgediag.pipeline.snapshot import Snapshot
from edgediag.pipeline.trend import follow_trend
from edgediag.signal.simulator import Condition, Machine, Schedule, rough_machine, simulate

RAISED = ("warning", "alarm")
TINY = "--tiny" in sys.argv
"""One of each thing, which is just enough to show that it runs."""
MACHINES = 1 if TINY else int(os.environ.get("MACHINES", "12"))
SEED = int(os.environ.get("SEED", "100"))
HOUR_S, RAMP_S = 10, 2
STOPPED_HOURS = (0, 1, 9, 15, 23)


def recordings() -> Path:
    return Path(os.environ["EDGEDIAG_RECORDINGS"])


def some(things) -> list:
    return list(things)[: 1 if TINY else None]


def periods(states) -> str:
    return ", ".join(f"{len(list(run))} {state}" for state, run in groupby(states))


def ims() -> None:
    told = {"rpm": 2000, "orders": "7.09,8.91,4.20,0.443", "unit": "g"}
    for name, given in some((("rpm and orders", told), ("rpm", {"rpm": 2000}), ("nothing", {}))):
        trend = follow_trend(recordings() / "ims_run_to_failure", Settings.of(**given))
        print(f"IMS, given {name}:")
        runs = groupby(trend.snapshots, lambda each: (each.status.state, each.status.cause))
        for (state, cause), (first, *others) in runs:
            print(f"  {first.path.stem}  {state} ({cause}) for {1 + len(others)} snapshots")


def femto() -> None:
    for path in some(sorted((recordings() / "femto_runs_to_failure").glob("*.npz"))):
        run = np.load(path)
        with TemporaryDirectory() as folder:
            for number, snapshot in enumerate(run["milli_g"] / 1000):
                soundfile.write(f"{folder}/{number}.wav", snapshot, int(run["rate_hz"]), "FLOAT")
            told = {"rpm": float(run["rpm"]), "geometry": "13,3.5,25.6", "unit": "g"}
            for name, given in some((("all", told), ("nothing", {}))):
                trend = follow_trend(Path(folder), Settings.of(**given))
                states = (each.status.state for each in trend.snapshots)
                print(f"FEMTO {path.stem}, given {name}: {periods(states)}")


def bounds(name: str, trend, left_s) -> tuple[float, list[float]]:
    """Print and give how often the time to act held, and each one's share of the time left."""
    raised = [(each, s) for each, s in zip(trend.snapshots, left_s, strict=True) if each.standing]
    times_s = [
        [f.act_within_s for f in e.findings if f.act_within_s is not None] for e, _ in raised
    ]
    shares = [min(own) / max(s, 1) for own, (_, s) in zip(times_s, raised, strict=True) if own]
    held = sum(each <= 1 for each in shares) / len(raised)
    print(
        f"{name}: {len(shares)} of {len(raised)} raised snapshots have a time. It held in "
        f"{held:.0%} of all, and its median was {np.median(shares):.2f} of the time left."
    )
    return held, shares


def growth() -> None:
    told = {"rpm": 2000, "orders": "7.09,8.91,4.20,0.443", "unit": "g"}
    trend = follow_trend(recordings() / "ims_run_to_failure", Settings.of(**told))
    left_s = [(trend.snapshots[-1].time - each.time).total_seconds() for each in trend.snapshots]
    runs = [bounds("IMS", trend, left_s)]
    for path in some(sorted((recordings() / "femto_runs_to_failure").glob("*.npz"))):
        run = np.load(path)
        with TemporaryDirectory() as folder:
            for at_s, snapshot in zip(run["seconds"], run["milli_g"] / 1000, strict=True):
                name = f"{folder}/{1_700_000_000 + at_s}.wav"
                soundfile.write(name, snapshot, int(run["rate_hz"]), "FLOAT")
            told = {"rpm": float(run["rpm"]), "geometry": "13,3.5,25.6", "unit": "g"}
            trend = follow_trend(Path(folder), Settings.of(**told))
        runs.append(bounds(path.stem, trend, run["seconds"][-1] - run["seconds"]))
    evenly = [np.quantile(shares, np.linspace(0, 1, 101)) for _, shares in runs]
    print(
        f"All: held in {np.mean([held for held, _ in runs]):.1%}, median {np.median(evenly):.3f}."
    )


def readings(samples, rate_hz, **settings):
    monitor = Monitor(**settings)
    events = [*monitor.push(samples, rate_hz), *monitor.finish()]
    return [each.status for each in events if isinstance(each, Snapshot)], monitor.status


def plant() -> None:
    for path in some(sorted((recordings() / "plant").glob("*.wav"))):
        recording = read(path)
        statuses, last = readings(recording.samples, recording.rate_hz)
        print(f"{path.stem}: {periods(each.state for each in statuses)}; ends {last.state}")


def statuses_of(plan: Schedule, machine: Machine, seconds: int, rate_hz: int, seed: int, *, varies):
    """For each thing that a user may say of the machine, its status second by second."""
    signal = simulate(plan, machine, seconds=seconds, rate_hz=rate_hz, seed=seed)
    speeds = plan.at(np.arange(len(signal)) / rate_hz).rpm
    orders, rated = machine.bearing.orders, machine.rated_rpm
    bearing = {"orders": (orders.bpfo, orders.bpfi, orders.bsf, orders.ftf), "channel": 0}
    setups = {"nothing": {"channel": 0}, "the unit": {"channel": 0, "unit": "g"}}
    if varies:
        setups["rpm range, bearing"] = bearing | {"rpm_range": (0.55 * rated, 1.05 * rated)}
        setups["speed channel, bearing"] = bearing | {"speed_channel": 1}
    else:
        setups["rpm, bearing"] = bearing | {"rpm": rated}
    for name, settings in setups.items():
        yield name, readings(np.column_stack([signal, speeds]), rate_hz, **settings)[0]


def healthy_day(machine: Machine, random: np.random.Generator) -> Schedule:
    """Each hour is 10 s. Speed takes one of four steps from 60%, and load runs from 20%."""
    stages, speed = [], 1.0
    for hour in range(24):
        if hour % 4 == 2:
            speed = random.choice([0.6, 0.75, 0.9, 1.0])
        rpm = 0 if hour in STOPPED_HOURS else speed * machine.rated_rpm
        condition = Condition(rpm, load=random.uniform(0.2, 1))
        stages += [(hour * HOUR_S + RAMP_S, condition), ((hour + 1) * HOUR_S, condition)]
    return Schedule(*stages)


def day() -> None:
    print(f"A healthy day on {MACHINES} rough machines, by the worst state reached:")
    for rate_hz in (12_000, 500)[TINY:]:
        worst: dict[str, Counter[str]] = {}
        right: Counter[str] = Counter()
        for seed in range(SEED, SEED + MACHINES):
            random = np.random.default_rng(seed)
            machine = rough_machine(random)
            plan = healthy_day(machine, random)
            for name, run in statuses_of(plan, machine, 24 * HOUR_S, rate_hz, seed, varies=True):
                states = [str(status.state) for status in run]
                reached = next((s for s in ("alarm", "warning", "ok") if s in states), "learning")
                worst.setdefault(name, Counter())[reached] += 1
                ends = enumerate(states[HOUR_S - 1 :: HOUR_S])
                right[name] += sum((s == "stopped") == (h in STOPPED_HOURS) for h, s in ends)
                if first := next((each for each in run if each.state in RAISED), None):
                    print(f"    seed {seed}, {name}, at {run.index(first)} s: {first.message}")
        for name, counts in worst.items():
            print(
                f"  {rate_hz} Hz, given {name}: {dict(counts)}; "
                f"stopped or running right in {right[name]} of {24 * MACHINES} hours"
            )


def wear() -> None:
    print(f"A race fault growing from 30 s to 90 s on {MACHINES} rough machines, at 12 kHz:")
    endings: dict[str, Counter[str]] = {}
    for seed in range(SEED, SEED + MACHINES):
        machine = rough_machine(np.random.default_rng(seed))
        fault, rpm = ("outer_race", "inner_race")[seed % 2], machine.rated_rpm
        plan = Schedule((30, Condition(rpm)), (90, Condition(rpm, fault)))
        for name, run in statuses_of(plan, machine, 100, 12_000, seed, varies=False):
            early = any(status.state in RAISED for status in run[:30])
            named = " (named)" if run[-1].cause == fault else ""
            ending = "too early" if early else run[-1].state + named
            endings.setdefault(name, Counter())[ending] += 1
    for name, counts in endings.items():
        print(f"  given {name}: {dict(counts)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ims, femto, growth, plant, day, wear)}
    for name in [each for each in sys.argv[1:] if each != "--tiny"] or parts:
        parts[name]()
