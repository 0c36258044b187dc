"""The operator inside real onnxruntime sessions."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from onnx import helper, numpy_helper

from edgediag.host.sample import SAMPLE_MODEL
from edgediag.inference.kernels import usable_paths
from edgediag.inference.session import open_session
from edgediag_export.onnx.block_call import INPUTS
from support.graphs import Builder, block_graphs, chain_graphs, inputs_for, lowered


def run(model, window, path):
    session = open_session(model.SerializeToString(), kernel_path=path)
    return session.run(None, {"samples": window[None]})


def pairs_of_results(fused, window):
    """What each path gives, beside what the functions' bodies give."""
    expected = run(fused, window, None)
    del fused.functions[:]  # Now only our kernels can run it.
    for path in usable_paths():
        yield from zip(run(fused, window, path), expected, strict=True)


@settings(max_examples=80)
@given(block_graphs())
def test_float_kernels_equal_the_bodies(plain):
    for actual, expected in pairs_of_results(lowered(plain), inputs_for(plain)[0]):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)


@settings(max_examples=80)
@given(block_graphs())
def test_int8_kernels_equal_the_bodies(plain):
    windows = inputs_for(plain)
    for actual, expected in pairs_of_results(lowered(plain, windows), windows[0]):
        # A body's integer convolution rounds its sums to 8 bits, which the kernels need not do.
        size = 1 + np.abs(expected).max()
        np.testing.assert_allclose(actual, expected, atol=0.04 * size, strict=True)
        assert np.abs(actual - expected).mean() < 0.01 * size


@settings(max_examples=40)
@given(chain_graphs())
def test_chains_of_blocks_give_the_plain_graphs_answer(plain):
    windows = inputs_for(plain)
    (wanted,) = run(plain, windows[0], None)
    for calibration, share in ((None, 1e-4), (windows, 0.08)):
        for pair in pairs_of_results(lowered(plain, calibration), windows[0]):
            np.testing.assert_allclose(pair, [wanted] * 2, atol=share * (1 + np.abs(wanted).max()))


def test_codes_pass_between_blocks_unless_a_residual_needs_floats():
    builder = Builder(1, 64)
    first = builder.activate(builder.conv("samples", 1, 16, 16), 0.0)
    second = builder.activate(builder.conv(first, 16, 16, 3), 0.0)
    third = builder.op("Add", builder.conv(second, 16, 16, 3), second)
    plain = builder.model(builder.conv(third, 16, 8, 1))
    fused = lowered(plain, inputs_for(plain))
    calls = [node.op_type for node in fused.graph.node if node.domain]
    assert calls == ["Codes0", "Block1", "Codes2", "Block3"]


@pytest.mark.parametrize("gain", [1, 3.7, 1e6])
def test_pointwise_int8_kernels_saturate_as_the_body_does(gain):
    builder = Builder(33, 70)
    plain = builder.model(builder.activate(builder.conv("samples", 33, 17, 1), 0.25))
    windows = inputs_for(plain)
    for actual, expected in pairs_of_results(lowered(plain, windows), gain * windows[0]):
        # To one unit of an integer sum.
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=2e-4, strict=True)


