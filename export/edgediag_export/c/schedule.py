"""The order of the calls, and the memory that it needs.

Blocks run in groups. Within one they take turns on a stretch of the signal, so what passes between
them is held only a stretch at a time.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from edgediag_export.c.arena import Buffer
from edgediag_export.c.integers import IntegerBlock, Layer, Tensor
from edgediag_export.c.tiles import Scratch

_STRETCHES = (192, 96, 48, 36, 24, 12, 6)
"""Steps of a group's output."""
_LONGEST_GROUP = 4
# Rough, and in multiply-accumulates: enough to compare one schedule with another.
_VALUE_COST, _CALL_COST_A_CHANNEL = 20, 120
_AFFORDABLE_SLOWDOWN = 1.06


@dataclass(frozen=True)
class Run:
    """Some steps of a block's output."""

    block: IntegerBlock
    steps: range


@dataclass(frozen=True)
class Pad:
    """Some steps before or after a tensor, which are to be set to its zero."""

    tensor: Tensor
    steps: range


@dataclass(frozen=True)
class Slide:
    """A tensor's buffer now begins with `kept`, which is to be moved there."""

    tensor: Tensor
    kept: range


Call = Run | Pad | Slide


@dataclass(frozen=True)
class Group:
    """Blocks that take turns."""

    blocks: Sequence[IntegerBlock]
    calls: list[Call]
    inner_steps: dict[Tensor, int]
    """The most that is held at once of each tensor between them."""
    is_in_place: bool
    cost: int
    size: int


@dataclass
class Schedule:
    """Groups in their order, and every buffer that they need."""

    groups: list[Group]
    tensors: dict[Tensor, Buffer] = field(default_factory=dict)
    first_steps: dict[Tensor, int] = field(default_factory=dict)
    """Where the buffers of whole tensors begin, which may be in their padding."""
    totals: dict[Tensor, Buffer] = field(default_factory=dict)
    gated: dict[IntegerBlock, Buffer] = field(default_factory=dict)
    means: dict[IntegerBlock, Buffer] = field(default_factory=dict)
    scratch: dict[IntegerBlock, Buffer] = field(default_factory=dict)

    @property
    def end(self) -> int:
        """The first moment after the blocks."""
        return 2 * len(self.groups)

    def buffers(self) -> list[Buffer]:
        kinds = (self.tensors, self.totals, self.gated, self.means, self.scratch)
        return list(dict.fromkeys(buffer for kind in kinds for buffer in kind.values()))


def _read_by(layer: Layer | None, steps: range) -> range:
    if layer is None:
        return steps
    source = layer.source
    reach, left = (source.weights.shape[2] - 1) * source.dilation, source.padding[0]
    return range(
        steps.start * source.stride - left, (steps.stop - 1) * source.stride - left + reach + 1
    )


def _reads(block: IntegerBlock, steps: range) -> Iterator[tuple[Tensor, range]]:
    """What some steps of the output need, with the dense convolution's padding."""
    features = range(steps.start * block.source.pool, steps.stop * block.source.pool)
    if block.residual:
        yield block.residual, features
    linked = _read_by(block.depthwise, features)
    count = block.dense.source.output_steps if block.dense else block.input.steps
    start = min(max(linked.start, 0), count - 1)
    yield block.input, _read_by(block.dense, range(start, max(min(linked.stop, count), start + 1)))


def _cost(block: IntegerBlock, steps: range) -> int:
    features = len(steps) * block.source.pool
    cost = block.output.channels * (features * _VALUE_COST + _CALL_COST_A_CHANNEL)
    if block.depthwise:
        cost += features * block.depthwise.weights.size
    if block.dense:
        rows = min(len(_read_by(block.depthwise, range(features))), block.dense.source.output_steps)
        cost += rows * int((block.dense.weights != 0).sum())
    return cost


def _calls(blocks: Sequence[IntegerBlock], stretch: int) -> tuple[list[Call], dict[Tensor, int]]:
    """Each turn makes a stretch of the last output, and just enough more of the others."""
    last, calls = blocks[-1].output, list[Call]()
    done, begins = defaultdict[Tensor, int](int), dict[Tensor, int]()
    most = {block.output: 0 for block in blocks[:-1]}
    while done[last] < last.steps:
        needs = {last: range(done[last], min(done[last] + stretch, last.steps))}
        turn: list[list[Call]] = []
        for block in reversed(blocks):
            output, need = block.output, needs[block.output]
            steps = range(done[output], max(min(need.stop, output.steps), done[output]))
            own: list[Call] = []
            if output in most:
                begin = min(need.start, steps.start)
                if begin != begins.get(output):
                    own.append(
                        Slide(output, range(begin, steps.start if output in begins else begin))
                    )
                begins[output] = begin
                most[output] = max(most[output], max(need.stop, steps.stop) - begin)
            # A block with nothing to do this turn still wants its inputs kept for the next.
            for tensor, read in _reads(block, steps or range(steps.start, steps.start + 1)):
                read = read if steps else range(read.start, read.start)
                other = needs.get(tensor, read)
                needs[tensor] = range(min(read.start, other.start), max(read.stop, other.stop))
                before = range(read.start, min(read.stop, 0))
                after = range(max(read.start, tensor.steps), read.stop)
                own += [Pad(tensor, each) for each in (before, after) if each]
            turn.append([*own, Run(block, steps)] if steps else own)
            done[output] = steps.stop
        calls += [call for own in reversed(turn) for call in own]
    return calls, most


def _can_overwrite_its_input(block: IntegerBlock) -> bool:
    """Whether each step is read for the last time before it is written."""
    dense, depthwise = block.source.dense, block.source.depthwise
    lags = depthwise is None or (
        depthwise.stride == 1
        and not depthwise.padding[0] % depthwise.dilation
        and depthwise.padding[0] <= (depthwise.weights.shape[2] - 1) * depthwise.dilation
    )
    is_alike = (block.input.steps, block.input.spacing) == (
        block.output.steps,
        block.output.spacing,
    )
    return is_alike and lags and block.source.pool == 1 and (dense is None or dense.is_pointwise)


