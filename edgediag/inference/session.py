"""Opening onnxruntime sessions the way an unattended device needs them."""

import onnxruntime

_FATAL_ONLY = 4


def open_session(model: bytes, *, threads: int = 1) -> onnxruntime.InferenceSession:
    """A quiet CPU session whose threads sleep between windows."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    # Failures reach the caller as exceptions, so the log would only repeat them.
    options.log_severity_level = _FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )
