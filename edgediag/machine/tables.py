"""The tables of a description's TOML file. docs/machine.md lists the keys."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, field

from edgediag.errors import UsageError
from edgediag.machine.belts import DRIVEN, RATIO_TOLERANCE, Drive, disagreement
from edgediag.machine.listed import MAIN_SHAFT, MAX_PARTS, is_sleeve
from edgediag.machine.parts import Bearing, Belt, Shaft, Sleeve, Wheel
from edgediag.toml_files import Table, convert_table, suggestion

_Name = Annotated[str, Meta(min_length=1, max_length=100)]
_Numbers = str | tuple[float, ...]
_Parts = str | int | tuple[str | int, ...]


class MachineTable(Table, frozen=True, kw_only=True):
    """The keys above the first heading."""

    name: _Name | None = None
    rpm: float | None = None
    rpm_range: _Numbers | None = None
    supply_hz: float | None = None
    poles: int | None = None
    power_kw: float | None = None
    iso_class: str | None = field(default=None, name="class")
    limits: _Numbers | None = None
    bearing: _Parts | None = None
    orders: _Numbers | None = None
    geometry: _Numbers | None = None
    teeth: _Parts | None = None
    vanes: _Parts | None = None
    belt: str | tuple[float | _Numbers, ...] | None = None
    directions: dict[str, str] | None = None
    repaired: Any = ()
    """Dates, each perhaps with a time."""


class _ShaftTable(Table, frozen=True, kw_only=True):
    name: _Name
    ratio: float | None = None


class _PartTable(Table, frozen=True, kw_only=True):
    name: _Name | None = None
    shaft: str | None = None


class _BearingTable(_PartTable, frozen=True, kw_only=True):
    designation: str | int | None = None
    elements: int | None = None
    orders: _Numbers | None = None
    geometry: _Numbers | None = None


class _GearTable(_PartTable, frozen=True, kw_only=True):
    teeth: int


class _ImpellerTable(_PartTable, frozen=True, kw_only=True):
    vanes: int


class _BeltTable(_PartTable, frozen=True, kw_only=True):
    driver_mm: float
    driven_mm: float
    length_mm: float | None = None
    centres_mm: float | None = None
    driven: _Name | None = None


_PART_TABLES: dict[str, type[Table]] = {
    "shaft": _ShaftTable,
    "bearing": _BearingTable,
    "gear": _GearTable,
    "impeller": _ImpellerTable,
    "belt": _BeltTable,
}


@dataclass(frozen=True)
class TabledParts:
    """Those that have a table of their own."""

    shafts: tuple[Shaft, ...]
    bearings: tuple[Bearing, ...]
    sleeves: tuple[Sleeve, ...]
    gears: tuple[Wheel, ...]
    impellers: tuple[Wheel, ...]
    belts: tuple[Belt, ...]


def read_tables(document: dict[str, Any], path: Path) -> tuple[MachineTable, TabledParts]:
    """All that a description's file holds."""
    tables = {
        key: _tables(document.pop(key), key, kind, path) if _holds_tables(document.get(key)) else []
        for key, kind in _PART_TABLES.items()
    }
    top = convert_table(document, MachineTable, path.parent)
    if top.iso_class is not None and top.limits is not None:
        raise UsageError("Give only one of these.", setting=("class", "limits"))
    shafts = _Shafts(tables["shaft"], tables["belt"])
    bearings = [_bearing(table, shafts.of(table)) for table in tables["bearing"]]
    return top, TabledParts(
        shafts=(shafts.main, *shafts.named.values()),
        bearings=tuple(each for each in bearings if isinstance(each, Bearing)),
        sleeves=tuple(each for each in bearings if isinstance(each, Sleeve)),
        gears=tuple(
            Wheel.counted(t.teeth, shafts.of(t), t.name or f"gear of {t.teeth} teeth", "teeth")
            for t in tables["gear"]
        ),
        impellers=tuple(
            Wheel.counted(t.vanes, shafts.of(t), t.name or f"impeller of {t.vanes} vanes", "vanes")
            for t in tables["impeller"]
        ),
        belts=shafts.belts,
    )


