import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from edgediag_export.training.metrics import Metrics, confusion_matrix


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_metrics_agree_with_scikit_learn(pairs):
    true, predicted = np.array(pairs).T
    present = sorted(set(true))
    metrics = Metrics(tuple("abcd"), confusion_matrix(true, predicted, 4))
    assert (metrics.confusion == reference.confusion_matrix(true, predicted, labels=range(4))).all()
    assert metrics.accuracy == pytest.approx(reference.accuracy_score(true, predicted))
    _, recall, f1, _ = reference.precision_recall_fscore_support(true, predicted, labels=present)
    assert metrics.macro_f1 == pytest.approx(f1.mean())
    assert [each for each in metrics.recall.values() if each is not None] == pytest.approx(recall)