class Scheduler:
    """For blocks in their order, of which the head reads some outputs whole."""

    def __init__(
        self,
        blocks: Sequence[IntegerBlock],
        source: Tensor,
        kept: Collection[Tensor],
        gates: dict[IntegerBlock, Tensor],
    ) -> None:
        self._blocks, self._source, self._gates = blocks, source, gates
        self._scratch = {block: Scratch.of(block).size for block in blocks}
        self._made = {source: -1} | {block.output: index for index, block in enumerate(blocks)}
        self._last_read = dict(self._made)
        self._extents = {tensor: range(tensor.steps) for tensor in self._made}
        for index, block in enumerate(blocks):
            for tensor, read in _reads(block, range(block.output.steps)):
                extent, self._last_read[tensor] = self._extents[tensor], index
                self._extents[tensor] = range(
                    min(extent.start, read.start), max(extent.stop, read.stop)
                )
        self._last_read |= dict.fromkeys(kept, len(blocks))
        self._groups = {
            (first, end): list(self._ways(first, end))
            for end in range(1, len(blocks) + 1)
            for first in range(max(end - _LONGEST_GROUP, 0), end)
        }

    def schedules(self, least_size: int) -> Iterator[Schedule]:
        """The smallest that is hardly slower than the fastest, and then ever smaller ones.

        Nothing is gained below `least_size`, which is needed in any case.
        """
        sizes = {max(group.size, least_size) for ways in self._groups.values() for group in ways}
        found = [
            groups for size in sorted(sizes or {0}) if (groups := self._fastest(size)) is not None
        ]
        costs = [sum(group.cost for group in groups) for groups in found]
        start = next(
            at for at, cost in enumerate(costs) if cost <= _AFFORDABLE_SLOWDOWN * costs[-1]
        )
        return map(self._with_buffers, found[start::-1])

    def _fastest(self, size: int) -> list[Group] | None:
        @cache
        def best(end: int) -> list[Group] | None:
            ways = [
                [*before, group]
                for first in range(max(end - _LONGEST_GROUP, 0), end)
                for group in self._groups[first, end]
                if group.size <= size and (before := best(first)) is not None
            ]
            return (
                min(ways, key=lambda way: sum(each.cost for each in way), default=None)
                if end
                else []
            )

        return best(len(self._blocks))

    def _whole_size(self, tensor: Tensor) -> int:
        return len(self._extents[tensor]) * tensor.spacing * tensor.is_stored

    def _ways(self, first: int, end: int) -> Iterator[Group]:
        blocks = self._blocks[first:end]
        *earlier, last = blocks
        # A mean is of all the steps, and is whole only at the end of a group.
        if any(
            each.source.means or not self._made[each.output] < self._last_read[each.output] < end
            for each in earlier
        ):
            return
        is_in_place = (
            not earlier and self._last_read[last.input] == first and _can_overwrite_its_input(last)
        )
        whole = [each for each, made in self._made.items() if made < first <= self._last_read[each]]
        fixed = sum(map(self._whole_size, whole if is_in_place else [*whole, last.output]))
        fixed += max(self._scratch[each] for each in blocks)
        for stretch in (
            [each for each in _STRETCHES if each < last.output.steps]
            if earlier
            else [last.output.steps]
        ):
            calls, inner = _calls(blocks, stretch)
            cost = sum(_cost(call.block, call.steps) for call in calls if isinstance(call, Run))
            size = fixed + sum(steps * tensor.spacing for tensor, steps in inner.items())
            yield Group(blocks, calls, inner, is_in_place, cost, size)

    def _with_buffers(self, groups: list[Group]) -> Schedule:
        """Group n has its gates at moment 2n, and runs at the next."""
        plan, source = Schedule(groups), self._source
        plan.tensors[source] = Buffer(self._whole_size(source), -1, -1)
        plan.first_steps[source] = self._extents[source].start
        for index, group in enumerate(groups):
            now, last = 2 * index + 1, group.blocks[-1]
            for tensor, steps in group.inner_steps.items():
                plan.tensors[tensor] = Buffer(steps * tensor.spacing, now, now)
            extent = self._extents[last.output]
            plan.tensors[last.output] = Buffer(self._whole_size(last.output), now, now)
            plan.first_steps[last.output] = extent.start
            if group.is_in_place:
                self._share(plan, last.input, last.output)
            if last.source.means:
                plan.totals[last.output] = Buffer(4 * last.output.channels, now, now)
            scratch = Buffer(max(self._scratch[each] for each in group.blocks), now, now)
            for block in group.blocks:
                plan.scratch[block] = scratch
                for tensor in (block.input, block.residual or block.input):
                    plan.tensors[tensor].needed_until(now)
                if (gate := self._gates.get(block)) and block.source.residual:
                    kernel = block.source.residual.gate_kernel
                    assert kernel is not None
                    plan.totals[gate].needed_until(now - 1)
                    plan.gated[block] = Buffer(4 * gate.channels, now - 1, now)
                    plan.means[block] = Buffer(4 * (gate.channels + len(kernel)), now - 1, now - 1)
        return plan

    def _share(self, plan: Schedule, earlier: Tensor, later: Tensor) -> None:
        """One buffer for both, with room for the padding of either."""
        buffer = plan.tensors[later] = plan.tensors[earlier]
        start = min(plan.first_steps[earlier], plan.first_steps[later])
        stop = max(
            plan.first_steps[earlier] + buffer.size // later.spacing, self._extents[later].stop
        )
        buffer.size = (stop - start) * later.spacing
        plan.first_steps |= {each: start for each, own in plan.tensors.items() if own is buffer}
