"""The protocol, tables and figures of LiMS-MFormer (Machines 14(1):32, 2025)."""

from dataclasses import replace

from edgediag_export.experiments.experiment import Experiment, Size
from edgediag_export.experiments.study import Cell, Study
from edgediag_export.training.recipe import Recipe

RECIPE = Recipe(
    epochs=100,
    batch_size=32,
    learning_rate=3e-4,
    weight_decay=0,
    label_smoothing=0,
    schedule="plateau",
    max_gradient_norm=None,
    best_by="accuracy",
    validation_share=0.2,
    test_share=0.2,
)
AS_PUBLISHED = "lims-mformer:equal-tokens"
_SAMPLE_SIZES = (100, 200, 300)

_COMPARED = {
    AS_PUBLISHED: (96.68, Size(74_000, 13.55)),
    "liconvformer": (92.28, Size(323_000, 14.47)),
    "convformer-nse": (84.89, Size(245_000, 7.149)),
    "clformer": (69.92, Size(5_000, 0.145)),
    "mcswin-t": (92.09, Size(1_937_000, 228.28)),
    "mobilenet": (87.79, Size(3_186_000, 333.62)),
    "mobilenetv2": (80.40, Size(2_196_000, 97.96)),
    "resnet18": (88.67, Size(3_855_000, 176.02)),
}
ABLATIONS = {
    "lims-mformer:inception": (88.12, Size(67_000, 69.75)),
    "lims-mformer:dmfem": (90.62, Size(35_000, 12.56)),
    "lims-mformer:fusion": (91.87, Size(39_000, 13.23)),
    "lims-mformer:transformer": (92.34, Size(99_000, 14.022)),
    AS_PUBLISHED: (93.13, Size(74_000, 13.55)),
}
_SMALL_SAMPLE = Study(archs=tuple(_COMPARED), recipe=RECIPE, window=1024, sizes=(100,), seeds=5)
_AT_100 = {Cell(arch, "paper", 100, None): row[0] for arch, row in _COMPARED.items()}


def _by_sample_size(*scores: float) -> dict[Cell, float]:
    pairs = zip(_SAMPLE_SIZES, scores, strict=True)
    return {Cell(AS_PUBLISHED, "paper", size, None): score for size, score in pairs}


EXPERIMENTS = (
    Experiment(
        name="lims-mformer-table-5",
        title="LiMS-MFormer with 100, 200 and 300 windows a class",
        dataset="paderborn-13",
        study=replace(_SMALL_SAMPLE, archs=(AS_PUBLISHED,), sizes=_SAMPLE_SIZES),
        accuracies=_by_sample_size(96.68, 98.98, 99.61),
        f1_scores=_by_sample_size(96.45, 98.92, 99.59),
        remark="The paper's recalls are 96.57, 98.99 and 99.60%. Our accuracy is the mean recall.",
    ),
    Experiment(
        name="lims-mformer-table-6",
        title="Accuracy and size of eight networks, with 100 windows a class",
        dataset="paderborn-13",
        study=_SMALL_SAMPLE,
        accuracies=_AT_100,
        sizes={arch: size for arch, (_, size) in _COMPARED.items()},
        counted_classes=13,
        remark="The table's two columns of GPU memory are not measured.",
    ),
    Experiment(
        name="lims-mformer-table-8",
        title="LiMS-MFormer's ablations at -4 dB",
        dataset="ottawa-9",
        study=replace(_SMALL_SAMPLE, archs=tuple(ABLATIONS), levels=(-4,)),
        accuracies={Cell(arch, "paper", 100, -4): row[0] for arch, row in ABLATIONS.items()},
        sizes={arch: size for arch, (_, size) in ABLATIONS.items()},
        counted_classes=13,
    ),
    Experiment(
        name="lims-mformer-figure-12",
        title="Networks against sample size",
        dataset="paderborn-13",
        study=replace(_SMALL_SAMPLE, sizes=_SAMPLE_SIZES),
        accuracies=_AT_100 | _by_sample_size(96.68, 98.98, 99.35),
        remark="For 300 windows the paper's text gives 99.35%, and its Table 5 gives 99.61%.",
    ),
    Experiment(
        name="lims-mformer-figure-15",
        title="Networks against noise, with 100 windows a class",
        dataset="ottawa-9",
        study=replace(_SMALL_SAMPLE, levels=(-6, -4, -2, 0, 2, 4, 6)),
        accuracies={Cell(AS_PUBLISHED, "paper", 100, -6): 86.01},
        remark="The paper also gives means over the levels: CLFormer 52.25%, MobileNetV2 55.31%.",
    ),
)
