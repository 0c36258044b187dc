"""`trend` on folders of folders."""

import pytest

from support.browser import DESKTOP, PHONE, browser, open_report  # noqa: F401
from support.commands import events
from support.monitoring import worsening, write_dated

DESCRIBED = "rpm = 1800\nbearing = 6205\n"
FAILING = (0, 0, 0, 0, 0.2, 0.3, 0.4, 0.4)


@pytest.fixture
def route(tmp_path):
    histories = {
        "fan": (0,) * 6,
        "mill": (*FAILING, 0, 0),
        "pump/drive end": (*FAILING, 2),
        "pump/free end": FAILING[:6],
    }
    for name, severities in histories.items():
        write_dated(tmp_path / "route" / name, worsening(*severities))
    (tmp_path / "route/pump/machine.toml").write_text(f'name = "P1"\n{DESCRIBED}')
    (tmp_path / "route/mill.toml").write_text(f"{DESCRIBED}repaired = [2024-03-09]")
    return tmp_path / "route"


def test_points_are_ranked_each_with_its_description_and_repairs(in_process, route):
    points = events(in_process("trend", route, "--json").stdout)
    assert [(each["rank"], each["name"], each["state"]) for each in points][:2] == [
        (1, "pump/drive end", "alarm"),
        (2, "pump/free end", "warning"),
    ]
    assert {each["name"]: each["state"] for each in points[2:]} == {"fan": "ok", "mill": "ok"}
    assert points[0]["findings"][0]["part"] == "6205"
    assert points[0]["act_within_s"] < points[1]["act_within_s"]
    rows = in_process("trend", route).stdout.splitlines()[1:]
    assert all(row.startswith(each["name"]) for row, each in zip(rows, points, strict=True))


def test_a_repair_ends_an_alarm_only_from_its_date(in_process, route):
    def state(*more, status=0):
        told = ("--rpm", 1800, "--bearing", 6205, "--json")
        done = in_process("trend", route / "mill", *told, *more, status=status)
        return [each["state"] for each in events(done.stdout, "summary")]

    assert state("--repaired", "2024-03-09") == ["ok"]
    assert state() == state("--repaired", "2024-03-02") != ["ok"]
    assert state("--repaired", "9.3.24", status=2) == []


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_one_report_lists_them_all_even_one_that_cannot_be_read(
    in_process,
    route,
    open_report,  # noqa: F811
    width,
):
    (route / "<b>broken").mkdir()
    (route / "<b>broken/a.wav").write_text("no signal")
    in_process("trend", route, "--report", route / "route.html", status=1)
    names = open_report(route / "route.html", width).locator(".route a").all_inner_texts()
    assert names[:3] == ["pump/drive end", "pump/free end", "<b>broken"]
    assert len(names) == 5
