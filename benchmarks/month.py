"""A month of a sound, simulated plant, and then each fault grown on each of its machines.

    python benchmarks/month.py [--machines 8] [--seed 0]

The month is thinned to what could raise a false alarm, with the minutes around it. Every other
machine is on a drive that tells its speed. docs/figures.md gives the results.
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edgediag import Monitor
from edgediag.signal.simulator import Condition, Machine, Schedule, Simulation, rough_machine
from edgediag.signal.simulator.machine import Resonance, Sensor, Surge, Ticking
from edgediag.signal.simulator.schedule import FAULTS, MACHINE_FAULTS

RATE_HZ = 25_600
A_MONTH = {"washdown": 8, "impact tool": 4, "twin": 8, "load step": 20, "restart": 12}
SPEED_CHANGES = 16
FIRST_S, AFTER_S, RAMP_S = 120, 80, 4
GROWING_S, GROWN_S, GROWN = 120, 30, 3.0
RAISED = ("warning", "alarm")
_SILENT = Sensor(noise_g_per_root_hz=0)
_WASHER = Machine(
    rolling_g=1,
    resonances=(Resonance(2500, 0.4), Resonance(6000, 0.4)),
    surges=(Surge(3, 1.5),),
    shaft_harmonics_g=(),
    sensor=_SILENT,
)
_TOOL = Machine(
    rolling_g=0,
    tickings=(Ticking(1, 10, (Resonance(900), Resonance(2600))),),
    shaft_harmonics_g=(),
    sensor=_SILENT,
)


@dataclass(frozen=True)
class Happening:
    kind: str
    start_s: int
    seconds: int


def plan_month(machine: Machine, on_drive: bool, random: np.random.Generator, tiny: bool):
    """The machine's own schedule, and all that happens in it."""
    kinds = [kind for kind, count in A_MONTH.items() for _ in range(count)]
    kinds += ["speed change"] * SPEED_CHANGES * on_drive
    kinds = ["twin", "restart"] if tiny else kinds
    now, condition = FIRST_S, Condition(machine.rated_rpm, load=random.uniform(0.3, 1))
    stages, happenings = [(0, condition)], []
    for kind in random.permutation(kinds).tolist():
        seconds = int(random.integers(10, 240 if kind == "washdown" else 60))
        stages.append((now, condition))
        if kind == "restart":
            stopped = replace(condition, rpm=0)
            stages += [(now + RAMP_S, stopped), (now + seconds - RAMP_S, stopped)]
        elif kind == "load step":
            condition, seconds = replace(condition, load=random.uniform(0.2, 1)), 2
        elif kind == "speed change":
            rpm = machine.rated_rpm * random.uniform(0.6, 1)
            condition, seconds = replace(condition, rpm=rpm), RAMP_S
        stages.append((now + seconds, condition))
        happenings.append(Happening(kind, now, seconds))
        now += seconds + AFTER_S
    return Schedule(*stages), happenings, condition


def intruder(kind: str, machine: Machine, usual_g: float, random: np.random.Generator):
    """What shakes the sensor from outside, and by how much: up to five times the machine's RMS."""
    if kind == "twin":
        rpm, other = (
            machine.rated_rpm * random.uniform(0.97, 1.03),
            replace(machine, sensor=_SILENT),
        )
    elif kind in ("washdown", "impact tool"):
        rpm, other = random.uniform(1200, 3000), _WASHER if kind == "washdown" else _TOOL
    else:
        return None
    simulation = Simulation(Condition(rpm), other, rate_hz=RATE_HZ, seed=int(random.integers(1e6)))
    share = random.uniform(0.2, 1.5 if kind == "twin" else 5)
    return simulation, share * usual_g / simulation.read(RATE_HZ).std()


def play(monitor: Monitor, samples, plan: Schedule, second: int) -> str:
    if monitor.settings.machine.rpm_range:
        monitor.tell_speed(float(plan.at(np.array([second + 0.5])).rpm[0]))
    monitor.push(samples, RATE_HZ)
    return str(monitor.status.state)


