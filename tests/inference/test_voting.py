import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgediag.inference.classes import Classes
from edgediag.inference.voting import Smoother, Verdict

VOTES = {
    "h": Verdict("healthy"),
    "n": Verdict("Normal"),
    "i": Verdict("inner_race"),
    "o": Verdict("outer_race"),
    "?": Verdict("unknown", "clipped"),
}


def smooth(windows):
    """The live verdicts and the overall one, at ten windows a second."""
    smoother = Smoother(0.1, Classes.of(["healthy", "Normal"]))
    live = [smoother.add(VOTES[each], number / 10).label for number, each in enumerate(windows)]
    return live, smoother.overall()


CASES = {
    "stray windows": ("hhhhhhhhhi" * 10, "healthy", None),
    "a single window": ("i", "inner_race", None),
    "some unusable": ("ii?" * 10, "inner_race", None),
    "half unusable": ("h?" * 10, "unknown", "clipped"),
    "two faults": ("io" * 20, "unknown", "no_majority"),
    "two faults in turn": ("i" * 20 + "o" * 20, "unknown", "no_majority"),
    "frequent fault": ("hhi" * 20, "unknown", "no_majority"),
    "late fault": ("h" * 500 + "o" * 10, "outer_race", None),
    "late fault, other names": ("n" * 500 + "o" * 10, "outer_race", None),
    "late fault, then clipping": ("h" * 500 + "o" * 10 + "?" * 20, "outer_race", None),
    "fault halfway": ("h" * 50 + "o" * 50, "outer_race", None),
    "passing fault": ("h" * 200 + "o" * 10 + "h" * 200, "unknown", "intermittent"),
    "late fault of no one class": ("h" * 500 + "io" * 10, "unknown", "intermittent"),
}


@pytest.mark.parametrize(("windows", "label", "reason"), CASES.values(), ids=CASES)
def test_overall_verdict(windows, label, reason):
    verdict = smooth(windows)[1]
    assert (verdict.label, verdict.reason) == (label, reason)


def test_the_live_verdict_ignores_a_stray_window_and_follows_a_change():
    live = smooth("h" * 20 + "i" + "h" * 19 + "o" * 10 + "?" * 10)[0]
    assert live[:2] == ["unknown"] * 2
    assert set(live[2:40]) == {"healthy"}
    assert (live[45], live[55]) == ("outer_race", "unknown")


@given(st.text("hhhio?"), st.text("io", min_size=10), st.integers(0, 300))
def test_a_second_of_fault_is_never_summarised_as_healthy(before, fault, after):
    assert smooth(before + fault + "h" * after)[1].label != "healthy"