@pytest.fixture
def separable():
    """An int8 block of 3 channels in and 5 out, as a model, its node and a window."""
    builder = Builder(3, 40)
    dense = builder.activate(builder.conv("samples", 3, 5, 3), 0.25)
    plain = builder.model(builder.conv(dense, 5, 5, 9, depthwise=True))
    windows = inputs_for(plain)
    model = lowered(plain, windows)
    (node,) = (node for node in model.graph.node if node.op_type == "Block0")
    return model, node, windows[0]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("dense_geometry", [0, 1, 1, 1], "stride, dilation or padding"),
        ("dense_geometry", [1, 2**62, 1, 1], "stride, dilation or padding"),
        ("dense_geometry", [1, 1, -1, 1], "stride, dilation or padding"),
        ("dense_geometry", [1, 1, 1], "a geometry is not"),
        ("dense_geometry", [1] * 50, "buffer is not large enough"),
        ("depthwise_geometry", [1, 4096, 0, 0], "too short or too long"),
        ("depthwise_geometry", [1, 1, 2**24, 2**24], "too short or too long"),
        ("dense_input_step", 0.0, "input step or zero point"),
        ("dense_input_zero", 256, "input step or zero point"),
        ("slope", float("nan"), "not finite"),
        ("concatenates", 2, "can concatenate"),
        ("pool", 0, "pooling is out of range"),
        ("pool", 41, "too short or too long"),
        ("pool", "two", "(?i)attribute"),
        ("pool", None, "(?i)attribute"),
    ],
)
def test_a_malformed_attribute_is_refused(separable, name, value, message):
    model, node, window = separable
    node.attribute.remove(next(each for each in node.attribute if each.name == name))
    if value is not None:
        node.attribute.append(helper.make_attribute(name, value))
    with pytest.raises(Exception, match=message):
        run(model, window, usable_paths()[0])


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("dense_weights", np.full((5, 3, 3), 64, np.int8), "outside -63 to 63"),
        ("dense_weights", np.ones((5, 4, 3), np.int8), "the block's channels"),
        ("dense_weights", np.ones((5, 9), np.int8), "weights are not"),
        ("dense_weights", np.ones((5, 3, 3, 1, 1), np.int8), "over four axes"),
        ("dense_weights", np.ones((5, 3, 3), np.float64), "neither float nor int8"),
        ("dense_weights", np.ones((5, 0, 3), np.int8), "is empty|weights are not"),
        ("dense_bias", np.ones(4, np.float32), "a bias"),
        ("dense_steps", np.ones(6, np.float32), "one step for each output"),
        ("depthwise_weights", np.ones((5, 2, 9), np.int8), "depthwise weights"),
        ("shift", np.ones(4, np.float32), "a scale or shift"),
        ("residual", np.ones((1, 1, 39, 5), np.float32), "the residual"),
        ("gate", np.ones(4, np.float32), "the gate"),
        ("gate_kernel", np.ones(4, np.float32), "odd number of taps"),
    ],
)
def test_a_malformed_tensor_is_refused(separable, name, values, message):
    model, node, window = separable
    model.graph.initializer.append(numpy_helper.from_array(values, "malformed"))
    node.input.extend([""] * (len(INPUTS) - len(node.input)))
    node.input[INPUTS.index(name)] = "malformed"
    with pytest.raises(Exception, match=f"edgediag: .*({message})"):
        run(model, window, usable_paths()[0])


def test_weights_that_are_not_constant_are_refused(separable):
    model, node, window = separable
    node.input[INPUTS.index("dense_weights")] = "samples"
    with pytest.raises(Exception, match="must be constants"):
        run(model, window, usable_paths()[0])


def test_a_path_that_the_processor_lacks_is_refused():
    with pytest.raises(Exception, match="cannot run that"):
        open_session(SAMPLE_MODEL.read_bytes(), kernel_path="altivec")


@pytest.mark.parametrize("is_shared", [True, False], ids=["one session", "a session each"])
def test_threads_get_the_answers_that_one_would(is_shared):
    model, paths = SAMPLE_MODEL.read_bytes(), usable_paths()[:-1] or usable_paths()
    sessions = {path: open_session(model, kernel_path=path) for path in paths}
    shape = sessions[paths[0]].get_inputs()[0].shape
    windows = np.random.default_rng(0).standard_normal((8, 60, *shape), np.float32)

    def answers(job, is_shared):
        path = paths[job % len(paths)]
        session = sessions[path] if is_shared else open_session(model, kernel_path=path)
        return [session.run(None, {"samples": window})[0] for window in windows[job]]

    jobs = range(len(windows))
    with ThreadPoolExecutor(len(jobs)) as pool:
        together = list(pool.map(answers, jobs, [is_shared] * len(jobs)))
    np.testing.assert_array_equal(together, [answers(job, True) for job in jobs])
