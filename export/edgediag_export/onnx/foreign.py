"""Fitting someone else's ONNX classifier to our input and output."""

import math
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper, version_converter

from edgediag.arrays import Float32Array
from edgediag.errors import ModelError, UsageError
from edgediag.inference.card import MAX_CHANNELS, MAX_WINDOW, METADATA_KEY, MIN_WINDOW
from edgediag.inference.session import open_session
from edgediag_export.models.standardise import EPSILON, Scaling
from edgediag_export.onnx.candidate import Predictor
from edgediag_export.onnx.tracing import INPUT_NAME, OPSET, OUTPUT_NAME, simplify

_ROUNDING = 1e-3
_FEWEST_ROWS = 16

_Step = tuple[str, list[str], dict[str, Any]]
"""An operator, its inputs and its attributes. Two names stand for tensors of its chain."""
_LAST, _FIRST = "the last result", "the first input"


def _step(kind: str, *inputs: str, **attributes: Any) -> _Step:
    return kind, list(inputs or [_LAST]), attributes


def _over_largest(size: list[_Step]) -> list[_Step]:
    largest = [_step("ReduceMax", _LAST, "time"), _step("Max", _LAST, "epsilon")]
    return [*size, *largest, _step("Div", _FIRST, _LAST)]


_TO_UNIT = [
    [_step("ReduceMin", _LAST, "time"), _step("Sub", _FIRST, _LAST)],
    _over_largest([]),
]
_SCALINGS: dict[Scaling, list[list[_Step]]] = {
    Scaling.NONE: [],
    Scaling.STANDARDISE: [
        [_step("InstanceNormalization", _LAST, "ones", "zeros", epsilon=EPSILON)]
    ],
    Scaling.UNIT: _TO_UNIT,
    Scaling.SYMMETRIC: [*_TO_UNIT, [_step("Add", _LAST, _LAST), _step("Sub", _LAST, "one")]],
    Scaling.PEAK: [_over_largest([_step("Abs")])],
}


class _Output(Enum):
    """What a model's scores are, and the steps from them to a probability for each class."""

    PROBABILITIES = ()
    LOGITS = (_step("Softmax"),)
    SECOND_PROBABILITY = (_step("Sub", "one", _LAST), _step("Concat", _LAST, _FIRST, axis=1))
    SECOND_LOGIT = (_step("Concat", "no_logit", _LAST, axis=1), _step("Softmax"))

    @classmethod
    def of(cls, scores: Float32Array) -> "_Output":
        within = scores.min() >= 0 and scores.max() <= 1 + _ROUNDING
        if scores.shape[1] == 1:
            return cls.SECOND_PROBABILITY if within else cls.SECOND_LOGIT
        whole = np.allclose(scores.sum(1), 1, atol=_ROUNDING)
        return cls.PROBABILITIES if within and whole else cls.LOGITS

    def probabilities(self, scores: Float32Array) -> Float32Array:
        if self is _Output.SECOND_PROBABILITY:
            return np.hstack([1 - scores, scores])
        if self is _Output.SECOND_LOGIT:
            scores = np.hstack([np.zeros_like(scores), scores])
        return scores if self is _Output.PROBABILITIES else torch.tensor(scores).softmax(-1).numpy()


@dataclass(frozen=True)
class Foreign:
    """A classifier with one float input: channels before or after time, or a folded window."""

    path: Path
    model: onnx.ModelProto
    session: onnxruntime.InferenceSession
    input_shape: tuple[int, ...]
    window: int
    output: str
    """The name of the one that holds the scores."""
    outputs: int
    scaling: Scaling = Scaling.NONE

    @property
    def classes(self) -> int:
        """A single output is for the second of two classes."""
        return max(self.outputs, 2)

    @property
    def channels(self) -> int:
        return math.prod(self.input_shape) // self.window

    @property
    def picture(self) -> str:
        """Such as `32 by 32`, if the window is folded."""
        sizes = pairwise(size for size in self.input_shape if size > 1)
        return next((f"{a} by {b}" for a, b in sizes if a * b == self.window), "")

    @property
    def _channels_last(self) -> bool:
        return self.channels > 1 and next(n for n in self.input_shape if n > 1) != self.channels

    def _scores(self, windows: Float32Array) -> Float32Array:
        windows = self.scaling.apply(torch.tensor(windows)).numpy()
        if self._channels_last:
            windows = windows.transpose(0, 2, 1)
        name = self.session.get_inputs()[0].name
        results = [
            self.session.run([self.output], {name: w.reshape(self.input_shape)})[0] for w in windows
        ]
        return np.array(results, np.float32).reshape(len(windows), -1)

    def original(self, examples: Float32Array) -> Predictor:
        """The untouched model. Its scores for `examples` show whether they are probabilities."""
        output = _Output.of(self._scores(examples))
        return lambda windows: output.probabilities(self._scores(windows))

    def plain(self, examples: Float32Array) -> onnx.ModelProto:
        """Our plain graph, which answers as `original` does."""
        try:
            return simplify(self._wrapped(_Output.of(self._scores(examples))))
        except Exception as error:  # onnx and onnxsim raise whatever their C++ threw.
            raise ModelError(
                f"{self.path} cannot be converted ({_first_line(error)}). "
                f"Export it again with opset {OPSET}."
            ) from error

    def _wrapped(self, output: _Output) -> onnx.ModelProto:
        model = self.model
        if min(each.version for each in model.opset_import if not each.domain) < OPSET:
            model = version_converter.convert_version(model, OPSET)
        model = onnx.compose.add_prefix(model, "original/")
        graph = model.graph
        constants: dict[str, NDArray[Any]] = {
            "ones": np.ones(self.channels, np.float32),
            "zeros": np.zeros(self.channels, np.float32),
            "input_shape": np.array(self.input_shape, np.int64),
            "output_shape": np.array([1, self.outputs], np.int64),
            "time": np.array([2], np.int64),
            "epsilon": np.array(EPSILON, np.float32),
            "one": np.array(1, np.float32),
            "no_logit": np.zeros((1, 1), np.float32),
        }
        graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
        transposed = [_step("Transpose", perm=[0, 2, 1])] if self._channels_last else []
        before = [*_SCALINGS[self.scaling], [*transposed, _step("Reshape", _LAST, "input_shape")]]
        after = [[_step("Reshape", _LAST, "output_shape")], list(output.value)]
        entry = f"original/{self.session.get_inputs()[0].name}"
        nodes = [
            *_chains(INPUT_NAME, before, entry),
            *graph.node,
            *_chains(f"original/{self.output}", after, OUTPUT_NAME),
        ]
        shape = [1, self.channels, self.window]
        wrapped = helper.make_graph(
            nodes,
            graph.name,
            [helper.make_tensor_value_info(INPUT_NAME, TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(OUTPUT_NAME, TensorProto.FLOAT, [1, self.classes])],
            graph.initializer,
        )
        return helper.make_model(
            wrapped,
            opset_imports=model.opset_import,
            functions=model.functions,
            ir_version=max(model.ir_version, 8),
        )


def _chains(source: str, chains: list[list[_Step]], target: str) -> list[NodeProto]:
    nodes: list[NodeProto] = []
    for steps in chains:
        names = {_FIRST: source}
        for kind, inputs, attributes in steps:
            names[_LAST], source = source, f"{target}/{len(nodes)}"
            given = [names.get(each, each) for each in inputs]
            nodes.append(helper.make_node(kind, given, [source], **attributes))
    nodes[-1].output[0] = target
    return nodes


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]


