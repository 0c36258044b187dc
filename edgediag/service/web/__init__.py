"""The status page: its server, its addresses, and what every answer has in common."""

import errno
import logging
import math
import re
import socket
import sys
import time
from collections.abc import Sequence
from functools import lru_cache
from ipaddress import ip_address
from threading import Lock, Thread
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec
from flask import Flask, Response, abort, render_template, request, send_file
from jinja2 import StrictUndefined
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server
from werkzeug.exceptions import HTTPException
from werkzeug.utils import secure_filename

from edgediag.errors import EdgediagError
from edgediag.pipeline import wording as words
from edgediag.service.config import WebSection
from edgediag.service.records import Event, Hub, TrendRow
from edgediag.service.storage.history import TREND_COLUMNS, csv_text, trend_rows
from edgediag.service.web import wording
from edgediag.service.web.charts import MOST_ROWS, spectrum_charts, trend_charts

# More threads would only take more of the interpreter from the monitoring.
_THREADS = 2
_MOST_REQUEST_BYTES = 32_768
_IDLE_S = 20
# Well under waitress's own limit of 100, at which it stops accepting.
_MOST_CONNECTIONS = 64
_CLOSING_S = 2
SPANS_S = {"hour": 3600, "day": 86_400, "week": 7 * 86_400, "month": 30 * 86_400}
_DEFAULT_SPAN = "day"
_OVERVIEW_EVENTS, _PAGE_EVENTS, _PLOTTED_EVENTS = 10, 30, 1000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    # A stored page would show an old state as the present one.
    "Cache-Control": "no-store",
}


class _Connection(HTTPChannel):
    """One too many displaces the idlest, so that idle clients cannot lock out the others."""

    def add_channel(self, map: Any = None) -> None:
        server: Any = self.server
        kept = [each for each in server.active_channels.values() if not each.will_close]
        idle = [each for each in kept if not each.requests]
        if idle and len(kept) >= _MOST_CONNECTIONS:
            min(idle, key=lambda each: each.last_activity).will_close = True
        super().add_channel(map)


class WebOutput:
    """Serves the status page from construction until `close`."""

    def __init__(self, section: WebSection, hub: Hub) -> None:
        password = _password(section)
        listener = _listen(section)
        local = ip_address(listener.getsockname()[0]).is_loopback
        # It warns whenever a request has to wait, which is usual and would fill the journal.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._channels: dict[int, Any] = {}
        server: Any = create_server(
            create_app(hub, local_name=section.bind if local else None, password=password),
            map=self._channels,
            sockets=[listener],
            threads=_THREADS,
            ident="edgediag",
            max_request_header_size=_MOST_REQUEST_BYTES,
            max_request_body_size=_MOST_REQUEST_BYTES,
            # No thread may wait for a download's reader, who might never read.
            outbuf_high_watermark=sys.maxsize,
            channel_timeout=_IDLE_S,
            cleanup_interval=_IDLE_S // 2,
            asyncore_use_poll=True,
            log_socket_errors=False,
        )
        server.channel_class = _Connection
        self._server = server
        self._thread = Thread(target=self._server.run, name="web", daemon=True)
        self._thread.start()

    @staticmethod
    def check(section: WebSection, site: str) -> list[str]:
        """Raise what a start would. It takes no events."""
        _password(section)
        return []

    def close(self) -> None:
        """Free the port and drop every connection."""
        if not self._thread.is_alive():
            return
        self._server.task_dispatcher.shutdown(timeout=_CLOSING_S)
        # Only the loop's own thread may close its sockets. It ends when none is left.
        trigger = self._server.trigger
        # Woken by anything else, the loop could close the trigger before it is pulled.
        with trigger.lock:
            trigger.thunks.append(lambda: wasyncore.close_all(self._channels))
            trigger.pull_trigger()
        self._thread.join(_CLOSING_S)


def _password(section: WebSection) -> bytes | None:
    """Only with one are the libraries loaded that guard it."""
    if not section.password_file:
        return None
    from edgediag.service.web.answering import read_password

    return read_password(section.password_file)


def _listen(section: WebSection) -> socket.socket:
    family = socket.AF_INET6 if ":" in section.bind else socket.AF_INET
    try:
        return socket.create_server((section.bind, section.port), family=family)
    except (OSError, TypeError) as error:  # A TypeError is a name that cannot be encoded.
        taken = getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES)
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise EdgediagError(
            f"The status page cannot listen on {section.bind}, port {section.port}: {cause}.",
            setting="port" if taken else "bind",
        ) from error


