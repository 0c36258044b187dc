"""The model card: what a model file says about itself, in its ONNX metadata."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from edgediag.errors import ModelError
from edgediag.inference.classes import Classes
from edgediag.inference.familiar import Familiar, Level

METADATA_KEY = "edgediag.card"
FORMAT_VERSION = 3

MIN_WINDOW = 16
MAX_WINDOW = 1 << 20
MAX_CHANNELS = 64
MAX_RATE_HZ = 10_000_000

Precision = Literal["int8", "fp32"]
_Rate = Annotated[float, Meta(ge=1, le=MAX_RATE_HZ)]


class Score(Struct, frozen=True):
    """One measured accuracy, with the data that it was measured on."""

    split: str
    accuracy: float
    windows: int
    snr_db: float | None = None


class Provenance(Struct, frozen=True):
    """What a network learned from, and how it was split and scored."""

    data: str = ""
    split: str = ""
    scores: tuple[Score, ...] = ()
    credits: tuple[str, ...] = ()


class Reference(Struct, frozen=True):
    """A synthetic window, as int8 multiples of `step`, and the answer that it got at export."""

    samples: bytes
    step: float
    probabilities: tuple[float, ...]
    tolerance: Annotated[float, Meta(gt=0)]
    """How far any log-probability may move before the model is held to be broken."""


class Card(Struct, frozen=True, kw_only=True):
    """Everything the runtime needs to know to feed a model and read its answer."""

    format_version: int = FORMAT_VERSION
    architecture: str
    labels: Annotated[tuple[str, ...], Meta(min_length=2)]
    rate_hz: _Rate
    min_rate_hz: _Rate
    window: Annotated[int, Meta(ge=MIN_WINDOW, le=MAX_WINDOW)]
    channels: Annotated[int, Meta(ge=1, le=MAX_CHANNELS)]
    precision: Precision
    parameters: int
    macs: int
    fused_blocks: int = 0
    provenance: Provenance = Provenance()
    references: tuple[Reference, ...] = ()
    familiar: Familiar | None = None
    """What a window is held against before its class is believed."""
    min_confidence: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """A window whose best probability is lower gets no class."""
    healthy: tuple[str, ...] | None = None
    """The classes that are no fault. Formats 1 and 2 leave it to their names."""
    level: Level | None = None
    """None for a model that is blind to gain."""

    def __post_init__(self) -> None:
        if not {*self.labels}.issuperset(self.healthy or ()):
            raise ValueError("its healthy classes are not among its labels")

    @property
    def classes(self) -> Classes:
        """What its labels mean."""
        return Classes.of(self.labels, self.healthy)

    def to_json(self) -> str:
        """The card as it is stored."""
        return msgspec.json.encode(self).decode()

    def summary(self) -> dict[str, object]:
        """The card as plain data for display, with reference windows and spectra only counted."""
        plain = {**msgspec.to_builtins(self), "references": len(self.references)}
        if self.familiar:
            familiar = plain["familiar"]
            for each in familiar["by_class"]:
                each |= {name: len(each[name]) for name in ("spectra_db", "patterns_db")}
            neighbourhoods = self.familiar.neighbourhoods(len(self.labels))
            familiar["spectra_db"] = sum(len(each.spectra_db) for each in neighbourhoods)
        return plain


class _Versioned(Struct):
    format_version: int


def parse_card(text: str, origin: str) -> Card:
    """Decode and validate a stored card. `origin` names the file in messages."""
    try:
        version = msgspec.json.decode(text, type=_Versioned).format_version
        if not 1 <= version <= FORMAT_VERSION:
            raise ModelError(
                f"{origin} is a model of format {version}, and this edgediag reads up to format "
                f"{FORMAT_VERSION}. Upgrade edgediag."
            )
        return msgspec.json.decode(text, type=Card)
    except msgspec.DecodeError as error:
        raise ModelError(
            f"{origin} has a damaged model card ({error}). Export it again."
        ) from error
