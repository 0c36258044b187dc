"""Opening onnxruntime sessions the way an unattended device needs them."""

import re
from functools import partial
from timeit import timeit

import onnxruntime

from edgediag.arrays import Float32Array
from edgediag.inference.kernels import LIBRARY

_FATAL_ONLY = 4
_TIMED_TURNS = 6
# Bytes that only look like a block's name make the count too high, which does no harm.
# A pattern that starts with a literal is sought nine times as fast as one with alternatives.
_BLOCK_NUMBERS = re.compile(rb"Block(\d\d?)"), re.compile(rb"Codes(\d\d?)")


def open_session(
    model: bytes, *, threads: int = 1, kernel_path: str | None = None
) -> onnxruntime.InferenceSession:
    """A quiet CPU session whose threads sleep between windows.

    Without a `kernel_path`, fused blocks run as their standard operators.
    """
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    # Failures reach the caller as exceptions, so the log would only repeat them.
    options.log_severity_level = _FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if kernel_path:
        options.add_session_config_entry("edgediag.path", kernel_path)
        copies = 1 + max(
            (int(n) for kind in _BLOCK_NUMBERS for n in kind.findall(model)), default=0
        )
        options.add_session_config_entry("edgediag.copies", str(copies))
        options.register_custom_ops_library(str(LIBRARY))
    return onnxruntime.InferenceSession(
        model,
        options,
        providers=["CPUExecutionProvider"],
        enable_fallback=False,
        # On a CPU the fused operator takes three times as long as the two that it replaces.
        disabled_optimizers=["SkipLayerNormFusion"],
    )


def is_faster(
    session: onnxruntime.InferenceSession,
    rival: onnxruntime.InferenceSession,
    feed: dict[str, Float32Array],
) -> bool:
    """By the best of a few turns each, which a busy moment of the machine does not spoil."""
    runs = [partial(each.run, None, feed) for each in (session, rival)]
    turns = [[timeit(run, number=1) for run in runs] for _ in range(_TIMED_TURNS)]
    own_s, rival_s = map(min, zip(*turns, strict=True))
    return bool(own_s < rival_s)
