from types import SimpleNamespace

import numpy as np
import pytest

from edgediag_export.onnx.agreement import LIMITS, Agreement, Gate


@pytest.mark.parametrize(("lead", "passes"), [(0.0005, True), (0.01, False)])
def test_one_changed_answer_fails_the_gate_unless_it_was_a_tie(lead, passes):
    def answering(first):
        return lambda _: np.array([first, *[(1, 0)] * 19], np.float32)

    original = answering((0.5 + lead, 0.5 - lead))
    candidate = SimpleNamespace(
        check_windows=np.random.default_rng(0).standard_normal((20, 1, 64), np.float32),
        check_labels=np.zeros(20, np.int64),
        original=original,
        clean_answers=original(None),
    )
    clean, _ = Gate(candidate).check([answering((0.5 - lead, 0.5 + lead))])
    assert clean.passes == passes


@pytest.mark.parametrize(("windows", "least"), [(24, 0.8827), (600, 0.9950)])
def test_few_windows_show_little(windows, least):
    perfect = Agreement(LIMITS[0], windows, 1.0, 0.0, 1.0, 1.0)
    assert perfect.least_true_agreement == pytest.approx(least, abs=1e-4)
    assert perfect.windows_needed == 200
