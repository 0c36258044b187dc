import pytest

from edgediag.inference.kernels import VARIABLE
from support.kernels import require_library


@pytest.fixture(autouse=True)
def built_kernels_and_no_choice(monkeypatch):
    require_library()
    monkeypatch.delenv(VARIABLE, raising=False)
