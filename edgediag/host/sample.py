"""The model of the demo, on which `bench` and `doctor` also try the kernels.

It is `edgediag train simulated` and `edgediag export`, with no options. It knows no real machine.
"""

from pathlib import Path

SAMPLE_MODEL = Path(__file__).with_name("sample.onnx")