def _input_shape(
    path: Path, session: onnxruntime.InferenceSession, window: int | None
) -> tuple[int, ...]:
    inputs = session.get_inputs()
    if len(inputs) != 1 or inputs[0].type != "tensor(float)" or len(inputs[0].shape) < 2:
        raise ModelError(f"{path} must have one float input: a batch of windows of samples.")
    declared = inputs[0].shape
    if window is None and not all(isinstance(size, int) for size in declared[1:]):
        raise UsageError(
            f"{path} takes windows of any length. Give the one that it learned.", setting="window"
        )
    return (1, *(size if isinstance(size, int) else window or 0 for size in declared[1:]))


def _window_of(path: Path, shape: tuple[int, ...], told: int | None, channels: int | None) -> int:
    """The longest axis, or two neighbours that hold one window folded row by row."""
    sizes = [size for size in shape if size != 1]
    longest = max(shape)
    folded = {a * b: (a, b) for a, b in pairwise(sizes) if len(sizes) <= 3}
    is_signal = len(sizes) <= 2 and math.prod(sizes) <= MAX_CHANNELS * longest
    # Nobody has so many axes unless they name them.
    others = math.prod(sizes) // max(longest, 1)
    is_picture = len(sizes) == 3 or (others >= _FEWEST_ROWS and others != channels)
    if told in folded:
        window = told
    elif is_picture and folded:
        window, (rows, columns) = max(folded.items())
        if rows != columns or told:
            raise UsageError(
                f"{path} takes a picture of {rows} by {columns}. If that is a window folded row by "
                f"row, give a window of {window}; if it is several channels, name them. A "
                "spectrogram must be made inside the model.",
                setting=("window", "channel"),
            )
    else:
        window = longest if is_signal else 0
    if not MIN_WINDOW <= window <= MAX_WINDOW or math.prod(sizes) > MAX_CHANNELS * window:
        raise ModelError(
            f"{path} takes input of shape {list(shape)}, which is not a window of {MIN_WINDOW} to "
            f"{MAX_WINDOW} samples in up to {MAX_CHANNELS} channels."
        )
    if told not in (None, window):
        raise UsageError(f"{path} takes windows of {window}, not of {told}.", setting="window")
    return window


def _scores_among(path: Path, results: dict[str, Any], classes: int | None) -> str:
    """The output that has a float for each class. Of several, the first that is probabilities."""
    sizes = {
        name: each.size
        for name, each in results.items()
        if isinstance(each, np.ndarray) and each.dtype == np.float32
        if each.size and each.size in (1, *each.shape)
    }
    if not sizes:
        raise ModelError(
            f"No output of {path} ({', '.join(results)}) is a float score for each class, or one "
            "for the second of two. With scikit-learn's converter, turn the option zipmap off."
        )
    fitting = [name for name, size in sizes.items() if size == classes] or [
        name for name, size in sizes.items() if (size, classes) == (1, 2)
    ]
    return max(fitting or sizes, key=lambda name: abs(results[name].sum() - 1) < _ROUNDING)


def adopt(
    path: Path, *, window: int | None, channels: int | None = None, classes: int | None = None
) -> Foreign:
    """Open the file and find out how it is fed."""
    if not path.is_file():
        raise ModelError(f"There is no model file {path}.")
    try:
        model = onnx.load(path)
        session = open_session(model.SerializeToString())
    except Exception as error:  # Neither protobuf's errors nor onnxruntime's have a narrower base.
        raise ModelError(f"{path} is not a readable ONNX model ({_first_line(error)}).") from error
    if any(each.key == METADATA_KEY for each in model.metadata_props):
        raise UsageError(f"{path} is already exported. To export again, give its checkpoint.")
    shape = _input_shape(path, session, window)
    window = _window_of(path, shape, window, channels)
    try:
        feed = {session.get_inputs()[0].name: np.ones(shape, np.float32)}
        results = session.run(None, feed)
    except Exception as error:
        raise ModelError(
            f"{path} does not run on one window of shape {shape} ({_first_line(error)}). "
            "Export it with a batch size of 1."
        ) from error
    named = {each.name: value for each, value in zip(session.get_outputs(), results, strict=True)}
    output = _scores_among(path, named, classes)
    return Foreign(path, model, session, shape, window, output, named[output].size)
