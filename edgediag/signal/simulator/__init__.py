"""A physical model of the vibration on a bearing housing. README.md describes it."""

from edgediag.signal.simulator.belt import Belt
from edgediag.signal.simulator.fleet import random_machine, rough_machine
from edgediag.signal.simulator.machine import (
    Axis,
    Gear,
    Line,
    Machine,
    Resonance,
    Sensor,
    Surge,
    Symptoms,
)
from edgediag.signal.simulator.schedule import FAULTS, HEALTHY, MACHINE_FAULTS, Condition, Schedule
from edgediag.signal.simulator.simulation import Simulation, simulate

__all__ = [
    "FAULTS",
    "HEALTHY",
    "MACHINE_FAULTS",
    "Axis",
    "Belt",
    "Condition",
    "Gear",
    "Line",
    "Machine",
    "Resonance",
    "Schedule",
    "Sensor",
    "Simulation",
    "Surge",
    "Symptoms",
    "random_machine",
    "rough_machine",
    "simulate",
]
