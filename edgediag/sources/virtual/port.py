"""The port `simulated`: a virtual board that edgediag starts for itself."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from edgediag.errors import UsageError
from edgediag.signal.frames import Frame, Gap
from edgediag.signal.simulator import (
    FAULTS,
    HEALTHY,
    MACHINE_FAULTS,
    Condition,
    Schedule,
    Simulation,
)
from edgediag.sources.device import Notify
from edgediag.sources.serial.device import SerialDevice
from edgediag.sources.settings import SourceSettings
from edgediag.sources.virtual.board import running_board
from edgediag.sources.virtual.signals import simulated_frames

RPM = 1800
RATE_HZ = 12_000
FAULT = "outer_race"
_ONSET_S = 30
_GRAVITY_G = np.array([0, 1, 0], np.float32)


def failing(onset_s: float) -> Schedule:
    """A sound motor whose outer race is damaged after so long, and badly seven seconds later."""
    return Schedule(
        (onset_s, Condition(RPM)),
        (onset_s + 0.5, Condition(RPM, FAULT, 0.4)),
        (onset_s + 7, Condition(RPM, FAULT, 0.4)),
        (onset_s + 8, Condition(RPM, FAULT, 1.5)),
    )


def sensor_frames(plan: Condition | Schedule, seed: int | None = None) -> Iterator[Frame]:
    """What a triaxial sensor on that motor measures, gravity included. None is a new seed."""
    seed = int(np.random.default_rng().integers(1 << 31)) if seed is None else seed
    for frame in simulated_frames(Simulation(plan, rate_hz=RATE_HZ, axes=3, seed=seed)):
        yield replace(frame, samples=frame.samples + _GRAVITY_G)


class SimulatedPort:
    """It is read like any serial port, through a real pseudo-terminal."""

    can_wait = True

    def __init__(self, settings: SourceSettings, notify: Notify) -> None:
        self._settings, self._notify = settings, notify
        self._fault = settings.name.partition(":")[2]
        if self._fault not in ("", HEALTHY, *FAULTS, *MACHINE_FAULTS):
            choices = ", ".join([HEALTHY, *FAULTS, *MACHINE_FAULTS])
            raise UsageError(f"After the colon, give one of: {choices}.", setting="port")
        self._open = ExitStack()

    def open(self) -> None:
        fault = self._fault
        plan = Condition(RPM, fault) if fault else failing(_ONSET_S)
        state = fault or f"healthy for {_ONSET_S} s, then {FAULT}"
        self._notify(f"No sensor is read. This is a simulated motor at {RPM} rpm: {state}.")
        device = self._open.enter_context(running_board(sensor_frames(plan)))
        self._port = SerialDevice(replace(self._settings, port=device), self._notify)
        self._open.callback(self._port.close)
        self._port.open()

    def read(self) -> list[Frame | Gap]:
        return self._port.read()

    def finish(self) -> list[Frame | Gap]:
        return self._port.finish()

    def close(self) -> None:
        self._open.close()
