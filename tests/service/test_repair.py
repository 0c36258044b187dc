"""From an alarm to a checked repair, and a model that has learned from it."""

import hashlib
from pathlib import Path

import pytest

from edgediag import analyze
from edgediag.service.outputs.modbus import read_registers
from edgediag.sources.binary.encoder import BinaryEncoder
from edgediag.sources.binary.packet import SampleFormat
from edgediag_export.datasets.recordings import list_entries
from support.browser import browser  # noqa: F401
from support.hub import eventually, free_port
from support.monitoring import signal
from support.people import hook_url, mailbox, webhook
from support.service import LOUD, PUMP, Plant, running, write_config

RATE_HZ = 12000
FIXTURES = Path(__file__).parents[1] / "released/fixtures"


def test_the_whole_way_on_a_running_service(tmp_path, edgediag, board, browser):  # noqa: F811
    encoder = BinaryEncoder(SampleFormat(RATE_HZ, ("x",), 1, "g", "<f4"))

    def play(seconds, *fault):
        board.send(encoder.encode(signal(seconds, 1800, *fault, rate_hz=RATE_HZ)[:, None]))
        board.wait()

    (tmp_path / "password").write_text("correct horse\n")
    port, hook = free_port(), free_port()
    pump = {"name": "pump", "port": str(board.link), "learn": 5, **PUMP}
    rest = f'[web]\nport = {port}\npassword_file = "password"\n[notify]\nurls_file = "urls"\n'
    config = write_config(tmp_path, pump, rest=rest)
    with webhook(hook) as told, mailbox() as (address, mails):
        (tmp_path / "urls").write_text(f"{hook_url(hook)}\n{address}\n")
        with running(config) as service:
            eventually(lambda: service.has_opened(board))
            play(20)
            play(16, "outer_race", 0.3)
            play(16, "outer_race", 2)
            eventually(lambda: "failure" in [each["type"] for each in told])
            eventually(lambda: any("Alarm" in each["Subject"] for each in mails))

            login = {"username": "shift B", "password": "correct horse"}
            page = browser.new_context(http_credentials=login).new_page()
            page.goto(next(e for e in told[0]["message"].split() if e.startswith("http")))
            page.click("a.answer")
            for form in ("acknowledge", "waveform"):
                page.click(f"#{form} button")
                page.wait_for_selector(".done")
            play(12)
            page.fill("#reset [name=found]", "Outer race")
            page.click("#reset button")
            eventually(lambda: service.objects(type="reset", by="shift B"))
            assert service.objects(type="acknowledged", by="shift B")
            assert service.objects(type="waveform")[0]["waveform"]
            play(16)
            eventually(lambda: told[-1]["type"] == "success")
            page.goto(f"http://127.0.0.1:{port}/point?name=pump")
            before, after = page.inner_text("#repair td").replace("g", "").split("→")
            assert float(before) > 3 * float(after)

            manifest = tmp_path / "state/labelled/manifest.csv"
            listed = list_entries(manifest)
            assert {each.label for each in listed} == {"healthy", "outer_race"}
            assert all(analyze(each.path).verdict == each.label for each in listed)
            start = FIXTURES / "a590db5/lmafcnn.pt"
            edgediag("train", manifest, "--from", start, "--epochs", 1, "-o", "pump.pt")
            edgediag("export", "pump.pt")
            write_config(tmp_path, pump | {"model": "pump.onnx"}, rest=rest)
            edgediag("service", "reload", "state")
            sha256 = hashlib.sha256((tmp_path / "pump.onnx").read_bytes()).hexdigest()
            eventually(lambda: service.objects(type="model", model_sha256=sha256))


def test_a_saved_waveform_needs_no_options_and_takes_them(tmp_path):
    (tmp_path / "m.toml").write_text('class = "pump"\n[[bearing]]\nname = "DE"\ndesignation = 6205')
    keys = {"name": "pump", "port": "a", "learn": 5, "machine": "m.toml", "rpm_range": [900, 2000]}
    with Plant(None, path=write_config(tmp_path, keys)) as plant:
        plant.play(8)
        plant.play(14, fault="outer_race")
    path = max((tmp_path / "state/waveforms").iterdir())
    result = analyze(path)
    assert (result.verdict, result.findings[0].part) == ("outer_race", "DE")
    assert (result.settings.machine.rpm, bool(result.leading.zone)) == (
        pytest.approx(1800, 0.01),
        True,
    )
    assert analyze(path, rpm=1500).settings.machine.rpm == 1500


def test_only_the_latest_alarm_is_labelled_even_with_no_service(tmp_path, in_process, brisk_alarms):
    path = write_config(tmp_path, {"name": "pump", "port": "a", "learn": 5})
    with Plant(None, path=path) as plant:
        plant.raise_alarm()
        plant.play(16)
        plant.play(9, LOUD)
        latest = [each.waveform for each in plant.events() if each.waveform][-1]
    in_process("reset", path, "pump", "--found", "unknown", status=2)
    in_process("reset", path, "pump", "--found", "looseness")
    listed = list_entries(tmp_path / "state/labelled/manifest.csv")
    assert [each.label for each in listed] == ["looseness", "healthy"]
    assert listed[0].path.name == latest.split("/")[1]


def test_a_modbus_address_stays_with_its_machine(tmp_path):
    def names(*points):
        tables = ({"name": name, "port": port} for name, port in points)
        with Plant(None, path=write_config(tmp_path, *tables)) as plant:
            overview = plant.hub.overview()
        blocks = range(1, 1 + read_registers(overview, 4, 1)[0])
        return [chr(read_registers(overview, 100 * each + 50, 1)[0] >> 8) for each in blocks]

    assert names("a1", "b2", "c3") == ["a", "b", "c"]
    assert names("d4", "c3", "r2") == ["\0", "r", "c", "d"]
    assert names("c3", "a1") == ["a", "\0", "c"]
