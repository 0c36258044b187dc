"""Rewriting a plain graph as calls to fused blocks and a head, each a model-local function."""

import math
from collections.abc import Sequence
from graphlib import TopologicalSorter

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from edgediag_export.onnx.activations import choose_ends, with_final_stages
from edgediag_export.onnx.block_body import TO_CHANNELS_FIRST, TO_CHANNELS_LAST, write_body
from edgediag_export.onnx.block_call import (
    DOMAIN,
    DOMAIN_VERSION,
    INPUTS,
    Ends,
    Plan,
    describe_call,
)
from edgediag_export.onnx.blocks import Block, Layout
from edgediag_export.onnx.graph import Graph, attribute, tensors_read
from edgediag_export.onnx.head import Head, find_head
from edgediag_export.onnx.head_body import CONSTANTS, write_head_body
from edgediag_export.onnx.operators import is_mean_over_time, sequence_layout, suits_any_layout

# The newest that onnxruntime 1.20 reads.
_IR_VERSION = 10


def _row_shape(layout: Layout) -> list[int]:
    return [1, 1, layout.steps, layout.channels]


def _rows_name(tensor: str, layout: Layout) -> str:
    return f"{tensor}/rows{layout.channel_axis}"


class _Lowering:
    """Keeps, for each tensor, the node that makes it. What no output needs is never written."""

    def __init__(self, plain: onnx.ModelProto, blocks: Sequence[Block], plan: Plan) -> None:
        self.plain, self.plan, self.graph = plain, plan, Graph(plain)
        self.producer = dict(self.graph.producer)
        self.constants = {each.name: each for each in plain.graph.initializer}
        self.functions: dict[str, onnx.FunctionProto] = {}
        self.shapes: dict[str, list[int]] = {}
        blocks = with_final_stages(self.graph, blocks)
        self.coded: set[str] = set()
        self.means = {
            tensor: f"block{index}/mean"
            for index, block in enumerate(blocks)
            for tensor in block.means
        }
        for index, ends in enumerate(choose_ends(self.graph, blocks, plan)):
            self._add_block(index, blocks[index], ends)
        in_rows = {block.output for block in blocks if block.output_layout.channels_first}
        for node in self.graph.nodes:
            is_untouched = not node.domain and self.producer[node.output[0]] is node
            if is_untouched and self._keep_in_rows(node, in_rows):
                in_rows.add(node.output[0])
        if head := find_head(self.graph):
            self._add_head(head)

    def _add(self, node: NodeProto) -> str:
        self.producer |= dict.fromkeys(node.output, node)
        return str(node.output[0])

    def _reshape(self, source: str, target: str, shape: Sequence[int]) -> str:
        if self.shapes.get(source) == list(shape):  # onnxruntime drops this, but not a Reshape.
            return self._add(helper.make_node("Identity", [source], [target]))
        return self._add(helper.make_node("Reshape", [source, self._integers(shape)], [target]))

    def _integers(self, values: Sequence[int]) -> str:
        name = "shape_" + "x".join(map(str, values))
        self.constants[name] = numpy_helper.from_array(np.array(values, np.int64), name)
        return name

    def _as_rows(self, tensor: str, layout: Layout) -> str:
        rows = _rows_name(tensor, layout)
        if rows in self.producer:
            return rows
        if not layout.channels_first or 1 in (layout.channels, layout.steps):
            return self._reshape(tensor, rows, _row_shape(layout))
        image = self._reshape(tensor, f"{rows}/in", [1, layout.channels, 1, layout.steps])
        return self._add(helper.make_node("Transpose", [image], [rows], perm=TO_CHANNELS_LAST))

    def _restore(self, rows: str, tensor: str, layout: Layout) -> None:
        if layout.channels_first and 1 not in (layout.channels, layout.steps):
            turn = helper.make_node("Transpose", [rows], [f"{rows}/out"], perm=TO_CHANNELS_FIRST)
            rows = self._add(turn)
        self._reshape(rows, tensor, layout.shape)

    def _keep_in_rows(self, node: NodeProto, in_rows: set[str]) -> bool:
        """Spare a node between blocks the transposes around it. True if its result is in rows."""
        graph, target = self.graph, node.output[0]
        source = sequence_layout(graph, node.input[0]) if node.input else None
        result = sequence_layout(graph, target)
        swaps_axes = node.op_type == "Transpose" and attribute(node, "perm") == [0, 2, 1]
        if source and result and node.input[0] in in_rows and swaps_axes:
            self._reshape(_rows_name(node.input[0], source), target, result.shape)
        elif result and swaps_axes and 1 not in (result.channels, result.steps):
            self._reshape(node.input[0], _rows_name(target, result), _row_shape(result))
            return True
        elif source and node.input[0] in in_rows and self._is_plain_mean(node, source):
            inputs = [_rows_name(node.input[0], source), self._integers([2])]
            mean = self._add(helper.make_node("ReduceMean", inputs, [f"{target}/mean"]))
            self._reshape(mean, target, graph.shapes[target])
        elif result and in_rows.intersection(node.input) and suits_any_layout(graph, node):
            layouts = ((name, sequence_layout(graph, name)) for name in node.input)
            inputs = [self._as_rows(name, layout) if layout else name for name, layout in layouts]
            moved = helper.make_node(node.op_type, inputs, [_rows_name(target, result)])
            joins = node.op_type == "Concat"
            moved.attribute.extend([helper.make_attribute("axis", 3)] if joins else node.attribute)
            self._restore(self._add(moved), target, result)
            return True
        return False

    def _is_plain_mean(self, node: NodeProto, layout: Layout) -> bool:
        """Only a ReduceMean with its axes as an input shows that the opset has that form."""
        return node.op_type == "ReduceMean" and is_mean_over_time(self.graph, node, layout)

    def _add_block(self, index: int, block: Block, ends: Ends) -> None:
        name, call = f"block{index}", describe_call(block, self.plan, ends)
        inputs = {"input": self._as_rows(block.input, block.input_layout)}
        if block.residual and not block.adds_input:
            inputs["residual"] = self._as_rows(block.residual.tensor, block.residual.layout)
        if block.residual and (gate := block.residual.gate):
            inputs["gate"] = self.means.get(gate, gate)
        for role, values in call.constants.items():
            inputs[role] = f"{name}/{role}"
            self.constants[inputs[role]] = numpy_helper.from_array(values, inputs[role])
        outputs = {"output": _rows_name(block.output, block.output_layout)}
        self.shapes[outputs["output"]] = _row_shape(block.output_layout)
        self._restore(outputs["output"], block.output, block.output_layout)
        if ends.output_grid:
            self.coded.add(outputs["output"])
        if ends.gives_only_mean:
            del outputs["output"]
        for tensor in block.means:
            outputs["mean"] = self.means[tensor]
            self.shapes[outputs["mean"]] = [1, block.output_layout.channels]
            self._reshape(outputs["mean"], tensor, self.graph.shapes[tensor])
        arguments = [inputs.get(role, "") for role in INPUTS]
        # Integer operators want channels last; one layout throughout saves the transposes.
        channels_first = block.input_layout.channels_first and not self.plan
        kind = f"{'Codes' if ends.output_grid else 'Block'}{index}"
        node = helper.make_node(kind, arguments, list(outputs.values()), name, **call.attributes)
        body = write_body(block, call, self.plan, ends, channels_first)
        self._call(node, INPUTS, list(outputs), body)

    def _add_head(self, head: Head) -> None:
        self.constants[CONSTANTS] = numpy_helper.from_array(head.constants, CONSTANTS)
        (source,) = head.inputs
        inputs, outputs = [source, CONSTANTS], list(self.graph.outputs)
        shape = self.graph.shapes[source]
        node = helper.make_node(
            "Head0", inputs, outputs, "head", steps=head.fields(), input_values=math.prod(shape)
        )
        self._call(node, inputs, outputs, write_head_body(self.graph, head))

    def _call(
        self, node: NodeProto, inputs: Sequence[str], outputs: Sequence[str], body: list[NodeProto]
    ) -> None:
        """Add a call to one of our operators, with a function of its own to stand in for it."""
        node.domain = DOMAIN
        self._add(node)
        self.functions[node.name] = helper.make_function(
            DOMAIN,
            node.op_type,
            inputs,
            outputs,
            body,
            [each for each in self.plain.opset_import if not each.domain],
            attributes=[each.name for each in node.attribute],
        )

    def _needed_nodes(self) -> list[NodeProto]:
        depends: dict[str, list[str]] = {}
        pending = sorted(self.graph.outputs)
        while pending:
            node = self.producer[pending.pop()]
            if node.output[0] not in depends:
                sources = [self.producer.get(tensor) for tensor in tensors_read(node)]
                depends[node.output[0]] = [source.output[0] for source in sources if source]
                pending += depends[node.output[0]]
        return [self.producer[tensor] for tensor in TopologicalSorter(depends).static_order()]

    def model(self) -> onnx.ModelProto:
        nodes = self._needed_nodes()
        read = {tensor for node in nodes for tensor in tensors_read(node)}
        calls = [node for node in nodes if node.domain == DOMAIN]
        graph = helper.make_graph(
            nodes,
            "classifier",
            self.plain.graph.input,
            self.plain.graph.output,
            [constant for name, constant in self.constants.items() if name in read],
            value_info=[
                helper.make_tensor_value_info(
                    tensor,
                    TensorProto.UINT8 if tensor in self.coded else TensorProto.FLOAT,
                    self.shapes[tensor],
                )
                for node in calls
                for tensor in node.output
                if tensor in self.shapes
            ],
        )
        return helper.make_model(
            graph,
            ir_version=_IR_VERSION,
            producer_name="edgediag",
            opset_imports=[*self.plain.opset_import, helper.make_opsetid(DOMAIN, DOMAIN_VERSION)],
            functions=[*self.plain.functions, *(self.functions[node.name] for node in calls)],
        )


def lower(plain: onnx.ModelProto, blocks: Sequence[Block], plan: Plan) -> onnx.ModelProto:
    """`plain` with its blocks fused, and the convolutions in `plan` in integers."""
    return _Lowering(plain, blocks, plan).model()
