"""What everything.py times: each command and Python call, on a small and a large input."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CALLS = Path(__file__).with_name("everything_calls.py")
SIZES = ("tiny", "small", "large")
TOLD = "--rpm 1770 --bearing 6205 --unit g"
_SUFFIXES = {"recording": ".wav", "table": ".csv"}


@dataclass(frozen=True)
class Input:
    """What a function of everything_inputs.py writes. Both sides read the same."""

    maker: str
    sizes: tuple[object, ...]

    @property
    def name(self) -> str:
        return "-".join(map(str, (self.maker, *self.sizes))) + _SUFFIXES.get(self.maker, "")


@dataclass(frozen=True)
class EachFile:
    """The files in a folder, as a shell's `*` gives them."""

    folder: Input


@dataclass(frozen=True)
class Product:
    """A file that another case wrote. Each side reads its own."""

    case: "Case"
    name: str


@dataclass(frozen=True)
class Board:
    """The port of a simulated board, which sends in real time and is not measured."""

    options: str


@dataclass(frozen=True)
class Case:
    """`words` follow `python`. A string among them may hold several."""

    name: str
    given: str
    words: tuple[str | Path | Input | EachFile | Product | Board, ...]


def cases(size: str) -> Iterator[Case]:
    """Those of one size. A case with no input is only among the small and the tiny."""

    def sized(*values):
        return values[SIZES.index(size)]

    def command(name, given, *words):
        return Case(name, given, ("-m edgediag", *words))

    def call(name, given, *words):
        return Case(name, given, (CALLS, *words))

    seconds = sized(2, 10, 120)
    recording, signal = Input("recording", (seconds,)), f"{seconds} s, 3 axes"

    # Training is cut short, or it would take most of an hour. Its fixed costs then weigh more.
    window, learned_s, epochs = sized((256, 1, 1), (1024, 4, 2), (1024, 4, 2))
    learned = Input("dataset", (learned_s,))
    # INT8 fails its check on a network that has learned little, and export then searches at length.
    precision, trained, exported = sized("fp32", "int8", "int8"), {}, {}
    for arch in ("lmafcnn", "lims-mformer"):
        options = f"--arch {arch} --window {window} --epochs {epochs} --no-folds -o network.pt"
        trained[arch] = command(f"train {arch}", f"{epochs} epochs", "train", learned, options)
        checkpoint = Product(trained[arch], "network.pt")
        options = f"--precision {precision} -o model.onnx"
        exported[arch] = command(f"export {arch}", precision.upper(), "export", checkpoint, options)
    model = Product(exported["lmafcnn"], "model.onnx")

    if size != "large":
        yield command("start-up", "`--help`", "--help")
        yield command("doctor", "", "doctor")
        yield from trained.values()
        yield from exported.values()
        yield command("inspect a model", "LMAFCNN", "inspect", model)
    if size != "small":
        window, dataset_s, epochs = sized((256, 1, 1), None, (1024, 8, 4))
        dataset = Input("dataset", (dataset_s,))
        options = f"--window {window} --epochs {epochs}"
        yield command("train with folds", f"{epochs} epochs", "train", dataset, options)

    scored_s = sized(1, 4, 30)
    scored = Input("dataset", (scored_s,))
    given = f"27 recordings of {scored_s} s, 2 noise levels"
    yield command("evaluate", given, "evaluate", model, scored, "--snr clean -4")
    runs, epochs = sized((2, 1), (1, 2), (4, 6))
    study = f"lims-mformer-table-5 --windows {sized(10, 100, 100)} --seeds {runs} --epochs {epochs}"
    given = f"{runs} of {epochs} epochs"
    yield command("reproduce", given, f"reproduce {study} --data", learned)

    for name, *options in (
        ("stream, told speed and bearing", TOLD),
        ("stream, told nothing", ""),
        ("stream --rpm-range", "--rpm-range 900,1900 --bearing 6307 --unit g"),
        ("stream --model", f"{TOLD} --model", model),
    ):
        yield command(name, signal, "stream --json --file", recording, *options)
    if size != "large":
        live_s = sized(1, 3, None)
        for protocol in ("binary", "text"):
            board = Board(f"--protocol {protocol} --rate 25600 --axes 3")
            options = f"stream --json --rate 25600 --max-windows {live_s} --port"
            yield command(f"stream --port, {protocol}", f"{live_s} s, 3 axes", options, board)
    yield command("analyze", signal, "analyze", recording, TOLD)
    yield command("analyze --report", signal, "analyze", recording, TOLD, "--report a.html")
    yield command("classify one --model", signal, "classify", recording, "--model", model)

    count, each_s, axes = sized((3, 1, 1), (60, 2, 1), (60, 6, 3))
    files = EachFile(Input("recordings", (count, each_s, axes)))
    given = f"{count} files of {each_s} s, {'1 axis' if axes == 1 else '3 axes'}"
    yield command("classify", given, "classify", files)
    yield command("classify --model", given, "classify", files, "--model", model)
    count = sized(3, 8, 100)
    yield command("trend", f"{count} snapshots", "trend", Input("snapshots", (count,)), TOLD)
    if size != "small":
        points, count = sized((2, 2), None, (6, 10))
        given = f"{points} points of {count} snapshots"
        yield command("trend on a route", given, "trend", Input("route", (points, count)), TOLD)

    yield command("inspect", signal, "inspect", recording)
    yield command("record --file", signal, "record -o copy.wav --file", recording)
    options = f"--fault outer_race --axes 3 --rate 25600 --seconds {seconds}"
    yield command("simulate", signal, "simulate -o motor.wav", options)

    yield call("edgediag.read", signal, "read", recording)
    yield call("edgediag.analyze", signal, "analyze", recording)
    yield call("edgediag.Monitor", signal, "monitor", recording)
    count = sized(10, 100, 10_000)
    yield call(
        "edgediag.Classifier", f"{count:,} windows", "classifier", model, recording, str(count)
    )

    megabytes = sized(1, 2, 50)
    for style in ("seconds", "german", "stamps")[: sized(3, 1, 3)]:
        table = Input("table", (megabytes, style))
        yield command(f"inspect a table, {style}", f"{megabytes} MB", "inspect", table)
    if size != "small":
        thousands = sized(4, None, 4000)
        for channels, samples in ((1, 200), (3, 32)):
            wire = Input("packets", (thousands, channels, samples))
            name = f"binary decoder, {channels} x {samples} a packet"
            yield call(name, f"{thousands:,}k samples", "decode binary", wire, str(thousands))
        thousands = sized(4, None, 1000)
        for dialect in ("column", "commas", "labelled"):
            wire, name = Input("lines", (thousands, dialect)), f"text decoder, {dialect}"
            yield call(name, f"{thousands:,}k lines", "decode text", wire, str(thousands))
