"""Releases of our dependencies that pip must not settle for."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize(
    ("name", "machine", "unfit", "fit"),
    [
        ("onnxruntime", "aarch64", "1.26.0", "1.27.0"),
        ("onnxruntime", "x86_64", "1.19.2", "1.20.0"),
        ("pyuff", "aarch64", "2.4.4", "2.4.5"),
        ("paho-mqtt", "aarch64", "2.1.0", "2.2.0"),
        ("typer", "aarch64", "0.17.4", "0.18.0"),
    ],
)
def test_the_oldest_release_allowed_is_the_first_that_works(name, machine, unfit, fit):
    extras = PROJECT["optional-dependencies"].values()
    lines = [*PROJECT["dependencies"], *(line for extra in extras for line in extra)]
    limits = [
        each.specifier
        for each in map(Requirement, lines)
        if each.name == name
        and (not each.marker or each.marker.evaluate({"platform_machine": machine}))
    ]
    assert [all(version in each for each in limits) for version in (unfit, fit)] == [False, True]
