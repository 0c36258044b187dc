"""The page's addresses, and what every answer has in common."""

import time
from collections.abc import Sequence
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlencode, urlsplit

import msgspec
from flask import Flask, Response, abort, render_template, request
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException

from edgediag.diagnosis.zones import ZONE_MEANINGS
from edgediag.service.hub import Hub
from edgediag.service.records import TrendRow
from edgediag.service.web import wording
from edgediag.service.web.envelope_chart import envelope_chart
from edgediag.service.web.trend_chart import MOST_ROWS, trend_charts

SPANS_S = {"hour": 3600, "day": 86_400, "week": 7 * 86_400, "month": 30 * 86_400}
_DEFAULT_SPAN = "day"
_OVERVIEW_EVENTS, _POINT_EVENTS, _SEARCHED_EVENTS = 10, 30, 1000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    # A stored page would show an old state as the present one.
    "Cache-Control": "no-store",
}


def create_app(hub: Hub, *, local_name: str | None) -> Flask:
    """`local_name` is the configured address if that is on loopback, and else None."""
    app = Flask(__name__)
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.globals.update(words=wording, link=_link, zones=ZONE_MEANINGS, spans=SPANS_S)
    app.jinja_env.filters["figure"] = wording.figure

    @lru_cache(maxsize=8)
    def stored_trend(name: str, seconds: float, _period: float) -> Sequence[TrendRow]:
        return hub.trend(name, seconds, MOST_ROWS)

    @app.before_request
    def refuse() -> Response | None:
        if local_name is not None and not _is_local(request.host, local_name):
            abort(403, "This page answers only to localhost. To share it, set web.bind.")
        if request.method not in ("GET", "HEAD"):
            allowed = {"Allow": "GET, HEAD"}
            return Response("This page is read-only.\n", 405, allowed, "text/plain")
        return None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> Response:
        return Response(f"{error.description}\n", error.code, mimetype="text/plain")

    @app.get("/")
    def overview_page() -> str:
        overview = hub.overview()
        return render_template(
            "overview.html",
            overview=overview,
            points=sorted(overview.points, key=wording.urgency),
            events=hub.recent_events(_OVERVIEW_EVENTS),
        )

    @app.get("/point")
    def point_page() -> str | tuple[str, int]:
        overview, name = hub.overview(), request.args.get("name", "")
        span = request.args.get("span", _DEFAULT_SPAN)
        if span not in SPANS_S:
            abort(400, f"Choose one of these spans: {', '.join(SPANS_S)}.")
        point = next((each for each in overview.points if each.name == name), None)
        if point is None:
            return render_template("missing.html", overview=overview, name=name), 404
        seconds = SPANS_S[span]
        # An open page asks every few seconds, and a month of history is slow to read.
        rows = stored_trend(name, seconds, time.monotonic() // min(seconds / 20_000, 60))
        events = [each for each in hub.recent_events(_SEARCHED_EVENTS) if each.point == name]
        return render_template(
            "point.html",
            overview=overview,
            point=point,
            span=span,
            trend=trend_charts(rows, point, overview.time, seconds),
            envelope=envelope_chart(point),
            events=events[:_POINT_EVENTS],
        )

    @app.get("/overview.json")
    def overview_json() -> Response:
        overview = hub.overview()
        points = tuple(msgspec.structs.replace(each, envelope=None) for each in overview.points)
        plain = msgspec.to_builtins(msgspec.structs.replace(overview, points=points))
        for point in plain["points"]:
            del point["envelope"]
        status = 503 if overview.stalled else 200
        return Response(msgspec.json.encode(plain), status, mimetype="application/json")

    return app


def _link(name: str, **more: str) -> str:
    # In a path, browsers would resolve a name such as `..` however it was quoted.
    return f"point?{urlencode({'name': name, **more})}"


def _is_local(host: str, local_name: str) -> bool:
    """Another site's name may be pointed at loopback. Any port will do, for an SSH tunnel."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name in ("localhost", local_name.lower()) or ip_address(name).is_loopback
    except ValueError:
        return False
