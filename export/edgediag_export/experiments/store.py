"""Finished runs on disk, shared between tables, commands and processes."""

import fcntl
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch
from torch import nn

from edgediag.atomic import replacing
from edgediag.errors import DataError, UsageError
from edgediag.spreading.capacity import Load
from edgediag.spreading.spread import spread
from edgediag_export.experiments.pool import Pool
from edgediag_export.experiments.runs import Result, Run, new_network, perform
from edgediag_export.training.fitting import best_device
from edgediag_export.training.load import can_fork, training_load

FORMAT = 1
"""Part of every key. Raise it when the same run would be stored otherwise or give other figures."""
# What runs had before a recipe could say so. Left out of a key, so that those are still found.
_UNSAID = {"scaling": "standardise", "label_smoothing": 0}
# A run without augmentation uses none of the recipe's noise, so a new default must not lose it.
_UNUSED_NOISE = {"snr_range_db": (-10, 15), "clean_share": 0.25}


@dataclass(frozen=True)
class _Stored:
    format: int
    data: str
    run: Run
    result: Result


class Store:
    """The runs on one pool, in a folder that may hold those on others too."""

    def __init__(self, folder: Path, pool: Pool) -> None:
        if folder.exists() and not folder.is_dir():
            raise UsageError(
                f"{folder} is not a folder. Give a folder for the runs.", setting="work"
            )
        self.pool = pool
        self._folder = folder
        self._layers: dict[str, str] = {}

    def result(self, run: Run) -> Result | None:
        """What the run gave, if it has finished."""
        path = self._path(run, ".json")
        try:
            return msgspec.json.decode(path.read_bytes(), type=_Stored).result
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise DataError(f"{path} is damaged ({error}). Delete it to run it again.") from error

    def network(self, run: Run) -> nn.Module:
        """The best epoch of a finished run. Only those of the first seed and fold are kept."""
        network = new_network(run.arch, self.pool)
        network.load_state_dict(torch.load(self._path(run, ".pt"), "cpu", weights_only=True))
        return network.eval()

    def complete(self, runs: Iterable[Run]) -> Iterator[tuple[Run, Result]]:
        """Do the runs that are missing side by side, and yield in turn each that was done here.

        Those that another process is doing are left to the end, then waited for, or taken over if
        that process has died.
        """
        waiting = list(runs)
        for name in {run.arch for run in waiting}:
            self._layers_of(name)  # Refuses a wrong name before any training.
        self._folder.mkdir(parents=True, exist_ok=True)
        waiting = [run for run in waiting if self.result(run) is None]
        with spread(
            lambda run, _: self._attempt(run, fcntl.LOCK_EX | fcntl.LOCK_NB),
            waiting,
            self._load(waiting),
            name=lambda run: f"{run.arch} with seed {run.recipe.seed}",
        ) as results:
            yield from ((r, result) for r, result in zip(waiting, results, strict=True) if result)
        for run in waiting:
            if self.result(run) is None and (result := self._attempt(run, fcntl.LOCK_EX)):
                yield run, result

    def _load(self, runs: list[Run]) -> Load | None:
        if len(runs) < 2 or not can_fork(max(run.recipe.threads for run in runs)):
            return None
        samples = self.pool.windows.samples
        _, channels, window = samples.shape
        batch = max(run.recipe.windows_per_batch(window) for run in runs)
        drawn = [min(run.windows * len(self.pool.labels), len(samples)) for run in runs]
        passes = sum(run.recipe.epochs * count for run, count in zip(runs, drawn, strict=True))
        return training_load(
            [new_network(name, self.pool) for name in {run.arch for run in runs}],
            (batch, channels, window),
            passes // batch,
            max(drawn) * samples[0].nbytes,
        )

    def _attempt(self, run: Run, mode: int) -> Result | None:
        # The file stays: were it removed, two processes could lock two files of one name.
        with self._path(run, ".lock").open("a") as lock:
            try:
                fcntl.flock(lock, mode)
            except BlockingIOError:
                return None
            if self.result(run) is not None:
                return None
            result, network = perform(run, self.pool)
            if run.recipe.seed == run.fold == 0:
                with replacing(self._path(run, ".pt")) as scratch, scratch.open("wb") as file:
                    torch.save(network.state_dict(), file)
            with replacing(self._path(run, ".json")) as scratch:
                stored = _Stored(FORMAT, self.pool.digest, run, result)
                scratch.write_bytes(msgspec.json.encode(stored))
            return result

    def _layers_of(self, arch: str) -> str:
        if arch not in self._layers:
            self._layers[arch] = repr(new_network(arch, self.pool))
        return self._layers[arch]

    def _path(self, run: Run, suffix: str) -> Path:
        facts = msgspec.to_builtins(run)
        facts["recipe"] = dict(e for e in facts["recipe"].items() if e not in _UNSAID.items())
        if not run.augmented:
            facts["recipe"] |= _UNUSED_NOISE
        key = (FORMAT, self.pool.digest, facts, self._layers_of(run.arch), best_device().type)
        return self._folder / f"{hashlib.sha256(msgspec.json.encode(key)).hexdigest()[:24]}{suffix}"
