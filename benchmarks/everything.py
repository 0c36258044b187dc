"""Processor time, wall time and peak memory of all that users call, beside an earlier commit.

    python benchmarks/everything.py [NAME ...] [--against COMMIT | --alone] [--size SIZE] [--docs]

A NAME picks the cases whose names hold it, such as `stream` or `with folds`. The two sides take
turns, and a short case is repeated for its median. Each side trains and exports its own model.
Linux only.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import astuple
from pathlib import Path
from statistics import median

from everything_cases import SIZES, Board, Case, EachFile, Input, Product, cases
from processes import Cost, cost_of

PROJECT = Path(__file__).resolve().parents[1]
RELEASE = "a590db5"
MOST_TURNS, TURNS_WITHIN_S = 5, 2
FIGURES = {"Processor s": ".2f", "Wall s": ".2f", "Peak MB": ".0f"}


class Side:
    """One tree of sources, and the folder that its cases run in."""

    def __init__(self, tree: Path, work: Path, name: str) -> None:
        self._inputs, self._folder = work / "inputs", work / f"runs-{name}"
        shutil.rmtree(self._folder, ignore_errors=True)
        self._environment = _environment(tree)
        self._done: set[Case] = set()
        subprocess.run(["make", "--silent", "kernels"], cwd=tree, check=True)
        # As installing would.
        _python(tree, "-m", "compileall", "-q", tree / "edgediag", tree / "export")

    def run(self, case: Case) -> Cost:
        """In an empty folder. A failure's CalledProcessError holds the end of its messages."""
        folder = self._folder_of(case)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with ExitStack() as stack:
            words = [word for each in case.words for word in self._spelled(each, stack)]
            log = stack.enter_context((folder / "printed").open("w"))
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": log}
            try:
                cost = cost_of(
                    [sys.executable, *words], cwd=folder, env=self._environment, **streams
                )
            except subprocess.CalledProcessError as error:
                error.stderr = Path(log.name).read_text()[-1000:]
                raise
        self._done.add(case)
        return cost

    def _folder_of(self, case: Case) -> Path:
        return self._folder / re.sub(r"\W+", "-", f"{case.name} {case.given}")

    def _spelled(self, word: object, stack: ExitStack) -> list:
        match word:
            case Input():
                return [_made(word, self._inputs)]
            case EachFile(folder):
                return sorted(_made(folder, self._inputs).iterdir())
            case Product(case, name):
                if case not in self._done:
                    self.run(case)
                return [self._folder_of(case) / name]
            case Board(options):
                command = [sys.executable, "-m", "edgediag", "simulate", "--pty", *options.split()]
                streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
                board = subprocess.Popen(command, env=_environment(PROJECT), **streams)
                stack.enter_context(board)
                stack.callback(board.terminate)
                return [board.stdout.readline().strip()]
        return word.split() if isinstance(word, str) else [word]


def _environment(tree: Path) -> dict[str, str]:
    """A user's, which sets no number of threads."""
    plain = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    return plain | {"PYTHONPATH": os.pathsep.join(map(str, (tree, tree / "export")))}


def _python(tree: Path, *words: object) -> None:
    subprocess.run([sys.executable, *map(str, words)], env=_environment(tree), check=True)


def _made(wanted: Input, folder: Path) -> Path:
    """By another process, so that this one stays small."""
    path, partial = folder / wanted.name, folder / f"partial-{wanted.name}"
    if not path.exists():
        folder.mkdir(exist_ok=True)
        maker = Path(__file__).with_name("everything_inputs.py")
        _python(PROJECT, maker, wanted.maker, partial, *wanted.sizes)
        partial.rename(path)
    return path


def _unpacked(commit: str, work: Path) -> Path:
    def git(*words: str) -> bytes:
        done = subprocess.run(["git", *words], cwd=PROJECT, stdout=subprocess.PIPE)
        if done.returncode:
            sys.exit(f"This clone has no commit {commit}. Fetch it, or give --alone.")
        return done.stdout

    tree = work / git("rev-parse", "--verify", f"{commit}^{{commit}}").decode().strip()
    if not tree.exists():
        tree.mkdir()
        subprocess.run(["tar", "-x"], input=git("archive", tree.name), cwd=tree, check=True)
    return tree


def measure(case: Case, sides: list[Side], most_turns: int) -> list[Cost | None]:
    """Each side's medians. An earlier commit that cannot do it has none."""
    costs: dict[Side, list[Cost]] = {side: [] for side in sides}
    for _ in range(most_turns):
        for side in list(costs):
            try:
                costs[side].append(side.run(case))
            except subprocess.CalledProcessError as error:
                if side is sides[-1]:
                    sys.exit(f"{case.name} ended with status {error.returncode}:\n{error.stderr}")
                del costs[side]
        if sum(each.wall_s for own in costs.values() for each in own) > TURNS_WITHIN_S:
            break
    return [
        Cost(*map(median, zip(*map(astuple, costs[side]), strict=True))) if side in costs else None
        for side in sides
    ]


def row(case: Case, costs: list[Cost | None]) -> str:
    """With two sides, each figure is the earlier, the present, and their ratio."""
    cells = [case.name, case.given]
    for index, form in enumerate(FIGURES.values()):
        values = [cost and astuple(cost)[index] for cost in costs]
        text = " → ".join("none" if each is None else format(each, form) for each in values)
        compared = len(values) == 2 and values[0]
        cells.append(f"{text} (**{values[1] / values[0]:.2f}**)" if compared else text)
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--against", default=RELEASE, metavar="COMMIT")
    parser.add_argument("--alone", action="store_true", help="measure no earlier commit")
    parser.add_argument("--size", choices=SIZES, help="default: small and large")
    parser.add_argument("--work", type=Path, help="a folder to keep the inputs and the commit in")
    parser.add_argument("--docs", action="store_true", help="rewrite the table in docs/figures.md")
    options = parser.parse_intermixed_args()
    every = [
        case for size in ([options.size] if options.size else SIZES[1:]) for case in cases(size)
    ]
    names = list(dict.fromkeys(case.name for case in [*cases("tiny"), *every]))
    for stray in (e for e in options.names if not any(e in case.name for case in every)):
        parser.error(f"No case's name holds {stray!r}. They are: {'; '.join(names)}.")
    chosen = [case for case in every if any(e in case.name for e in options.names or [""])]
    header = [f"| Case | Input | {' | '.join(FIGURES)} |", "|---" * (2 + len(FIGURES)) + "|"]
    print(*header, sep="\n")
    present = []
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        sides = [] if options.alone else [Side(_unpacked(options.against, work), work, "earlier")]
        sides.append(Side(PROJECT, work, "present"))
        for case in sorted(chosen, key=lambda case: names.index(case.name)):
            costs = measure(case, sides, 1 if options.size == "tiny" else MOST_TURNS)
            print(row(case, costs), flush=True)
            present.append(row(case, costs[-1:]))
    if options.docs:
        from latency_report import replace_section

        replace_section(PROJECT / "docs/figures.md", "everything", "\n".join(header + present))


if __name__ == "__main__":
    main()
