"""Telling people, by mail, chat or webhook, through Apprise."""

import hashlib
import logging
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from apprise import Apprise, NotifyFormat, NotifyType

from edgediag.backoff import Backoff
from edgediag.durations import duration
from edgediag.errors import UsageError
from edgediag.monitoring.states import State
from edgediag.pipeline.wording import STATE_WORDS, capitalised, grade, place
from edgediag.service.clock import Clock, RateLimit
from edgediag.service.config import NotifySection
from edgediag.service.records import Event, Hub, Overview

OUTPUT = "notify"
FIRST_RETRY_S, LONGEST_RETRY_S = 5.0, 600.0
LOOK_S = 0.5
AT_ONCE, THEN_EVERY_S = 10, 300.0
"""Messages to one address. What has to wait goes together in the next."""
_EVENTS_AT_ONCE, _MOST_TOLD, _MOST_ADDRESSES = 2000, 20, 32
_KINDS = (NotifyType.FAILURE, NotifyType.WARNING, NotifyType.SUCCESS, NotifyType.INFO)
"""The most urgent first."""
# Their messages quote addresses, which hold passwords.
for _library in ("apprise", "urllib3"):
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)


class News(NamedTuple):
    """One thing to tell."""

    kind: NotifyType
    title: str
    text: str
    point: str | None = None


TEST = News(NotifyType.INFO, "A test", "edgediag will send its warnings and alarms here.")


class Address:
    """One line of the file. Nothing of it but its service's name is ever shown."""

    def __init__(self, url: str, line: int) -> None:
        self._apprise = Apprise()
        if not self._apprise.add(url):
            raise UsageError(
                f"Line {line} of notify.urls_file is no address that Apprise can use. Give one "
                "such as mailtos://USER:PASSWORD@HOST?to=NAME@HOST."
            )
        self.words = f"line {line} of notify.urls_file ({next(iter(self._apprise)).service_name})"
        self.key = f"{OUTPUT} {hashlib.sha256(url.encode()).hexdigest()[:12]}"

    def send(self, news: Sequence[News], site: str, link: str | None) -> bool:
        """One message, under the title of the most urgent."""
        urgent = sorted(news, key=lambda each: -_KINDS.index(each.kind))[::-1][:_MOST_TOLD]
        parts = []
        for each in (each for each in news if each in urgent):
            query = f"/point?{urlencode({'name': each.point})}" if each.point else "/"
            where = [link.rstrip("/") + query] if link else []
            parts.append("\n".join([each.title, each.text, *where]))
        if more := len(news) - len(parts):
            parts.append(f"{more} more are in the history.")
        title = f"{site}: {urgent[0].title}" + f" (and {len(news) - 1} more)" * (len(news) > 1)
        return bool(
            self._apprise.notify(
                "\n\n".join(parts),
                " ".join(title.split()),
                urgent[0].kind,
                body_format=NotifyFormat.TEXT,
            )
        )


def read_addresses(section: NotifySection) -> list[Address]:
    """Those in its file, where # starts a remark."""
    try:
        lines = Path(section.urls_file).read_text("utf-8-sig", "replace").splitlines()
    except OSError as error:
        # The name is not quoted, in case an address itself was typed there.
        raise UsageError(
            f"notify.urls_file cannot be read: {error.strerror}. Give a file that the service's "
            "user may read."
        ) from None
    urls = {url: at for at, each in enumerate(lines, 1) if (url := each.strip())[:1] not in "#"}
    if not 1 <= len(urls) <= _MOST_ADDRESSES:
        raise UsageError(f"Put 1 to {_MOST_ADDRESSES} addresses in notify.urls_file, one a line.")
    return [Address(*each) for each in urls.items()]


