"""Our declarations of onnxruntime's C interface, against its real header."""

import os
import re
from pathlib import Path

from edgediag.inference.kernels import build
from support.kernels import WARNINGS, output_of
from support.requirements import require, require_program

OURS = build.FOLDER / "ort_abi.h"
CONSTANTS = {
    "ABI_FLOAT": "ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT",
    "ABI_UINT8": "ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8",
    "ABI_INT8": "ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8",
    "ABI_ANY_TYPE": "ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED",
    "ABI_REQUIRED": "INPUT_OUTPUT_REQUIRED",
    "ABI_OPTIONAL": "INPUT_OUTPUT_OPTIONAL",
    "ABI_DEFAULT_MEMORY": "OrtMemTypeDefault",
    "ABI_INVALID_ARGUMENT": "ORT_INVALID_ARGUMENT",
}
STRUCTURES = {
    "AbiApi": ("OrtApi", r"typedef struct \{([^}]*)\} AbiApi;"),
    "AbiApiBase": ("OrtApiBase", r"typedef struct \{([^}]*)\} AbiApiBase;"),
    "AbiOperator": ("OrtCustomOp", r"struct AbiOperator \{([^}]*)\};"),
}


def claims(source):
    assert set(re.findall(r"(ABI_\w+) =", source)) == {"ABI_VERSION", *CONSTANTS}
    yield from (f"(int){ours} == (int){theirs}" for ours, theirs in CONSTANTS.items())
    yield "ABI_VERSION <= ORT_API_VERSION"
    yield "sizeof(AbiOperator) >= sizeof(OrtCustomOp)"
    for ours, (theirs, pattern) in STRUCTURES.items():
        for line in re.search(pattern, source)[1].split(";")[:-1]:
            if "SKIP" not in line:
                member = re.search(r"(\w+)(\)\(|$)", line)[1]
                yield f"offsetof({ours}, {member}) == offsetof({theirs}, {member})"


def test_every_offset_and_constant_is_the_real_one():
    header = Path(os.environ.get("EDGEDIAG_ORT_HEADER", ""))
    require(header.is_file(), "onnxruntime_c_api.h: set EDGEDIAG_ORT_HEADER")
    checked = list(claims(OURS.read_text()))
    assert "offsetof(AbiApi, CreateStatus) == offsetof(OrtApi, CreateStatus)" in checked
    program = "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in checked)
    compiler = [require_program("cc", "gcc"), *WARNINGS, "-fsyntax-only", "-xc"]
    output_of(*compiler, "-include", header, "-include", OURS, "-", input=program)
