"""The protocol and tables of LMAFCNN (Li et al., Electronics 14(14):2774, 2025)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from edgediag_export.experiments.experiment import Experiment, Size
from edgediag_export.experiments.runs import Level
from edgediag_export.experiments.study import Cell, Study
from edgediag_export.training.recipe import Recipe

RECIPE = Recipe(
    epochs=40,
    batch_size=32,
    learning_rate=1e-3,
    weight_decay=0,
    label_smoothing=0,
    loss="squared-error",
    schedule="constant",
    max_gradient_norm=None,
    best_by="accuracy",
    validation_share=0.1,
    test_share=0.1,
)
_PADERBORN = Study(archs=(), recipe=RECIPE, window=2560, sizes=(1800,), seeds=10)
_HIT = replace(_PADERBORN, window=1024, sizes=(2000,))
_LEVELS = (-10, -8, -4, 0, 4, 8, None)

_ARTIFICIAL = {
    "wdcnn": (65.85, 72.52, 80.09, 85.46, 88.48, 90.35, 91.63),
    "ma1dcnn": (71.87, 77.67, 85.33, 90.02, 93.17, 95.41, 97.63),
    "drsn-cw": (65.46, 69.91, 80.04, 86.57, 90.44, 92.96, 95.41),
    "resnet18": (69.78, 74.57, 82.54, 86.81, 91.07, 94.37, 97.89),
    "mobilenetv2": (67.46, 73.93, 82.04, 87.43, 90.83, 93.35, 96.20),
    "liconvformer": (73.85, 78.63, 85.76, 90.19, 92.61, 94.61, 97.15),
    "mixcnn2": (77.35, 82.06, 88.44, 93.59, 96.65, 98.35, 99.35),
    "lmafcnn": (78.91, 83.65, 90.72, 94.93, 97.74, 98.83, 99.50),
}
_NATURAL = {
    "wdcnn": (91.39, 94.89, 98.39, 99.50, 99.87, 99.98, 99.98),
    "ma1dcnn": (96.37, 97.70, 99.41, 99.89, 100, 100, 100),
    "drsn-cw": (92.81, 95.76, 98.39, 99.54, 99.93, 100, 100),
    "resnet18": (91.13, 93.78, 97.85, 99.57, 99.96, 100, 100),
    "mobilenetv2": (91.46, 94.65, 98.04, 99.63, 99.96, 100, 100),
    "liconvformer": (94.98, 97.19, 99.17, 99.91, 100, 100, 100),
    "mixcnn2": (97.00, 98.61, 99.91, 100, 100, 100, 100),
    "lmafcnn": (97.37, 98.93, 99.91, 100, 100, 100, 100),
}
_SIZES = {
    "wdcnn": Size(47_900, 0.39),
    "ma1dcnn": Size(324_000, 74.8),
    "drsn-cw": Size(6_640_000, 709),
    "resnet18": Size(3_850_000, 176),
    "mobilenetv2": Size(2_190_000, 96.9),
    "liconvformer": Size(323_000, 14.4),
    "mixcnn2": Size(81_700, 20.4),
    "lmafcnn": Size(55_200, 14.8),
}
_INTER_SHAFT = {
    "wdcnn": (57.98, 61.55, 66.28, 71.18, 75.93, 85.05),
    "ma1dcnn": (55.10, 59.08, 62.98, 68.58, 71.93, 83.17),
    "drsn-cw": (53.15, 54.48, 56.03, 57.98, 58.67, 87.90),
    "resnet18": (57.22, 58.95, 60.53, 61.93, 65.03, 86.58),
    "mobilenetv2": (57.67, 60.73, 63.05, 64.48, 66.68, 88.80),
    "liconvformer": (57.70, 60.83, 64.25, 68.45, 72.00, 94.13),
    "mixcnn2": (62.05, 65.67, 70.48, 77.62, 83.22, 94.42),
    "lmafcnn": (64.33, 70.82, 76.48, 81.58, 84.80, 93.12),
}
ABLATIONS = {
    "lmafcnn": (83.65, 90.72, 94.93, 97.74, 98.83),
    "lmafcnn:relu": (83.35, 89.89, 94.81, 97.41, 98.70),
    "lmafcnn:no-eca": (83.13, 90.06, 94.65, 97.56, 98.57),
    "lmafcnn:small-kernel": (78.00, 85.70, 90.43, 94.17, 96.28),
    "lmafcnn:dilation-2": (83.30, 89.50, 94.85, 97.35, 98.26),
    "lmafcnn:three-layers": (82.74, 89.37, 94.46, 97.06, 98.37),
}


def _by_noise(
    number: str,
    title: str,
    dataset: str,
    study: Study,
    levels: tuple[Level, ...],
    rows: Mapping[str, Sequence[float]],
) -> Experiment:
    return Experiment(
        name=f"lmafcnn-table-{number}",
        title=title,
        dataset=dataset,
        study=replace(study, archs=tuple(rows), levels=levels),
        accuracies={
            Cell(arch, "paper", study.sizes[0], level): accuracy
            for arch, row in rows.items()
            for level, accuracy in zip(levels, row, strict=True)
        },
    )


EXPERIMENTS = (
    _by_noise(
        "5-artificial",
        "Networks against noise, on artificial damage",
        "paderborn-artificial",
        _PADERBORN,
        _LEVELS,
        _ARTIFICIAL,
    ),
    _by_noise(
        "5-natural",
        "Networks against noise, on natural damage",
        "paderborn-natural",
        _PADERBORN,
        _LEVELS,
        _NATURAL,
    ),
    Experiment(
        name="lmafcnn-table-6",
        title="Parameters and operations of eight networks",
        dataset=None,
        study=replace(_HIT, archs=tuple(_SIZES)),
        sizes=_SIZES,
        counted_classes=10,
    ),
    replace(
        _by_noise(
            "7",
            "Networks against noise, on an inter-shaft bearing",
            "hit",
            _HIT,
            _LEVELS[1:],
            _INTER_SHAFT,
        ),
        remark="The table's MIXCNN is taken to be MIXCNN2, which the text names.",
    ),
    _by_noise(
        "8", "LMAFCNN's ablations", "paderborn-artificial", _PADERBORN, _LEVELS[1:-1], ABLATIONS
    ),
)