class NotifyOutput:
    """Each address has its own thread and place in the history, so none holds up another."""

    def __init__(self, section: NotifySection, hub: Hub) -> None:
        self._section, self._hub = section, hub
        self._stopping = threading.Event()
        self._failing = dict.fromkeys(addresses := read_addresses(section), False)
        self._threads = [
            threading.Thread(target=self._run, args=(each,), name=OUTPUT, daemon=True)
            for each in addresses
        ]
        for thread in self._threads:
            thread.start()

    @staticmethod
    def check(section: NotifySection, site: str) -> list[str]:
        """Raise what a start would, and give the names under which it takes events."""
        return [each.key for each in read_addresses(section)]

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(1 / len(self._threads))

    def _run(self, address: Address) -> None:
        hub, backoff = self._hub, Backoff(FIRST_RETRY_S, LONGEST_RETRY_S)
        limit, told, pause_s = RateLimit(Clock(), AT_ONCE, THEN_EVERY_S), set[str](), 0.0
        while not self._stopping.wait(pause_s):
            pause_s, overview = LOOK_S, hub.overview()
            events = hub.undelivered(address.key, _EVENTS_AT_ONCE)
            outages = dict(_outages(overview, 60 * self._section.outage_minutes, told))
            news = [each for event in events if (each := _news(event, hub))]
            news += [each for name, each in outages.items() if name not in told]
            news += [
                News(NotifyType.SUCCESS, f"{name or 'The service'} is watched again", "", name)
                for name in told - outages.keys()
            ]
            if news and not self._failing[address] and not limit.take():
                pause_s = 10 * LOOK_S
            elif not news or self._send(address, news, overview.site):
                backoff.reset()
                told = set(outages)
                if events:
                    hub.confirm(address.key, events[-1].sequence)
            else:
                pause_s = backoff.next_s()

    def _send(self, address: Address, news: Sequence[News], site: str) -> bool:
        try:
            sent = address.send(news, site, self._section.link)
        except Exception:  # Whatever it is, alarms depend on this thread trying again.
            sent = False
        self._failing[address] = not sent
        failing = " and ".join(each.words for each, fails in self._failing.items() if fails)
        trouble = f"Messages do not reach {failing}. They wait. Check the address and the network."
        if not self._stopping.is_set():
            self._hub.report(OUTPUT, trouble if failing else None)
        return sent


def _outages(overview: Overview, lasting_s: float, told: set[str]) -> Iterator[tuple[str, News]]:
    if overview.stalled:
        yield "", News(NotifyType.FAILURE, "The monitoring has stalled", "No machine is watched.")
    for point in overview.points:
        lasted_s = overview.time - point.since
        if point.state in (State.OFFLINE, State.SENSOR_FAULT) and (
            lasted_s >= lasting_s or point.name in told
        ):
            title = f"{point.name} has not been watched for {duration(lasted_s)}"
            text = f"{STATE_WORDS[point.state]}. {point.message}"
            yield point.name, News(NotifyType.WARNING, title, text, point.name)


def _news(event: Event, hub: Hub) -> News | None:
    if event.kind in ("trouble", "recovered") and event.cause != OUTPUT:
        kind = NotifyType.WARNING if event.kind == "trouble" else NotifyType.INFO
        return News(kind, f"{event.kind.capitalize()}: {event.cause}", event.message)
    if event.kind != "state":
        return None
    if event.standing and event.is_raised:
        findings = [each for each in event.findings if each.confirmed]
        lines = [
            f"{capitalised(e.words)}, {grade(e)}. {place(e, several_axes=True)} {e.action}"
            for e in findings
        ]
        what = findings[0].words if findings else event.cause
        return News(
            NotifyType.FAILURE if event.state == State.ALARM else NotifyType.WARNING,
            f"{STATE_WORDS[event.standing]} on {event.point}: {what}",
            "\n".join([*lines, event.message]),
            event.point,
        )
    if event.state == State.OK and _follows_an_alarm(event, hub):
        title = f"{event.point} is back to normal"
        return News(NotifyType.SUCCESS, title, event.message, event.point)
    return None


def _follows_an_alarm(event: Event, hub: Hub) -> bool:
    """Whether one was raised since the point was last `ok`."""
    earlier = hub.recent_events(100, event.point, event.sequence)
    return next((e.is_raised for e in earlier if e.is_raised or e.state == State.OK), False)
