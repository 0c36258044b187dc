"""The topic layout, and what each topic carries."""

from urllib.parse import quote

import msgspec

from edgediag.errors import UsageError
from edgediag.service.outputs.shown import FIGURES
from edgediag.service.records import Event, Overview, PointView

PAYLOAD_VERSION = 1
ONLINE, OFFLINE, STALLED = b"online", b"offline", b"stalled"
_STATE_FIELDS = ("state", "cause", "message", "standing", "standing_cause", "acknowledged", "since")
_FIGURE_FIELDS = (
    "measured",
    "verdict",
    "unit",
    *FIGURES,
    "zone",
    "samples",
    "lost_samples",
    "gaps",
)

Message = tuple[str, bytes]


class Topics:
    """One site's topics: three levels for the service, four for a point."""

    def __init__(self, prefix: str, site: str) -> None:
        levels = prefix.split("/")
        if not (all(levels) and prefix.isprintable()) or prefix[0] == "$" or {*prefix} & {*"+#"}:
            raise UsageError(
                f"mqtt.prefix is {prefix!r}. Give levels such as 'plant/edgediag': "
                "none empty, no + or #, and no $ at the start."
            )
        self.site = site
        self.root = f"{prefix}/{quote(site, safe='')}"
        self.status = self.of(None, "status")

    def of(self, point: str | None, leaf: str) -> str:
        if point is None:
            return f"{self.root}/{leaf}"
        return f"{self.root}/{quote(point, safe='')}/{leaf}"

    def state(self, point: PointView) -> Message:
        return self._message(point.name, "state", _pick(point, _STATE_FIELDS))

    def figures(self, point: PointView) -> Message:
        return self._message(point.name, "figures", _pick(point, _FIGURE_FIELDS))

    def event(self, event: Event) -> Message:
        return self._message(event.point, "event", msgspec.structs.asdict(event))

    def service(self, overview: Overview) -> Message:
        points = [point.name for point in overview.points]
        return self._message(None, "service", {"points": points, "troubles": overview.troubles})

    def _message(self, point: str | None, leaf: str, fields: dict[str, object]) -> Message:
        body = {"version": PAYLOAD_VERSION, "site": self.site, "point": point} | fields
        # A level may arrive as a numpy scalar.
        return self.of(point, leaf), msgspec.json.encode(body, enc_hook=float)


def _pick(point: PointView, names: tuple[str, ...]) -> dict[str, object]:
    return {name: getattr(point, name) for name in names}
