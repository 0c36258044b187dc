"""A physical model of the vibration on a bearing housing. docs/simulator.md describes it."""

from edgediag.signal.simulator.fleet import random_machine, rough_machine
from edgediag.signal.simulator.machine import Gear, Machine, Resonance, Sensor
from edgediag.signal.simulator.schedule import FAULTS, HEALTHY, Condition, Schedule
from edgediag.signal.simulator.simulation import Simulation, simulate

__all__ = [
    "FAULTS",
    "HEALTHY",
    "Condition",
    "Gear",
    "Machine",
    "Resonance",
    "Schedule",
    "Sensor",
    "Simulation",
    "random_machine",
    "rough_machine",
    "simulate",
]
