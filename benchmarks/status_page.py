"""What the status page costs the service, with 32 points and a month of one point's history.

Given a path, such as docs/status-page.png, it instead saves a picture of the demo there.
"""

import argparse
import io
import shutil
import subprocess
import sys
import time
import tracemalloc
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

from edgediag import analyze
from edgediag.diagnosis.measurement import Figures
from edgediag.monitoring.states import State
from edgediag.service.clock import Clock
from edgediag.service.event_log import EventLog, Troubles
from edgediag.service.hub import LiveHub
from edgediag.service.records import LastRun, PointView, TrendRow
from edgediag.service.storage.store import Store
from edgediag.service.web import create_app
from edgediag.signal.simulator import Condition, simulate

POINTS, EVENTS, MINUTES, REPEATS = 32, 1000, 30 * 24 * 60, 21
ADDRESSES = ("/", "/overview.json", "/point?name=0", "/point?name=0&span=month")
DEMO_PORT, PICTURE_HEIGHT = 8765, 1100


def filled_hub(folder: Path, minutes: int) -> LiveHub:
    clock, now = Clock(), time.time()
    store = Store(folder, clock)
    log = EventLog(store, clock)
    levels = {"rms": 0.1, "peak": 0.4, "kurtosis": 3.0, "velocity_mm_s": 1.0, "rise_db": 0.5}
    axes = tuple(Figures(channel=name, unit="g", **levels) for name in "xyz")
    figures = {"leading": axes[0], "axes": axes}
    for minute in range(minutes):
        store.add_trend(
            TrendRow(point="0", time=now - 60 * (minutes - minute), state="ok", **figures)
        )
        if minute % 10_000 == 0:
            store.commit().result()
    for number in range(EVENTS):
        log.add("state", "As usual.", point=str(number % POINTS), state="ok")
    store.close()
    log.show()
    hub = LiveHub("plant", store, Troubles(log), clock, config_path=None)
    signal = simulate(Condition(1800, "outer_race"), rate_hz=12_000, seconds=8)
    analysis = analyze(signal, rate=12_000, rpm=1800, bearing=6205, unit="g")
    run = LastRun(time=now, axes=analysis.figures, examination=analysis.examination)
    shared = {"cause": "", "since": now, "last_run": run, "findings": analysis.findings, **figures}
    states = islice(cycle(State), POINTS)
    hub.publish(tuple(PointView(name=str(n), state=s, **shared) for n, s in enumerate(states)))
    return hub


def measure(minutes: int) -> None:
    with TemporaryDirectory() as folder:
        hub = filled_hub(Path(folder), minutes)
        client = create_app(hub, local_name=None).test_client()
        for address in ADDRESSES:
            costs_ms = []
            for _ in range(REPEATS):
                began_s = time.process_time()
                response = client.get(address)
                assert response.status_code == 200, address
                size = len(response.data)
                costs_ms.append(1000 * (time.process_time() - began_s))
            first, usual = costs_ms[0], median(costs_ms)
            print(f"{address:26} {size / 1000:3.0f} kB  first {first:4.0f} ms  then {usual:.1f} ms")
        began_s = time.process_time()
        with client.get("/history.csv?name=0&span=month") as response:
            size = sum(map(len, response.iter_encoded()))
        print(f"A month as CSV: {size / 1e6:.0f} MB in {time.process_time() - began_s:.1f} s")
        tracemalloc.start()
        client = create_app(hub, local_name=None).test_client()
        client.get(ADDRESSES[-1])
        print(f"Peak memory to draw a month: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")


def save_picture(path: Path) -> None:
    """The overview on a desktop, beside the worst point's spectra on a phone."""
    command = [sys.executable, "-m", "edgediag", "demo", "--web", "--port", str(DEMO_PORT)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as demo, sync_playwright() as playwright:
        try:
            demo.stdout.readline()
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page, picture = (
                browser.new_page(locale="en-GB"),
                Image.new("RGB", (1475, PICTURE_HEIGHT)),
            )
            page.set_viewport_size({"width": 1100, "height": PICTURE_HEIGHT})
            page.goto(f"http://127.0.0.1:{DEMO_PORT}/")
            page.wait_for_selector(".point.warning:has-text('Exhaust fan')", timeout=180_000)
            picture.paste(Image.open(io.BytesIO(page.screenshot())))
            page.set_viewport_size({"width": 375, "height": PICTURE_HEIGHT})
            page.emulate_media(color_scheme="dark")
            page.click(".title a")
            page.wait_for_selector("#spectra").evaluate("each => scrollTo(0, each.offsetTop)")
            picture.paste(Image.open(io.BytesIO(page.screenshot())), (1100, 0))
            picture.save(path, optimize=True)
        finally:
            demo.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path)
    parser.add_argument("--minutes", type=int, default=MINUTES, help="of history")
    options = parser.parse_args()
    save_picture(options.picture) if options.picture else measure(options.minutes)
