"""One verdict from the network's answer and the envelope's evidence."""

from dataclasses import dataclass

from edgediag.diagnosis.evidence import Evidence
from edgediag.inference.card import UNKNOWN

_HEALTHY_NAMES = frozenset({"healthy", "normal", "ok", "good", "baseline"})


@dataclass(frozen=True, slots=True)
class Verdict:
    """A class, or `unknown` with a reason for scripts and a message for people."""

    label: str
    reason: str | None = None
    message: str | None = None


def is_healthy(label: str) -> bool:
    """Whether a class stands for a sound bearing, under any of the names that datasets use."""
    return label.casefold() in _HEALTHY_NAMES


def is_fault(label: str) -> bool:
    """Whether a label names damage."""
    return label != UNKNOWN and not is_healthy(label)


def conclude(network: Verdict, evidence: Evidence | None, *, own_model: bool = False) -> Verdict:
    """Join the two. `evidence` is None where the speed or the bearing is not known.

    `own_model` says that the network was trained on this very machine.
    """
    if evidence is None:
        return network
    said, shown = network.label, evidence.fault
    if shown is not None and said == shown and (evidence.strong or evidence.fair or own_model):
        return Verdict(shown, message="The envelope and the network agree.")
    if shown is not None and evidence.strong:
        if said == UNKNOWN:
            return Verdict(shown, message="The envelope shows it; the network gave no answer.")
        if own_model and is_fault(said):
            return Verdict(said, message=f"This machine's model and the envelope ({shown}) differ.")
        return Verdict(shown, message=f"The envelope shows it; the network disagrees ({said}).")
    if own_model and said != UNKNOWN:
        seen = f"hints at {shown}" if shown else "shows no fault"
        return Verdict(said, message=f"This machine's own model says so; the envelope {seen}.")
    if shown is not None:
        answers = {UNKNOWN: "gave no answer", shown: "says the same"}
        answer = answers.get(said, f"disagrees ({said})")
        message = f"The envelope only hints at {shown}, and the network {answer}. Measure again."
        return Verdict(UNKNOWN, "weak_evidence", message)
    if said == UNKNOWN:
        return network
    if not evidence.examined:
        message = f"The network says {said}, but the envelope could not be examined to confirm it."
        return Verdict(UNKNOWN, "unconfirmed", message)
    if is_fault(said):
        message = f"The network says {said}, but the envelope disagrees: it shows no such fault."
        return Verdict(UNKNOWN, "disagreement", message)
    if evidence.masked:
        message = f"The network says {said}, but other lines would hide a fault in the envelope."
        return Verdict(UNKNOWN, "masked", message)
    return Verdict(said, message="The envelope and the network agree.")