def one_machine(tiny: bool, seed: int) -> dict:
    random, on_drive = np.random.default_rng(seed), bool(seed % 2)
    machine = rough_machine(random)
    belt = machine.symptoms.belt_drive
    machine = machine.fitted(teeth=23, vanes=7, belt=belt)
    plan, happenings, condition = plan_month(machine, on_drive, random, tiny)
    end_s = happenings[-1].start_s + happenings[-1].seconds + AFTER_S
    rated, orders = machine.rated_rpm, machine.bearing.orders
    monitor = Monitor(
        **({"rpm_range": (0.55 * rated, 1.05 * rated)} if on_drive else {"rpm": rated}),
        orders=(orders.bpfo, orders.bpfi, orders.bsf, orders.ftf),
        teeth=23,
        vanes=7,
        belt=f"{belt.driver_mm},{belt.driven_mm},{belt.length_mm}",
        poles=machine.poles,
        unit="g",
        commissioning_hours=end_s / 30 / 3600,
    )
    simulation = Simulation(plan, machine, rate_hz=RATE_HZ, seed=seed)
    starts = {each.start_s: each for each in happenings}
    rises, latched, usual_g = Counter(), False, 0.0
    latest, other, stood = Happening("nothing", 0, 0), None, False
    for second in range(end_s):
        samples = simulation.read(RATE_HZ)
        usual_g = usual_g or float(samples.std())
        if second in starts:
            latest = starts[second]
            other = intruder(latest.kind, machine, usual_g, random)
        if other and second < latest.start_s + latest.seconds:
            samples = samples + np.float32(other[1]) * other[0].read(RATE_HZ)
        play(monitor, samples, plan, second)
        standing = monitor.snapshot.standing
        if standing and not stood:
            rises[latest.kind, str(standing.cause)] += 1
        stood, latched = bool(standing), latched or any(each.latched for each in monitor.alarms)
    grown = {}
    for fault in (*FAULTS, *MACHINE_FAULTS)[: 1 if tiny else None]:
        worn = replace(condition, fault=fault, severity=GROWN)
        growth = Schedule((0, condition), (GROWING_S, worn))
        heir = Monitor(monitor.settings, memory=monitor.memory.to_json())
        simulation = Simulation(growth, machine, rate_hz=RATE_HZ, seed=seed)
        for second in range(GROWING_S + GROWN_S):
            play(heir, simulation.read(RATE_HZ), growth, second)
        grown[fault] = str(heir.status.state), str(heir.status.cause)
    ends = str(monitor.status.state)
    return {"seconds": end_s, "rises": rises, "latched": latched, "ends": ends, "grown": grown}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=None)
    parser.add_argument("--tiny", action="store_true", help="just enough to show that it runs")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + (1 if options.tiny else options.machines))
    by_kind, grown = Counter(), []
    with ProcessPoolExecutor(options.workers) as pool:
        results = pool.map(partial(one_machine, options.tiny), seeds)
        for seed, result in zip(seeds, results, strict=True):
            missed = [fault for fault, (state, _) in result["grown"].items() if state not in RAISED]
            print(
                f"Machine {seed}: {result['seconds'] / 3600:.1f} h of signal, "
                f"{result['rises'].total()} warnings, latched {result['latched']}, ends "
                f"{result['ends']}; faults missed: {missed or 'none'}; {dict(result['rises'])}",
                flush=True,
            )
            by_kind.update(kind for kind, _ in result["rises"].elements())
            grown += result["grown"].items()
    print("Warnings a machine and month, by what came before:")
    for kind, count in by_kind.most_common():
        print(f"  {kind}: {count / len(seeds):.1f}")
    raised = sum(state in RAISED for _, (state, _) in grown)
    named = sum(cause == fault for fault, (_, cause) in grown)
    print(f"Of {len(grown)} faults, {raised} end raised, and {named} under their own name.")


if __name__ == "__main__":
    main()
