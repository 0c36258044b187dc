"""What people are told, and what they are spared."""

import time

import pytest

from edgediag.errors import UsageError
from edgediag.service.config import load_config
from edgediag.service.loading import check_start
from edgediag.service.outputs import notify
from edgediag.service.systemd.unit import read_needs
from support.hub import eventually, free_port
from support.people import SECRET, hook_url, mailbox, webhook
from support.service import UNPLUGGED, Plant, write_config


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    for name in ("LOOK_S", "FIRST_RETRY_S", "LONGEST_RETRY_S"):
        monkeypatch.setattr(notify, name, 0.02)


def config_of(folder, *urls, name="pump"):
    (folder / "urls").write_text("# the shift\n\n" + "\n".join(urls))
    rest = '[notify]\nurls_file = "urls"\nlink = "https://plant.example/pumps/"\n'
    return write_config(folder, {"name": name, "port": "a", "learn": 5}, rest=rest)


def settled(plant):
    def done():
        plant.wait(1)
        return not any(plant.hub.undelivered(each, 1) for each in plant.store_takers)

    plant.store_takers = plant.service.store.archive.deliveries()
    eventually(done)


def kinds(told):
    return [each["type"] for each in told]


def test_a_rise_and_its_return_are_told_once_with_a_link(tmp_path, brisk_alarms):
    name, port = "<b>Pump & 1\nBcc: x", free_port()
    with (
        webhook(port) as told,
        mailbox() as (address, mails),
        Plant(None, path=config_of(tmp_path, hook_url(port), address, name=name)) as plant,
    ):
        plant.play(8)
        plant.play(3, 0.001)
        plant.play(8)
        settled(plant)
        assert not told
        plant.play(5, 10)
        settled(plant)
        plant.play(16)
        settled(plant)
    assert (kinds(told), len(mails)) == (["failure", "success"], 2)
    assert "https://plant.example/pumps/point?name=%3Cb%3EPump+%26+1" in told[0]["message"]
    assert (mails[0]["Bcc"], "<b>Pump & 1 Bcc: x" in mails[0]["Subject"]) == (None, True)
    assert "<b>" not in "".join(
        e.get_content() for e in mails[0].walk() if "html" in e.get_content_type()
    )


def test_only_an_outage_that_lasts_is_told(tmp_path):
    with (
        webhook(port := free_port()) as told,
        Plant(None, path=config_of(tmp_path, hook_url(port))) as plant,
    ):
        plant.play(8)
        plant.give(UNPLUGGED)
        plant.wait(500)
        settled(plant)
        assert not told
        plant.wait(200)
        eventually(lambda: told)
        plant.play(8)
        eventually(lambda: kinds(told) == ["warning", "success"])


def test_delivery_outlasts_an_outage_and_a_restart_and_logs_no_secret(tmp_path, caplog):
    caplog.set_level(0)
    away, there = free_port(), free_port()
    path = config_of(tmp_path, hook_url(away), hook_url(there))
    with webhook(there) as prompt:
        with Plant(None, path=path) as plant:
            plant.raise_alarm()
            eventually(lambda: plant.wait(1) or (prompt and "notify" in plant.troubles()))
            assert "line 3" in plant.troubles()["notify"]
        with webhook(away) as late, Plant(None, path=path) as plant:
            settled(plant)
    assert kinds(prompt) == kinds(late) == ["failure"]
    stored = b"".join(each.read_bytes() for each in (tmp_path / "state").glob("*.*"))
    assert SECRET not in caplog.text + stored.decode(errors="replace")


def test_a_flood_waits_and_then_goes_as_one_message(tmp_path, monkeypatch):
    monkeypatch.setattr(notify, "AT_ONCE", 1)
    monkeypatch.setattr(notify, "THEN_EVERY_S", 2)
    with (
        webhook(port := free_port()) as told,
        Plant(None, path=config_of(tmp_path, hook_url(port))) as plant,
    ):
        began_s = time.monotonic()
        for number in range(8):
            plant.hub.report(f"subject{number}", "It fails.")
            plant.wait(1)
            time.sleep(0.04)
        settled(plant)
        assert len(told) <= 2 + (time.monotonic() - began_s) / 2
    assert "".join(each["message"] for each in told).count("It fails.") == 8


def test_one_command_sends_a_test_and_the_unit_knows_the_needs(tmp_path, in_process):
    path = config_of(tmp_path, hook_url(port := free_port()))
    assert SECRET not in in_process("service", "notify", path, status=1).stdout
    with webhook(port) as told:
        in_process("service", "notify", path)
    needs = read_needs(path)
    assert (len(told), needs.network, needs.files) == (
        1,
        True,
        {"notify.urls_file": tmp_path / "urls"},
    )


@pytest.mark.parametrize("urls", [[], [f"nothing://{SECRET}"]])
def test_a_bad_address_is_refused_without_quoting_it(tmp_path, urls):
    with pytest.raises(UsageError, match="urls_file") as refused:
        check_start(load_config(config_of(tmp_path, *urls)))
    assert SECRET not in str(refused.value)
