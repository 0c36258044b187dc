"""A network as the files of a C library, with the RAM and the flash that it needs."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from string import Template

from edgediag.inference.card import Card
from edgediag.inference.voting import votes_kept
from edgediag_export.c.arena import place_all, words
from edgediag_export.c.block_source import FILTERS, BlockWriter, Forms
from edgediag_export.c.card_source import CardWriter
from edgediag_export.c.head_source import HeadWriter
from edgediag_export.c.integers import code_tensors, in_integers
from edgediag_export.c.network import LEVEL, Network
from edgediag_export.c.schedule import Scheduler
from edgediag_export.c.text import NOTICE, Source, string
from edgediag_export.models.standardise import Scaling
from edgediag_export.onnx.observation import Observed

HEADER = "edgediag_model.h"
_SCALINGS = {
    Scaling.NONE: "UNSCALED",
    Scaling.STANDARDISE: "STANDARDISED",
    Scaling.UNIT: "FROM_0_TO_1",
    Scaling.SYMMETRIC: "FROM_MINUS_1_TO_1",
    Scaling.PEAK: "BY_PEAK",
    LEVEL: "BY_LEVEL",
}
# A kernel reads whole terms, and so a little past its input.
_SLACK_BYTES = 128
_STACK_BYTES, _STACK_BYTES_A_CHANNEL = 868, 32
_LARGE_MACS = 2_000_000
_ABOUT = "A vibration classifier from edgediag."


@dataclass(frozen=True)
class Library:
    """All but the self-test's stored windows, which only a build can answer."""

    files: dict[str, str]
    ram_bytes: int
    """The arena, and the stack of a call."""
    flash_bytes: int
    """The constants exactly, and an estimate of the code for a Cortex-M4 or M55 at -O2."""


def make_library(
    card: Card,
    network: Network,
    observed: Observed,
    *,
    fine_input: bool,
    most_ram: int | None = None,
) -> Library:
    """If the usual schedule needs more than `most_ram`, the next that fits, or the smallest."""
    tensors = code_tensors(network, observed, fine_input=fine_input)
    blocks = [in_integers(block, tensors, observed) for block in network.blocks]
    gates = {
        block: tensors[network.means[residual.gate]]
        for block in blocks
        if (residual := block.source.residual) and residual.gate
    }
    window, card_writer = tensors[network.input], CardWriter(card)
    kept = [tensors[name] for name in network.head.inputs if name in tensors]
    stack = _STACK_BYTES + _STACK_BYTES_A_CHANNEL * card.channels
    tried = []
    for plan in Scheduler(blocks, window, kept, gates).schedules(card_writer.scratch_bytes):
        head = HeadWriter(network, tensors, plan)
        used = place_all([*plan.buffers(), *head.buffers()]) + _SLACK_BYTES
        tried.append((words(max(used, card_writer.scratch_bytes)), plan, head))
        if most_ram is None or tried[-1][0] + stack <= most_ram:
            break
    arena, plan, head = min(tried, key=lambda each: each[0])

    source, forms = (
        Source("edgediag_familiar.h", "edgediag_network.h"),
        Forms(card.macs > _LARGE_MACS),
    )
    source.floats("edgediag_codes_a_unit", window.coding.codes_a_unit, shared=True)
    BlockWriter(source, plan, gates, forms).write()
    head.write(source, forms)
    card_writer.write(source)
    settings = card_writer.settings() | {
        "ARENA_BYTES": arena,
        "SCALING": _SCALINGS[network.scaling],
        "FINE_INPUT": int(fine_input),
        "INPUT_PLACE": plan.tensors[window].place - plan.first_steps[window] * window.spacing,
        "IS_LARGE": int(forms.is_large),
        "HAS_DEPTHWISE": int(bool(forms.filters)),
        "HAS_GATES": int(bool(gates)),
        **{f"FILTERS_{each.upper()}": int(each in forms.filters) for each in FILTERS},
        "MOVES": int(bool(forms.filters) or any(group.inner_steps for group in plan.groups)),
        "FINISHES_PLAINLY": int(forms.finishes_plainly),
        "EACH_MULTIPLY(X)": _each(forms.multiplies),
        "EACH_FINISH(X)": _each(forms.finishes),
        "READINGS": len(network.head.inputs),
        "STEPS": len(network.head.steps),
        "STEP_KINDS": sum(1 << kind for kind in head.kinds),
    }
    plan_lines = [NOTICE, *(f"#define EDGEDIAG_{name} {value}" for name, value in settings.items())]
    written = {"edgediag_plan.h": "\n".join(plan_lines) + "\n", "edgediag_weights.c": source.text()}
    flash = source.flash_bytes + _code_bytes(card, forms, settings, len(head.kinds))
    return Library(_fixed_files(card) | written, arena + stack, flash)


def _each(forms: Iterable[tuple[int, ...]]) -> str:
    return " ".join(f"X{form}" for form in sorted(forms))


def _code_bytes(card: Card, forms: Forms, settings: dict[str, object], step_kinds: int) -> int:
    """From builds with GCC 12, against which the tests hold it."""
    # An FFT of any other length also has to join its parts.
    is_power_of_two = not card.window & (card.window - 1)
    parts = {
        7725: True,
        1060: bool(forms.filters),
        300: bool(settings["HAS_GATES"]),
        500: forms.finishes_plainly,
        200: "plainly" in forms.filters,
        900: bool(card.level),
        700: card.channels > 1 or not is_power_of_two,
    }
    three, long = ("three" in forms.filters), ("long" in forms.filters)
    with_dsp = (
        380 + 280 * forms.is_large + 130 * three + 820 * long + sum(map(_dsp_bytes, forms.finishes))
    )
    with_helium = 280 + 100 * three + 620 * long + 200 * len(forms.finishes)
    with_helium += sum(70 + 56 * terms + 30 * has_runs for terms, has_runs in forms.multiplies)
    shared = sum(size for size, is_there in parts.items() if is_there) + 85 * step_kinds
    return shared + max(with_dsp, with_helium)


def _dsp_bytes(form: tuple[int, ...]) -> int:
    sums, residual, last, _, pool, _ = form
    a_value = (0, 8, 18)[sums] + 8 * bool(residual) + 10 * bool(last)
    return 80 + (6 if pool == 1 else 1) * (pool * (a_value + 4) + 10)


def _fixed_files(card: Card) -> dict[str, str]:
    found = {each.name: each.read_text() for each in (files(__package__) / "source").iterdir()}
    found[HEADER] = Template(found.pop(f"{HEADER}.in")).substitute(
        window=card.window,
        channels=card.channels,
        classes=len(card.labels),
        rate_hz=f"{float(card.rate_hz)!r}f",
        unit=string((card.level and card.level.unit) or ""),
        most_votes=votes_kept(card.window / card.rate_hz),
    )
    arduino = {
        "name": "EdgediagModel",
        "version": version("edgediag"),
        "author": "The edgediag project",
        "maintainer": "The edgediag project",
        "sentence": _ABOUT,
        "paragraph": "C99 with no dependency and no allocation.",
        "category": "Data Processing",
        "url": "",
        "architectures": "*",
        "includes": HEADER,
    }
    platformio = {
        "name": arduino["name"],
        "version": arduino["version"],
        "description": _ABOUT,
        "frameworks": "*",
        "platforms": "*",
        "headers": [HEADER],
    }
    found["library.properties"] = "".join(f"{key}={value}\n" for key, value in arduino.items())
    found["library.json"] = json.dumps(platformio, indent=2) + "\n"
    return found
