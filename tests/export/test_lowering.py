"""Fused blocks compute what the plain graph did, on plain onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings

from edgediag_export.onnx.graph import Graph
from edgediag_export.onnx.matching import find_blocks
from edgediag_export.onnx.quantisation import WEIGHT_LIMIT, round_with_feedback
from support.graphs import Builder, block_graphs, inputs_for, lowered


def run(model, window):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {"samples": window[None]})


def assert_same_in_float(plain):
    fused, window = lowered(plain), inputs_for(plain)[0]
    onnx.checker.check_model(fused, full_check=True)
    for actual, expected in zip(run(fused, window), run(plain, window), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
    return fused


@settings(max_examples=150)
@given(block_graphs())
def test_float_blocks_equal_the_plain_graph(plain):
    fused = assert_same_in_float(plain)
    assert "Conv" not in {node.op_type for node in fused.graph.node}


@settings(max_examples=100)
@given(block_graphs())
def test_int8_blocks_stay_close_to_the_plain_graph(plain):
    windows = inputs_for(plain)
    fused = lowered(plain, windows)
    assert onnx.TensorProto.INT8 in {each.data_type for each in fused.graph.initializer}
    for actual, expected in zip(run(fused, windows[0]), run(plain, windows[0]), strict=True):
        assert np.sqrt(np.mean((actual - expected) ** 2)) < 0.05 * max(1, np.abs(expected).max())


def test_a_tensor_that_others_read_is_not_fused_away():
    builder = Builder(8, 40)
    sums = builder.conv("samples", 8, 8, 3)
    rectified = builder.activate(sums, 0.0)
    assert_same_in_float(builder.model(builder.op("Mul", sums, rectified), rectified))


def test_a_tensor_added_to_itself_and_a_shortcut_convolution():
    builder = Builder(8, 40)
    main, shortcut = builder.conv("samples", 8, 16, 3), builder.conv("samples", 8, 16, 1)
    total = builder.activate(builder.op("Add", main, shortcut), 0.0)
    assert_same_in_float(builder.model(builder.op("Add", total, total)))


def test_operators_that_do_not_fit_are_left_as_they_are():
    builder = Builder(8, 40)
    grouped = builder.op("Conv", "samples", builder.random(8, 4, 3), group=2)
    dense = builder.conv(grouped, 8, 8, 3)
    by_channel = builder.op("PRelu", dense, builder.random(8, 1))
    by_step = builder.op("Mul", builder.conv(by_channel, 8, 38, 1), builder.random(38))
    pooled = builder.op("MaxPool", builder.conv(by_step, 38, 8, 1), kernel_shape=[3], strides=[2])
    fused = assert_same_in_float(builder.model(pooled))
    assert {"Conv", "PRelu", "Mul", "MaxPool"} <= {node.op_type for node in fused.graph.node}


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize("axis", [2, 3])
def test_one_dimensional_layers_written_as_two_dimensional(auto_pad, axis):
    builder = Builder(8, 41)
    image = builder.op("Unsqueeze", "samples", builder.constant([axis], np.int64))
    along_time = (lambda size: [1, size]) if axis == 2 else (lambda size: [size, 1])
    weights = builder.random(16, 8, *along_time(4))
    sums = builder.op("Conv", image, weights, auto_pad=auto_pad, strides=along_time(2))
    plain = builder.model(builder.op("GlobalAveragePool", builder.activate(sums, 0.0)))
    assert "Conv" not in {node.op_type for node in assert_same_in_float(plain).graph.node}


def test_large_linear_layers_are_blocks_too():
    builder = Builder(32, 64)
    product = builder.op("MatMul", "samples", builder.random(64, 64))
    plain = builder.model(builder.activate(builder.op("Add", product, builder.random(64)), 0.0))
    assert_same_in_float(plain)
    assert len(find_blocks(Graph(plain))) == 1


def test_rounding_with_feedback_beats_rounding_to_nearest_on_correlated_inputs():
    rng = np.random.default_rng(0)
    inputs = np.cumsum(rng.standard_normal((2000, 63)), 1)
    weights = rng.uniform(-WEIGHT_LIMIT, WEIGHT_LIMIT, (1, 32, 63))
    codes = round_with_feedback(weights, np.cov(inputs.T)[None])

    def error(rounded):
        return np.std((weights - rounded)[0] @ inputs.T)

    assert np.abs(codes).max() <= WEIGHT_LIMIT
    assert error(codes) < 0.5 * error(np.rint(weights))


def test_rounding_leaves_zero_weights_at_zero():
    rng = np.random.default_rng(0)
    weights = rng.uniform(-WEIGHT_LIMIT, WEIGHT_LIMIT, (1, 32, 20))
    weights[..., 1::2] = 0
    covariance = np.cov(np.cumsum(rng.standard_normal((500, 20)), 1).T)[None]
    assert not round_with_feedback(weights, covariance)[..., 1::2].any()


def transposes_in(fused):
    return sum(node.op_type == "Transpose" for node in fused.graph.node)


def test_elementwise_operators_between_blocks_need_no_transposes():
    builder = Builder(1, 40)
    x = builder.conv("samples", 1, 8, 3)
    clipped = builder.op("Clip", x, builder.constant(0), builder.constant(0.5))
    by_step = builder.op("Sigmoid", builder.conv(clipped, 8, 1, 1))
    by_channel = builder.op("ReduceMean", clipped, builder.constant([2], np.int64))
    gated = builder.op("Sub", builder.op("Mul", by_step, x), by_channel)
    joined = builder.op("Concat", gated, builder.op("HardSwish", x), axis=1)
    plain = builder.model(builder.mean(builder.conv(builder.norm(joined, 16), 16, 8, 3)))
    fused = assert_same_in_float(plain)
    assert transposes_in(fused) == 0
    assert "BatchNormalization" not in {node.op_type for node in fused.graph.node}


def test_what_depends_on_the_layout_keeps_its_own():
    builder = Builder(8, 8)
    x = builder.conv("samples", 8, 8, 3)
    along_time = builder.op("Concat", x, builder.op("Softmax", x), axis=2)
    assert_same_in_float(builder.model(along_time, builder.op("Div", x, builder.random(8))))


def test_a_pooling_of_a_shared_tensor_is_a_block_and_tokens_need_no_transposes():
    builder = Builder(1, 40)
    x = builder.conv("samples", 1, 8, 3)
    pooled = builder.op("AveragePool", x, kernel_shape=[5], strides=[5])
    tokens = builder.op("Softmax", builder.op("Transpose", pooled, perm=[0, 2, 1]))
    after = builder.conv(builder.op("Transpose", tokens, perm=[0, 2, 1]), 8, 4, 3)
    fused = assert_same_in_float(builder.model(builder.mean(after), builder.mean(x)))
    assert transposes_in(fused) == 0
    assert "AveragePool" not in {node.op_type for node in fused.graph.node}
