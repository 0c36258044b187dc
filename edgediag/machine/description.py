"""A machine's description, from options or from a TOML file. docs/machine.md lists the keys."""

import os
from collections.abc import Mapping
from copy import copy, deepcopy
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from edgediag.errors import UsageError
from edgediag.machine import listed
from edgediag.machine.belts import joined
from edgediag.machine.forcing import ForcingFrequency, forcing_frequencies
from edgediag.machine.listed import MAIN_SHAFT, Belts, Parts, numbered
from edgediag.machine.motor import check_motor_speed, checked_poles, checked_power
from edgediag.machine.numbers import Numbers, rising_pair
from edgediag.machine.parts import Bearing, Direction, Shaft, Sleeve, Wheel
from edgediag.machine.tables import read_tables
from edgediag.machine.zones import Zones, parse_zones
from edgediag.toml_files import read_toml

MIN_RPM, MAX_RPM = 1, 200_000

MachineGiven = Numbers | os.PathLike[str]
"""A description's file, an ISO class or three zone limits."""


class Machine:
    """What the user knows of a machine. Whatever is left out is not known."""

    def __init__(
        self,
        *,
        name: str = "",
        rpm: float | None = None,
        rpm_range: Numbers | None = None,
        bearing: Parts | None = None,
        orders: Numbers | None = None,
        geometry: Numbers | None = None,
        teeth: Parts | None = None,
        vanes: Parts | None = None,
        belt: Belts | None = None,
        supply_hz: float | None = None,
        poles: int | None = None,
        power_kw: float | None = None,
        zones: Numbers | None = None,
        directions: str | Mapping[str, str] | None = None,
    ) -> None:
        if rpm is not None and rpm_range is not None:
            raise UsageError("Give one fixed speed or a range.", setting=("rpm", "rpm_range"))
        if rpm is not None and not MIN_RPM <= rpm <= MAX_RPM:
            raise UsageError(
                f"An rpm of {rpm:g} cannot be used. Give the shaft's speed while it runs, from "
                f"{MIN_RPM} to {MAX_RPM:,}, such as 1480.",
                setting="rpm",
            )
        if supply_hz is not None and not 1 <= supply_hz <= 1000:
            raise UsageError(
                f"A supply of {supply_hz:g} Hz cannot be used. Give 50, 60 or a drive's output.",
                setting="supply_hz",
            )
        self.name = name
        self.rpm = rpm
        self.rpm_range = None if rpm_range is None else _speed_range(rpm_range)
        self.bearings = listed.bearings(bearing, orders, geometry)
        self.sleeves = listed.sleeves(bearing)
        self.gears = listed.wheels(teeth, "gear", "teeth")
        self.impellers = listed.wheels(vanes, "impeller", "vanes")
        self.belts = listed.belts(belt)
        self.supply_hz = supply_hz
        self.poles = checked_poles(poles)
        self.power_kw = checked_power(power_kw)
        self.zones: Zones | None = None
        self.directions = listed.directions(directions or {})
        self.repairs: tuple[datetime, ...] = ()
        self.document: dict[str, Any] = {}
        """What its file holds, if it has one."""
        self._named_shafts: tuple[Shaft, ...] = ()
        # Kept with its setting's name, since a power that comes later may choose another class.
        self._zones_given = None if zones is None else (zones, "zones")
        self._settle()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """From a description's file."""
        return cls._loaded(Path(path), None)

    @classmethod
    def given(cls, machine: "Machine | MachineGiven | None" = None, **options: Any) -> "Machine":
        """From the setting `machine`, with each of the other `options` going before it."""
        if machine is None:
            return cls(**options)
        zones = options.pop("zones", None)
        more = cls(**options)
        if isinstance(machine, Machine):
            whole = machine
        elif path := description_file(machine):
            whole = cls._loaded(path, more.power_kw, own_zones=zones is None)
        else:
            assert not isinstance(machine, os.PathLike)
            whole = cls()
            whole._zones_given = machine, "machine"
            parse_zones(machine, "machine", more.power_kw)
        if zones is not None:
            more._zones_given = zones, "zones"
        return whole.overlaid(more)

    @classmethod
    def of_document(cls, document: dict[str, Any], name: str) -> Self:
        """From what a description's file would hold."""
        return cls._of_document(document, Path(name), None)

    def overlaid(self, more: "Machine") -> "Machine":
        """With whatever `more` says in place of its own."""
        whole = copy(self)
        if more.rpm or more.rpm_range:
            whole.rpm = whole.rpm_range = None
        if more.bearings or more.sleeves:
            whole.bearings = whole.sleeves = ()
        vars(whole).update({key: value for key, value in vars(more).items() if value})
        whole._settle()
        return whole

    @property
    def shafts(self) -> tuple[Shaft, ...]:
        """One for each speed, that of the stated speed first.

        A belt slips, so the shaft that it drives is listed even if another has its ratio.
        """
        driven = (belt.driven for belt in self.belts)
        return tuple(dict.fromkeys((*self._shafts_of_parts(), *driven)))

    def forcing_frequencies(self) -> list[ForcingFrequency]:
        """Every part's, in the order of the description."""
        return forcing_frequencies(self)

    def listed_shaft(self, shaft: Shaft) -> Shaft:
        """The one of `shafts` that a part's shaft is, which may have another name."""
        shafts = self.shafts
        return shaft if shaft in shafts else next(e for e in shafts if e.ratio == shaft.ratio)

    @property
    def motor(self) -> Shaft:
        """The shaft of that name, or else that of the stated speed."""
        shafts = self.shafts
        return next((e for e in shafts if e.name.casefold() == "motor"), shafts[0])

    def direction(self, channel: str) -> Direction | None:
        """Which way an axis points, if the description says."""
        return self.directions.get(channel.casefold())

    def _shafts_of_parts(self) -> list[Shaft]:
        parts: list[Bearing | Sleeve | Wheel]
        parts = [*self.bearings, *self.sleeves, *self.gears, *self.impellers]
        by_ratio: dict[float, Shaft] = {}
        for shaft in (*self._named_shafts, *(part.shaft for part in parts), MAIN_SHAFT):
            by_ratio.setdefault(shaft.ratio, shaft)
        return sorted(by_ratio.values(), key=lambda shaft: shaft.ratio != 1)

    def _settle(self) -> None:
        """Work out and check what depends on several settings, wherever each came from."""
        self.belts = tuple(joined(belt, self._shafts_of_parts()) for belt in self.belts)
        if self._zones_given:
            self.zones = parse_zones(*self._zones_given, self.power_kw)
        if self.rpm and self.poles and self.supply_hz:
            check_motor_speed(self._named_shafts, self.rpm, self.poles, self.supply_hz)

    @classmethod
    def _loaded(cls, path: Path, power_kw: float | None, *, own_zones: bool = True) -> Self:
        document = read_toml(path, "machine description")
        return cls._of_document(document, path, power_kw, own_zones=own_zones)

    @classmethod
    def _of_document(
        cls, document: dict[str, Any], path: Path, power_kw: float | None, *, own_zones: bool = True
    ) -> Self:
        """The file's class is held only against the power that counts, and only if it is used."""
        try:
            top, parts = read_tables(deepcopy(document), path)
            machine = cls(
                name=top.name or path.stem,
                rpm=top.rpm,
                rpm_range=top.rpm_range,
                bearing=top.bearing,
                orders=top.orders,
                geometry=top.geometry,
                teeth=top.teeth,
                vanes=top.vanes,
                belt=top.belt,
                supply_hz=top.supply_hz,
                poles=top.poles,
                power_kw=power_kw or top.power_kw,
                directions=top.directions,
            )
            if own_zones and (zones := top.limits or top.iso_class) is not None:
                machine._zones_given = zones, "limits" if top.limits else "class"
            dates = top.repaired if isinstance(top.repaired, list | tuple) else [top.repaired]
            machine.document, machine.repairs = document, tuple(map(repair_time, dates))
            machine._named_shafts = parts.shafts
            machine.bearings = numbered(*machine.bearings, *parts.bearings)
            machine.sleeves += numbered(*parts.sleeves)
            machine.gears += parts.gears
            machine.impellers += parts.impellers
            machine.belts += numbered(*parts.belts)
            machine._settle()
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from error
        return machine


def description_file(machine: MachineGiven) -> Path | None:
    """The file that the setting `machine` names, unless it is a class or limits."""
    if isinstance(machine, os.PathLike):
        return Path(machine)
    return Path(str(machine)) if str(machine).casefold().endswith(".toml") else None


def repair_time(given: object) -> datetime:
    """In local time, as the times in snapshots' names are. A date alone is its first moment."""
    try:
        time = datetime.fromisoformat(str(given))
    except ValueError as error:
        raise UsageError(
            f"{given!r} is no date. Give the year first, as in 2024-03-01 or 2024-03-01T14:30:00.",
            setting="repaired",
        ) from error
    return time.astimezone().replace(tzinfo=None) if time.tzinfo else time


def _speed_range(given: Numbers) -> tuple[float, float]:
    low, high = rising_pair(given, "rpm_range", "two rising speeds above zero, such as 900,1800")
    if low < MIN_RPM or high > MAX_RPM:
        raise UsageError(f"Give speeds from {MIN_RPM} to {MAX_RPM:,} rpm.", setting="rpm_range")
    return low, high
