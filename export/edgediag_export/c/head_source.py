"""The head in C: its steps, with their large matrices in 8 bits, and room for their results."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from edgediag.arrays import Float32Array
from edgediag_export.c.arena import Buffer
from edgediag_export.c.block_source import Forms, write_dense
from edgediag_export.c.integers import WEIGHT_LIMIT, Tensor
from edgediag_export.c.network import Network
from edgediag_export.c.schedule import Schedule
from edgediag_export.c.text import Source, braces
from edgediag_export.c.tiles import STAGED_BYTES, SUM_BYTES, Runs
from edgediag_export.onnx.head import Kind, Step, View

IN_INTEGERS = len(Kind)
"""The one kind of step that only the C has."""
_FEWEST_ROUNDED_WEIGHTS = 400
_MOST_ROWS_MULTIPLIED = 8
_HEAVIEST_SUM = 60_000
_NAMES = {Kind.MULTIPLY: "MULTIPLY_VALUES"}


@dataclass(frozen=True)
class _Rounded:
    """A product's constant factor."""

    runs: Runs
    steps: Float32Array
    scratch: Buffer


class HeadWriter:
    """Its buffers are needed from the schedule's end on, and must be placed before it writes."""

    def __init__(self, network: Network, tensors: dict[str, Tensor], plan: Schedule) -> None:
        self._head, self._plan, steps = network.head, plan, network.head.steps
        self._inputs = [
            (tensors[network.means.get(name, name)], name in network.means)
            for name in network.head.inputs
        ]
        sizes = [each.channels * (1 if is_mean else each.steps) for each, is_mean in self._inputs]
        sizes += [step.rows * step.columns for step in steps]
        self._starts = [0, *accumulate(sizes)]
        moments = [plan.end] * len(self._inputs) + [plan.end + 1 + at for at in range(len(steps))]
        # Results that one step reads as a single matrix must stay side by side.
        is_joined, last_read = [False] * len(sizes), list(moments)
        for step, moment in zip(steps, moments[len(self._inputs) :], strict=True):
            for view, shape in _operands(step):
                if view.start >= 0:
                    first, last = (
                        self._owner(view.start),
                        self._owner(view.start + _reach(view, shape)),
                    )
                    is_joined[first + 1 : last + 1] = [True] * (last - first)
                    last_read[first] = moment
        self._buffers: list[tuple[Buffer, int]] = []
        for index, size in enumerate(sizes):
            if not is_joined[index]:
                buffer = Buffer(0, moments[index], moments[index])
            self._buffers.append((buffer, buffer.size))
            buffer.size += 4 * size
            buffer.needed_until(max(last_read[index], moments[index]))
        for tensor, is_mean in self._inputs:
            (plan.totals if is_mean else plan.tensors)[tensor].needed_until(plan.end)
        self._rounded = {
            index: self._round(step, plan.end + 1 + index)
            for index, step in enumerate(steps)
            if step.kind == Kind.PRODUCT
            and step.second.start < 0
            and step.columns >= 4
            and step.inner * step.columns >= _FEWEST_ROUNDED_WEIGHTS
        }

    @property
    def kinds(self) -> set[int]:
        """Those that it has steps of."""
        return {
            IN_INTEGERS if at in self._rounded else step.kind
            for at, step in enumerate(self._head.steps)
        }

    def buffers(self) -> list[Buffer]:
        results = dict.fromkeys(buffer for buffer, _ in self._buffers)
        return [*results, *(each.scratch for each in self._rounded.values())]

    def write(self, source: Source, forms: Forms) -> None:
        readings = [self._reading(source, at, *each) for at, each in enumerate(self._inputs)]
        source.array("Reading", "edgediag_readings", readings, 36, shared=True)
        steps = [self._step(source, at, step, forms) for at, step in enumerate(self._head.steps)]
        source.array("Step", "edgediag_steps", steps, 44, shared=True)

    def _owner(self, start: int) -> int:
        return bisect_right(self._starts, start) - 1

    def _place(self, start: int) -> int:
        buffer, offset = self._buffers[self._owner(start)]
        return buffer.place + offset + 4 * (start - self._starts[self._owner(start)])

    def _constants(self, view: View, size: tuple[int, int]) -> Float32Array:
        return self._head.constants[-1 - view.start :][: _reach(view, size) + 1]

    def _round(self, step: Step, moment: int) -> _Rounded:
        view = step.second
        places = np.add.outer(
            np.arange(step.columns) * view.column_spacing, np.arange(step.inner) * view.row_spacing
        )
        weights = self._head.constants[-1 - view.start + places]
        steps = (
            np.maximum(
                np.abs(weights).max(1) / WEIGHT_LIMIT, np.abs(weights).sum(1) / _HEAVIEST_SUM
            )
            + 1e-30
        )
        # The steps are stored in 15 bits.
        unit = steps.max() / 32767
        steps = np.ceil(steps / unit - 1e-3).clip(1) * unit
        runs = Runs.of(
            np.rint(weights / steps[:, None])
            .clip(-WEIGHT_LIMIT, WEIGHT_LIMIT)
            .astype(np.int8)[..., None]
        )
        rows = 2 * min(step.rows, _MOST_ROWS_MULTIPLIED)
        size = len(runs.weights) * SUM_BYTES + runs.length * (STAGED_BYTES + rows)
        return _Rounded(runs, steps, Buffer(size, moment, moment))

    def _reading(self, source: Source, index: int, tensor: Tensor, is_mean: bool) -> str:
        plan, count = self._plan, tensor.steps if is_mean else 1
        return braces(
            units=source.values(f"reading{index}", 1 / (tensor.coding.codes_a_unit * count)),
            source=plan.totals[tensor].place
            if is_mean
            else plan.tensors[tensor].place - plan.first_steps[tensor] * tensor.spacing,
            result=self._place(self._starts[index]),
            channels=tensor.channels,
            steps=tensor.steps // count,
            spacing=tensor.spacing,
            zero=tensor.zero * count,
            is_totals=int(is_mean),
        )

    def _step(self, source: Source, index: int, step: Step, forms: Forms) -> str:
        rounded, name = self._rounded.get(index), f"step{index}"
        fields: dict[str, object] = {"kind": _NAMES.get(step.kind, step.kind.name)}
        operands = dict(zip(("first", "second"), _operands(step), strict=True))
        if rounded:
            del operands["second"]
            fields["kind"] = "PRODUCT_IN_INTEGERS"
            fields["rounded"] = source.structure(
                "Rounded",
                f"{name}_rounded",
                16,
                weights=write_dense(source, name, rounded.runs, forms),
                steps=source.values(f"{name}_steps", rounded.steps),
                scratch=rounded.scratch.place,
            )
        for role, (view, size) in operands.items():
            if view.start < 0:
                values = source.floats(f"{name}_{role}", self._constants(view, size))
            else:
                values = f"edgediag_arena.floats + {self._place(view.start) // 4}"
            fields[role] = braces(values, view.row_spacing, view.column_spacing)
        result = self._place(self._starts[len(self._inputs) + index]) // 4
        return braces(
            **fields,
            result=f"edgediag_arena.floats + {result}",
            rows=step.rows,
            columns=step.columns,
            inner=step.inner,
        )


def _operands(step: Step) -> list[tuple[View, tuple[int, int]]]:
    if step.kind == Kind.PRODUCT:
        return [(step.first, (step.rows, step.inner)), (step.second, (step.inner, step.columns))]
    return [(view, (step.rows, step.columns)) for view in (step.first, step.second)]


def _reach(view: View, size: tuple[int, int]) -> int:
    """From a matrix's first value to its last."""
    return (size[0] - 1) * view.row_spacing + (size[1] - 1) * view.column_spacing
