"""What an output may say of a point, so that nothing out of date passes for current."""

import math

from msgspec.structs import replace

from edgediag.service.records import Overview, PointView

UNKNOWN = "unknown"
FIGURES = ("rms", "peak", "crest_factor", "kurtosis", "velocity_mm_s", "rpm", "rise_db")


def shown_points(overview: Overview) -> list[PointView]:
    """The points, each figure finite or None."""
    if overview.stalled:
        return [unwatched(point, "stalled") for point in overview.points]
    return [
        replace(point, **{name: _finite(getattr(point, name)) for name in FIGURES})
        for point in overview.points
    ]


def unwatched(point: PointView, cause: str) -> PointView:
    """A point that is not being monitored. A warning or alarm still stands."""
    return replace(
        point,
        state=UNKNOWN,
        cause=cause,
        message="The point is not being monitored.",
        since=point.measured or point.since,
        verdict=UNKNOWN,
        zone=None,
        **dict.fromkeys(FIGURES),
    )


def _finite(figure: float | None) -> float | None:
    return float(figure) if figure is not None and math.isfinite(figure) else None