class _Shafts:
    """The shafts that have a name, from a [[shaft]] or from the belt that drives them."""

    def __init__(self, shafts: list[_ShaftTable], belts: list[_BeltTable]) -> None:
        if len({each.name for each in shafts}) < len(shafts):
            raise UsageError("Two shafts have one name. Give each its own.")
        driven = {each.driven for each in belts} - {None}
        self.named = {
            each.name: Shaft(each.name, 1.0 if each.ratio is None else each.ratio)
            for each in shafts
            if each.ratio is not None or each.name not in driven
        }
        undriven = (each for name, each in self.named.items() if name not in driven)
        self.main = next((each for each in undriven if each.ratio == 1), MAIN_SHAFT)
        # A belt may be driven by the shaft of another, which the file gives later.
        waiting, found = dict(enumerate(belts)), {}
        while waiting:
            unknown = driven - self.named.keys()
            ready = [at for at, each in waiting.items() if each.shaft not in unknown]
            if not ready:
                raise UsageError("The belts drive one another in a ring.", setting="driven")
            for at in ready:
                found[at] = self._belt(waiting.pop(at), f" ({at + 1})" * (len(belts) > 1))
        self.belts = tuple(found[at] for at in sorted(found))

    def of(self, table: _PartTable) -> Shaft:
        if table.shaft is None:
            return self.main
        if table.shaft not in self.named:
            names = self.named
            advice = suggestion(table.shaft, names) if names else "Add a [[shaft]] for it."
            raise UsageError(f"There is no shaft {table.shaft!r}. {advice}")
        return self.named[table.shaft]

    def _belt(self, table: _BeltTable, number: str) -> Belt:
        drive = Drive(table.driver_mm, table.driven_mm, table.length_mm, table.centres_mm)
        belt = drive.belt(table.name or "belt", self.of(table), table.driven or DRIVEN + number)
        if table.driven is None:
            return belt
        if table.driven == table.shaft:
            raise UsageError("A belt joins two shafts.", setting=("shaft", "driven"))
        stated = self.named.setdefault(table.driven, belt.driven)
        if disagreement(belt, stated) > RATIO_TOLERANCE:
            raise UsageError(
                f"The shaft {stated.name!r} has a ratio of {stated.ratio:.4g}, but its pulleys "
                f"give {belt.driven.ratio:.4g}. Correct one, or leave the ratio out.",
                setting=("ratio", "driver_mm", "driven_mm"),
            )
        return replace(belt, driven=stated)


def _holds_tables(value: object) -> bool:
    return isinstance(value, dict) or (
        isinstance(value, list) and all(isinstance(each, dict) for each in value)
    )


def _tables(value: Any, key: str, kind: type[Table], path: Path) -> list[Any]:
    listed = value if isinstance(value, list) else [value]
    if len(listed) > MAX_PARTS:
        raise UsageError(f"There are {len(listed)} tables [[{key}]]. Give at most {MAX_PARTS}.")
    advice = dict.fromkeys(
        MachineTable.__struct_encode_fields__, "Move it above the first heading."
    )
    try:
        return [convert_table(table, kind, path.parent, advice) for table in listed]
    except UsageError as error:
        raise UsageError(f"[[{key}]]: {error}") from error


def _bearing(table: _BearingTable, shaft: Shaft) -> Bearing | Sleeve:
    """A maker's own figures go before the designation, which is then only a name."""
    designation = None if table.designation is None else str(table.designation)
    figures = {"elements": table.elements, "orders": table.orders, "geometry": table.geometry}
    if len(given := tuple(key for key, value in figures.items() if value is not None)) > 1:
        raise UsageError("Give only one of these.", setting=given)
    if designation is not None and is_sleeve(designation):
        if given:
            raise UsageError("A sleeve bearing has no rolling elements.", setting=given)
        return Sleeve(table.name or "sleeve", shaft)
    if table.orders is not None:
        return Bearing.of_orders(table.orders, shaft, table.name or designation)
    if table.geometry is not None:
        return Bearing.of_geometry(table.geometry, shaft, table.name or designation)
    if designation is None:
        raise UsageError("A [[bearing]] needs `designation`, `orders` or `geometry`.")
    return Bearing.designated(designation, shaft, table.name, table.elements)