def create_app(hub: Hub, *, local_name: str | None, password: bytes | None = None) -> Flask:
    """`local_name` is the configured address if that is on loopback, and else None."""
    app = Flask(__name__)
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.globals.update(words=words, page=wording, link=wording.link, spans=SPANS_S)
    app.jinja_env.globals.update(answers=bool(password), config_path=hub.config_path)
    app.jinja_env.filters["figure"] = words.figure
    steady, exporting = wording.SteadyReasons(), Lock()

    @lru_cache(maxsize=8)
    def stored_trend(name: str, seconds: float, _period: float) -> Sequence[TrendRow]:
        return hub.trend(name, seconds, MOST_ROWS)

    @lru_cache(maxsize=8)
    def stored_events(name: str | None, limit: int, before: float, _newest: int) -> Sequence[Event]:
        return hub.recent_events(limit, name, before)

    def events_of(name: str | None, limit: int, before: float = math.inf) -> Sequence[Event]:
        """Finding them may mean reading every point's, so that is done only if any is new."""
        newest = max((each.sequence for each in hub.recent_events(1)), default=0)
        return stored_events(name, limit, before, newest)

    @app.before_request
    def refuse() -> Response | None:
        if local_name is not None and not _is_local(request.host, local_name):
            abort(403, "This page answers only to localhost. To share it, set web.bind.")
        if request.method not in ("GET", "HEAD") and not (password and request.path == "/answer"):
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
            machines=wording.by_machine(steady.shown(overview)),
            events=hub.recent_events(_OVERVIEW_EVENTS),
        )

    @app.get("/point")
    def point_page() -> str | tuple[str, int]:
        overview, name = hub.overview(), request.args.get("name", "")
        span = _span()
        shown = next((each for each in steady.shown(overview) if each.point.name == name), None)
        if shown is None:
            return render_template("missing.html", overview=overview, name=name), 404
        point, seconds = shown.point, SPANS_S[span]
        # An open page asks every few seconds, and a month of history is slow to read.
        rows = stored_trend(name, seconds, time.monotonic() // min(seconds / 20_000, 60))
        events = events_of(name, _PLOTTED_EVENTS)
        starts = [each.time for each in events_of(None, _PLOTTED_EVENTS) if each.kind == "started"]
        axis = request.args.get("axis", shown.channel)
        return render_template(
            "point.html",
            overview=overview,
            shown=shown,
            point=point,
            span=span,
            trend=trend_charts(rows, events, point, overview.time, seconds, starts),
            axis=axis,
            spectra=spectrum_charts(point.last_run, axis, shown.findings),
            events=events[:_PAGE_EVENTS],
            older=len(events) > _PAGE_EVENTS,
            waveform=next((each for each in events if each.waveform), None),
        )

    @app.get("/events")
    def events_page() -> str:
        name, before = request.args.get("name"), request.args.get("before", type=int)
        bound = math.inf if before is None else min(max(before, 0), 1 << 62)
        wanted = _PAGE_EVENTS + 1
        events = events_of(name, wanted, bound) if name else hub.recent_events(wanted, None, bound)
        return render_template(
            "events.html",
            overview=hub.overview(),
            name=name,
            events=events[:_PAGE_EVENTS],
            older=len(events) > _PAGE_EVENTS,
        )

    def waveform() -> Response:
        if local_name is None and not password:
            abort(403, "A waveform may be a sound recording. To share them, set web.password_file.")
        if not (path := hub.waveform(sequence := request.args.get("event", -1, type=int))):
            abort(404, "There is no such waveform. The oldest are deleted to make room.")
        own = (each for each in hub.recent_events(1, None, sequence + 1) if each.waveform)
        name = next((f"{sequence} {e.point} {e.standing or ''}" for e in own), path.stem)
        return _attached(send_file(path.absolute(), "audio/wav"), f"{name.strip()}.wav")

    if password:
        from edgediag.service.web.answering import add_answering

        guard = add_answering(app, hub, password)
    app.get("/waveform")(guard(waveform) if password and local_name is None else waveform)

    @app.get("/history.csv")
    def history() -> Response:
        name, span = request.args.get("name", ""), _span()
        if all(each.name != name for each in hub.overview().points):
            abort(404, "No point of this name is watched.")
        rows = trend_rows(hub.history(name, SPANS_S[span]), each_axis=True)
        response = Response(csv_text(rows, TREND_COLUMNS), mimetype="text/csv")
        _attached(response, f"{name} history {span}.csv")
        # A month takes seconds to write, and the other thread must stay free for the pages.
        if not exporting.acquire(blocking=False):
            abort(503, "Another history is being downloaded. Try again in a moment.")
        response.call_on_close(exporting.release)
        return response

    @app.get("/overview.json")
    def overview_json() -> Response:
        overview = hub.overview()
        plain = msgspec.structs.asdict(overview) | {"points": [p.fields() for p in overview.points]}
        status = 503 if overview.stalled else 200
        return Response(msgspec.json.encode(plain), status, mimetype="application/json")

    return app


def _span() -> str:
    span = request.args.get("span", _DEFAULT_SPAN)
    if span not in SPANS_S:
        abort(400, f"Choose one of these spans: {', '.join(SPANS_S)}.")
    return span


def _attached(response: Response, name: str) -> Response:
    """Under a name in any script, as in RFC 6266."""
    name = re.sub(r"[^\w.-]+", "_", name).strip("._")
    names = {"filename": secure_filename(name), "filename*": f"UTF-8''{quote(name, safe='')}"}
    response.headers.set("Content-Disposition", "attachment", **names)
    return response


def _is_local(host: str, local_name: str) -> bool:
    """Another site's name may be pointed at loopback. Any port will do, for an SSH tunnel."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name in ("localhost", local_name.lower()) or ip_address(name).is_loopback
    except ValueError:
        return False
