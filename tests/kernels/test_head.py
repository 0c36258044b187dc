"""The head's steps give what its original operators did, on every path and on none."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgediag.inference.kernels import usable_paths
from edgediag.inference.session import open_session
from support.graphs import Builder, inputs_for, lowered

KINDS = ["linear", "norm", "softmax", "gate", "attend", "convolve", "turn", "relu", "foreign"]


def add_layer(builder, x, rows, columns, kind, size):
    """One more layer on a `[1, rows, columns]` tensor, and its new rows and columns."""
    op, random = builder.op, builder.random
    match kind:
        case "linear":
            return op("Add", op("MatMul", x, random(columns, size)), random(size)), rows, size
        case "norm":
            x = op("LayerNormalization", x, random(columns), random(columns), epsilon=0.01)
        case "softmax":
            x = op("Softmax", x)
        case "gate":
            x = op("Mul", x, op("Sigmoid", op("MatMul", x, random(columns, 1))))
        case "attend":
            scores = op("Softmax", op("MatMul", x, op("Transpose", x, perm=[0, 2, 1])))
            x = op("Add", x, op("MatMul", scores, x))
        case "convolve":
            x = builder.conv(x, rows, size, 3, stride=2, pads=[2, 1])
            return x, size, columns // 2 + 1
        case "turn":
            return op("Transpose", x, perm=[0, 2, 1]), columns, rows
        case "relu":
            x = op("Relu", x)
        case "foreign":
            x = op("Tanh", x)
    return x, rows, columns


@st.composite
def small_classifiers(draw):
    sizes = st.sampled_from([1, 2, 5, 16, 19])
    rows, columns = draw(sizes), draw(sizes)
    builder, x = Builder(rows, columns, draw(st.integers(0, 99))), "samples"
    for kind in draw(st.lists(st.sampled_from(KINDS), max_size=4)):
        x, rows, columns = add_layer(builder, x, rows, columns, kind, draw(sizes))
    mean = builder.op("ReduceMean", x, builder.constant([1], np.int64), keepdims=0)
    return builder.model(
        builder.op("Gemm", mean, builder.random(4, columns), builder.random(4), transB=1)
    )


def run(model, path):
    session = open_session(model.SerializeToString(), kernel_path=path)
    return session.run(None, {"samples": inputs_for(model, 1)})[0]


@settings(max_examples=100)
@given(small_classifiers())
def test_a_head_equals_its_operators(plain):
    fused, expected = lowered(plain), run(plain, None)
    assert fused.graph.node[-1].op_type == "Head0"
    onnx.checker.check_model(fused, full_check=True)
    np.testing.assert_allclose(run(fused, None), expected, rtol=1e-3, atol=1e-3, strict=True)
    del fused.functions[:]  # Now only our kernels can run it.
    for path in usable_paths():
        np.testing.assert_allclose(run(fused, path), expected, rtol=1e-3, atol=1e-3, strict=True)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [(0, 99, "kind or size"), (1, 0, "kind or size"), (4, 10**6, "do not exist")],
)
def test_a_malformed_step_is_refused(field, value, message):
    builder = Builder(3, 5)
    flat = builder.op("Flatten", builder.op("Relu", "samples"))
    fused = lowered(builder.model(builder.op("Softmax", flat)))
    next(each for each in fused.graph.node[-1].attribute if each.name == "steps").ints[field] = (
        value
    )
    with pytest.raises(Exception, match=message):
        run(fused, usable_paths()[0])


def test_blocks_past_those_that_the_library_names_run_their_bodies():
    builder, x = Builder(4, 30), "samples"
    for _ in range(66):
        x = builder.op("Tanh", builder.conv(x, 4, 4, 3))
    plain = builder.model(x)
    np.testing.assert_allclose(run(lowered(plain), usable_paths()[0]), run(plain, None), atol=1e-5)
