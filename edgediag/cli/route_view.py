"""A route's ranking, as a table or as JSON."""

from collections.abc import Sequence

from edgediag.cli.output import error_text, print_columns, print_json, print_note
from edgediag.durations import duration
from edgediag.pipeline.route import RoutePoint
from edgediag.pipeline.wording import DASH, grade, rise


def show_route(points: Sequence[RoutePoint], *, as_json: bool) -> None:
    """In the order given."""
    rows = [("Point", "State", "Finding", "Act within", "Rise")]
    for rank, point in enumerate(points, 1):
        if point.error:
            print_note(f"{point.name}: {error_text(point.error)}")
        if as_json:
            names = ("name", "state", "findings", "act_within_s", "rise_db")
            facts = {name: getattr(point, name) for name in names}
            summary, error = point.trend and point.trend.summary, point.error and str(point.error)
            print_json({"type": "point", "rank": rank, **facts, "summary": summary, "error": error})
        finding = next((f"{each.words} ({grade(each)})" for each in point.findings), DASH)
        within = DASH if point.act_within_s is None else duration(point.act_within_s)
        rows.append((point.name, point.state, finding, within, rise(point.rise_db)))
    if not as_json:
        print_columns(rows, left=4)
