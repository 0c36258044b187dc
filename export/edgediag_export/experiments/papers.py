"""The experiments of both papers, by the names that `reproduce` takes."""

from edgediag.errors import UsageError
from edgediag_export.experiments import lims_mformer_paper, lmafcnn_paper
from edgediag_export.experiments.experiment import Experiment

EXPERIMENTS = {
    each.name: each for each in (*lmafcnn_paper.EXPERIMENTS, *lims_mformer_paper.EXPERIMENTS)
}


def find_experiment(name: str) -> Experiment:
    """The experiment of this name, in any letter case."""
    if name.lower() not in EXPERIMENTS:
        raise UsageError(f"There is no experiment {name!r}. Choose {', '.join(EXPERIMENTS)}.")
    return EXPERIMENTS[name.lower()]
