"""What passes from block to block: codes where only integers are wanted, and otherwise floats."""

from collections.abc import Sequence
from dataclasses import replace

from edgediag_export.onnx.block_call import Ends, Plan
from edgediag_export.onnx.blocks import LINEAR, Block, Grid
from edgediag_export.onnx.graph import Graph


def with_final_stages(graph: Graph, blocks: Sequence[Block]) -> list[Block]:
    """Join each bare normalisation to the block before it, so that nothing passes between them."""
    joined: dict[str, Block] = {}
    for block in blocks:
        before = joined.get(block.input) if graph.sole_consumer(block.input) else None
        if before and not (before.final or before.pool > 1 or block.convolutions or block.residual):
            del joined[before.output]
            block = replace(
                before,
                output=block.output,
                output_layout=block.output_layout,
                final=block.affine,
                final_slope=block.slope,
                pool=block.pool,
                pools_maximum=block.pools_maximum,
                means=block.means,
            )
        joined[block.output] = block
    return list(joined.values())


def choose_ends(graph: Graph, blocks: Sequence[Block], plan: Plan) -> list[Ends]:
    """For each block. A residual stays in float: making floats of codes costs what they save."""
    grids = {block.output: _grid_of_readers(graph, block, blocks, plan) for block in blocks}
    return [
        Ends(
            takes_codes=bool(grids.get(block.input)),
            output_grid=grids[block.output],
            gives_only_mean=bool(block.means) and not _others_read(graph, block, 0),
        )
        for block in blocks
    ]


def _others_read(graph: Graph, block: Block, known: int) -> bool:
    """Whether more than its means and so many known nodes need a block's output."""
    readers = len(graph.consumers[block.output]) + (block.output in graph.outputs)
    return readers > len(block.means) + known


def _grid_of_readers(
    graph: Graph, block: Block, blocks: Sequence[Block], plan: Plan
) -> Grid | None:
    """That to which all readers of the output would round it, if they would."""
    # The kernels fold the grid into the block's scale, which they cannot do across these.
    if block.final or block.slope not in (0, LINEAR):
        return None
    grids = [
        plan[each.dense].input.grid
        for each in blocks
        if each.dense
        and each.dense in plan
        and (each.input, each.input_layout) == (block.output, block.output_layout)
    ]
    return grids[0] if len({*grids}) == 1 and not _others_read(graph, block, len(grids)) else None
