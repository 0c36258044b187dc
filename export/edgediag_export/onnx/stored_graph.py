"""A user's network as a checkpoint holds it: ONNX operators without their weights, and no code."""

from collections.abc import Mapping

import onnx
from onnx import TensorProto, numpy_helper
from torch import Tensor, nn

from edgediag_export.models.standardise import Deployed, Scale
from edgediag_export.onnx.tracing import drop_notes, exported, parts_of, simplify

# What `Deployed` puts before the names in a network's state dict.
_PREFIX = "network."


def stored_graph(network: nn.Module, channels: int, window: int, scale: Scale) -> bytes:
    """The graph with nothing folded into its weights, so that one trace serves every epoch."""
    model = exported(Deployed(network, scale), channels, window, optimise=False)
    weights = network.state_dict()
    for each in model.graph.initializer:
        if each.name.removeprefix(_PREFIX) in weights:
            each.CopyFrom(TensorProto(name=each.name))
    drop_notes(model)
    return bytes(model.SerializeToString())


def with_weights(graph: bytes, weights: Mapping[str, Tensor]) -> onnx.ModelProto:
    """The model from raw windows to probabilities. Raises if the two do not belong together."""
    model = onnx.load_model_from_string(graph)
    if any(isinstance(each, TensorProto) and each.external_data for each in parts_of(model)):
        raise ValueError("its graph refers to other files")
    for each in model.graph.initializer:
        if each.data_type == TensorProto.UNDEFINED:
            value = weights[each.name.removeprefix(_PREFIX)].cpu().numpy()
            each.CopyFrom(numpy_helper.from_array(value, each.name))
    return model


def plain_graph(model: onnx.ModelProto) -> onnx.ModelProto:
    """What `trace` would have made of the network itself."""
    import onnxscript.optimizer  # It takes a second, which opening a checkpoint is spared.

    return simplify(onnxscript.optimizer.optimize(model))
