"""The blocks' constants and the order of their calls, in C."""

from dataclasses import dataclass, field

import numpy as np

from edgediag_export.c.integers import IntegerBlock, Stage, Tensor
from edgediag_export.c.schedule import Pad, Run, Schedule
from edgediag_export.c.text import Source, braces
from edgediag_export.c.tiles import (
    STAGED_BYTES,
    TERM,
    Runs,
    Scratch,
    in_half_words,
    in_terms,
)

FILTERS = {"three": 3, "long": 64, "plainly": None}
"""The depthwise kernels, with the most taps that each takes."""
_CALL_BYTES = 19
_ONLY_COUNTED, _STORED_IN_A_ROW = 2, 3


@dataclass
class Forms:
    """The kernels that a model needs. No others are compiled."""

    is_large: bool
    """Otherwise the size of its kernels matters more than their speed."""
    multiplies: set[tuple[int, int]] = field(default_factory=set)
    finishes: set[tuple[int, ...]] = field(default_factory=set)
    filters: set[str] = field(default_factory=set)
    finishes_plainly: bool = False


def write_dense(source: Source, name: str, runs: Runs, forms: Forms) -> str:
    """A `Dense`, in the order of either kind of path."""
    if not forms.is_large and runs.is_unbroken:
        runs = runs.by_terms()
    form = (runs.terms, int(runs.runs > 1 or not forms.is_large))
    forms.multiplies.add(form)
    for with_dsp in (True, False):
        tiles = runs.tiles(2 if with_dsp else 4)
        a_run = runs.terms * TERM
        spans = [
            (first * a_run * STAGED_BYTES, tile.shape[1] // TERM)
            if with_dsp
            else (first * runs.spacing, tile.shape[1] // a_run)
            for first, tile in tiles
        ]
        spans = spans if len({*spans}) > 1 else spans[:1]
        weights = np.concatenate(
            [(in_half_words if with_dsp else in_terms)(each) for _, each in tiles]
        )
        with source.only(with_dsp=with_dsp):
            source.structure(
                "Dense",
                name,
                32,
                weights=source.weights(f"{name}_weights", weights),
                spans=source.array("Span", f"{name}_spans", [braces(*each) for each in spans], 8),
                span_spacing="sizeof(Span)" if len(spans) > 1 else 0,
                tiles=len(tiles),
                runs=runs.runs,
                terms=runs.terms,
                run_spacing=runs.spacing,
                multiply=f"MULTIPLY{form}",
            )
    return f"&{name}"


class BlockWriter:
    """Once the schedule's buffers have their places."""

    def __init__(
        self, source: Source, plan: Schedule, gates: dict[IntegerBlock, Tensor], forms: Forms
    ) -> None:
        self._source, self._plan, self._gates, self._forms = source, plan, gates, forms
        blocks = (block for group in plan.groups for block in group.blocks)
        self._names = {block: f"block{index}" for index, block in enumerate(blocks)}

    def write(self) -> None:
        for block in self._names:
            self._block(block)
        self._source.lines += ["", "void edgediag_run_blocks(void) {"]
        for statement in self._statements():
            self._source.add(f"    {statement};", _CALL_BYTES)
        self._source.lines += ["}", ""]

    def _statements(self) -> list[str]:
        plan, statements = self._plan, list[str]()
        begins = dict(plan.first_steps)

        def place(tensor: Tensor, step: int = 0) -> int:
            return plan.tensors[tensor].place + (step - begins[tensor]) * tensor.spacing

        for group in plan.groups:
            statements += [
                f"edgediag_run_gate(&{self._names[each]}_gate)"
                for each in group.blocks
                if each in self._gates
            ]
            if totals := plan.totals.get(group.blocks[-1].output):
                statements.append(_call("fill", totals.place, totals.size, 0))
            for call in group.calls:
                if isinstance(call, Run):
                    block, steps = call.block, call.steps
                    places = map(place, (block.input, block.residual or block.input, block.output))
                    statements.append(
                        _call(
                            "run_block", f"&{self._names[block]}", steps.start, len(steps), *places
                        )
                    )
                elif isinstance(call, Pad):
                    tensor, steps = call.tensor, call.steps
                    statements.append(
                        _call(
                            "fill",
                            place(tensor, steps.start),
                            len(steps) * tensor.spacing,
                            tensor.zero,
                        )
                    )
                else:
                    tensor, kept = call.tensor, call.kept
                    if kept:
                        statements.append(
                            _call(
                                "move",
                                plan.tensors[tensor].place,
                                place(tensor, kept.start),
                                len(kept) * tensor.spacing,
                            )
                        )
                    begins[tensor] = kept.start
        return statements

    def _block(self, block: IntegerBlock) -> None:
        source, name, scratch = self._source, self._names[block], Scratch.of(block)
        start, dense, residual = self._plan.scratch[block].place, block.dense, block.residual
        totals, stores = self._plan.totals.get(block.output), block.output.is_stored
        ending = int(bool(totals)) if stores else _ONLY_COUNTED
        parts: dict[str, object] = {}
        if dense:
            runs = Runs.of(dense.weights, dense.source.dilation)
            parts["dense"] = write_dense(source, f"{name}_dense", runs, self._forms)
            parts |= {"stride": dense.source.stride, "left": dense.source.padding[0]}
        if block.first:
            parts["first"] = self._stage(
                f"{name}_first", block.first, _form_of(block, block.first, ending)
            )
        if block.depthwise:
            parts["depthwise"] = self._depthwise(block, ending)
        if residual:
            parts["residual"] = source.structure(
                "Residual",
                f"{name}_residual",
                16,
                weights=self._residual_weights(block),
                spacing=residual.spacing,
                channel_spacing=int(residual.channels > 1),
                zero=residual.zero,
            )
        source.structure(
            "Block",
            name,
            68,
            **parts,
            input_spacing=block.input.spacing,
            width=block.output.channels // (1 + block.source.concatenates),
            outputs=block.output.channels,
            pool=block.source.pool,
            pools_maximum=int(block.source.pools_maximum),
            last_knee=block.last_knee,
            last_bend=block.last_bend,
            stores=int(stores),
            totals=totals.place if totals else "NOWHERE",
            sums=start + scratch.sums,
            staging=start + scratch.staging,
        )

    def _depthwise(self, block: IntegerBlock, ending: int) -> str:
        assert block.depthwise
        assert block.second
        name, scratch, geometry = self._names[block], Scratch.of(block), block.depthwise.source
        weights, taps = block.depthwise.weights[:, 0], block.depthwise.weights.shape[2]
        form = next(
            each
            for each, most in FILTERS.items()
            if not most or (taps <= most and geometry.stride == 1)
        )
        self._forms.filters.add(form)
        held = FILTERS[form] or taps
        stages = {
            "second": self._stage(
                f"{name}_second", block.second, _form_of(block, block.second, ending)
            )
        }
        if link := block.link:
            in_a_row = (link.words().shape[1] - 1, 0, 0, _STORED_IN_A_ROW, 1, 0)
            stages["link"] = self._stage(f"{name}_link", link, in_a_row)
        return self._source.structure(
            "Depthwise",
            f"{name}_depthwise",
            72,
            weights=self._source.weights(
                f"{name}_taps", np.pad(weights, ((0, 0), (0, held - taps)))
            ),
            filter=f"FILTER({form})",
            taps=taps,
            tap_spacing=held,
            stride=geometry.stride,
            dilation=geometry.dilation,
            left=geometry.padding[0],
            **stages,
            input_steps=geometry.input_layout.steps,
            channels_filtered=scratch.channels_filtered,
            place=self._plan.scratch[block].place + scratch.link,
            spacing=scratch.link_spacing,
            zero=block.link_zero,
        )

    def _stage(self, name: str, stage: Stage, form: tuple[int, ...] | None) -> str:
        words = stage.words()
        finish = f"FINISH{form}" if form else "edgediag_finish_plainly"
        self._forms.finishes |= {form} if form else set()
        self._forms.finishes_plainly |= not form
        return braces(finish, self._source.integers(name, words.ravel()), words.shape[1])

    def _residual_weights(self, block: IntegerBlock) -> str:
        source, name, gate = self._source, self._names[block], self._gates.get(block)
        kernel = block.source.residual.gate_kernel if block.source.residual else None
        if gate is None or kernel is None:
            return source.integers(f"{name}_weights", block.residual_weights)
        gated = self._plan.gated[block].place
        source.structure(
            "Gate",
            f"{name}_gate",
            44,
            weights=source.values(f"{name}_weights", block.residual_weights),
            kernel=source.floats(f"{name}_kernel", kernel),
            units=source.values(f"{name}_units", 1 / (gate.coding.codes_a_unit * gate.steps)),
            taps=len(kernel),
            channels=gate.channels,
            total_of_zeros=gate.zero * gate.steps,
            totals=self._plan.totals[gate].place,
            means=self._plan.means[block].place,
            gated=gated,
        )
        return f"edgediag_arena.words + {gated // 4}"


def _call(function: str, *arguments: object) -> str:
    return f"edgediag_{function}({', '.join(map(str, arguments))})"


def _form_of(block: IntegerBlock, stage: Stage, ending: int) -> tuple[int, ...] | None:
    """The arguments of the assembly's `finish`, or None if it has no such form."""
    residual, pool = block.residual, block.source.pool
    sums = stage.words().shape[1] - 1
    is_apart = residual and (
        pool > 1 or residual.channels == 1 or residual.spacing != block.output.spacing
    )
    if pool not in (1, 2, 4) or (sums == 2 and (is_apart or pool > 1)):
        return None
    # Helium's multiply-add would then saturate, where the other paths wrap around.
    may_wrap = stage.largest.max() + 255 * np.abs(
        block.residual_weights
    ).max() >= 2**31 - 2**15 * abs(block.last_bend)
    last = 0 if not block.last_bend else 2 if may_wrap else 1
    maximum = int(block.source.pools_maximum)
    return sums, 2 if is_apart else int(bool(residual)), last, ending, pool, maximum
