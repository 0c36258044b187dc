"""Acting on a point from the page, for whoever knows the password."""

import hmac
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Flask, abort, flash, redirect, render_template, request
from flask_httpauth import HTTPBasicAuth
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address
from flask_wtf import CSRFProtect
from werkzeug.wrappers import Response

from edgediag.diagnosis.faults import Fault
from edgediag.errors import EdgediagError, UsageError
from edgediag.inference.classes import HEALTHY
from edgediag.monitoring.alarms import MOST_SHELVED_HOURS
from edgediag.service.actions import Request
from edgediag.service.event_log import tidy
from edgediag.service.records import Hub
from edgediag.service.web.wording import link

ADDRESS = "/answer"
WRONG_PASSWORDS = "5/minute;30/hour"
_SHORTEST_PASSWORD = 8
_ACTIONS = ("acknowledge", "shelve", "reset", "waveform")
_FINDINGS = (HEALTHY, *(each for each in Fault if each is not Fault.VIBRATION))

Guard = Callable[[Callable[..., Any]], Callable[..., Any]]


def read_password(path: str) -> bytes:
    """The file's first line."""
    try:
        password = Path(path).read_text("utf-8-sig", "replace").partition("\n")[0]
    except OSError as error:
        # The name is not quoted, in case the password itself was typed there.
        raise UsageError(
            f"web.password_file cannot be read: {error.strerror}. Give a file that the service's "
            "user may read."
        ) from None
    if len(password) < _SHORTEST_PASSWORD:
        raise UsageError(f"Put {_SHORTEST_PASSWORD} characters or more in web.password_file.")
    return password.encode()


def add_answering(app: Flask, hub: Hub, password: bytes) -> Guard:
    """Add the forms, and give what puts another address behind the same password."""
    app.secret_key = secrets.token_bytes()
    # The page sends no referrer, and a proxy may stand in front of it.
    app.config.update(
        SESSION_COOKIE_NAME="edgediag", SESSION_COOKIE_SAMESITE="Strict", WTF_CSRF_SSL_STRICT=False
    )
    CSRFProtect(app)
    login = HTTPBasicAuth(realm="edgediag")
    login.verify_password(lambda _, given: hmac.compare_digest(given.encode(), password) or None)
    guessing = Limiter(get_remote_address, app=app, storage_uri="memory://").shared_limit(
        WRONG_PASSWORDS,
        "password",
        deduct_when=lambda response: response.status_code == 401 and bool(request.authorization),
        error_message="Too many wrong passwords. Try again later.",
    )

    def guard(view: Callable[..., Any]) -> Callable[..., Any]:
        guarded: Callable[..., Any] = guessing(login.login_required(view))
        return guarded

    @app.route(ADDRESS, methods=["GET", "POST"])
    @guard
    def answer() -> str | Response:
        overview, name = hub.overview(), request.args.get("name", "")
        if not (point := next((each for each in overview.points if each.name == name), None)):
            abort(404, "No point of this name is watched.")
        if request.method == "POST":
            flash(_carried_out(hub, name))
            return redirect(link("answer", name=name), 303)
        facts = {"findings": _FINDINGS, "most_hours": MOST_SHELVED_HOURS}
        return render_template("answer.html", overview=overview, point=point, **facts)

    return guard


def _carried_out(hub: Hub, name: str) -> str:
    form, user = request.form, request.authorization and request.authorization.username
    if (action := form.get("action")) not in _ACTIONS:
        abort(400, f"Choose one of these actions: {', '.join(_ACTIONS)}.")
    if (hours := form.get("hours", type=float) if action == "shelve" else 0) is None:
        abort(400, "Give a number of hours.")
    asked = Request(
        action,
        name,
        by=tidy(str(user or "the status page")),
        note=tidy(form.get("note", "")) or None,
        hours=hours,
        relearn="relearn" in form,
        found=tidy(form.get("found", "")) or None,
    )
    try:
        return hub.carry_out(asked)
    except EdgediagError as error:
        abort(409, str(error))
