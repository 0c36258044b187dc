import numpy as np
import pytest
import soundfile

from edgediag.signal.simulator import Condition, random_machine, simulate

RATE_HZ = 12000


@pytest.fixture(scope="session")
def rigs(tmp_path_factory):
    """Two simulated rigs, each with one healthy bearing and two with a damaged outer race."""
    folders = []
    for rig in range(2):
        folder = tmp_path_factory.mktemp("rig")
        machine = random_machine(np.random.default_rng(rig))
        rows = ["path,label,specimen"]
        for number, label in enumerate(["healthy", "outer_race", "outer_race"]):
            condition = Condition(machine.rated_rpm, label)
            samples = simulate(condition, machine, rate_hz=RATE_HZ, seconds=1, seed=number)
            soundfile.write(folder / f"{number}.wav", samples, RATE_HZ, "FLOAT")
            rows.append(f"{number}.wav,{label},bearing{number}")
        (folder / "manifest.csv").write_text("\n".join(rows))
        folders.append(folder)
    return folders
