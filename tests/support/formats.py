"""Writers of each format, in the shapes that instruments and programs save."""

import json

import h5py
import nptdms
import numpy as np
import scipy.io
import soundfile


def write_mat5(path, variables, **options):
    scipy.io.savemat(path, variables, **{"do_compression": True, "appendmat": False, **options})


def write_mat73(path, variables):
    """HDF5 behind MATLAB's header: transposed arrays, UTF-16 text, and references in lists."""

    def store(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field, each in value.items():
                store(node, field, each)
        elif isinstance(value, list) and isinstance(value[0], dict):
            node, kind = group.create_group(name), "struct"
            for field in value[0]:
                node[field] = referred([each[field] for each in value])
        elif isinstance(value, list):
            node, kind = group.create_dataset(name, data=referred(value)), "cell"
        elif isinstance(value, str):
            codes = np.frombuffer(value.encode("utf-16-le"), "<u2")
            node, kind = group.create_dataset(name, data=codes[:, None]), "char"
        else:
            data = np.atleast_2d(np.asarray(value, float)).T
            node, kind = group.create_dataset(name, data=data, compression="gzip"), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    def referred(values):
        pool = file.require_group("#refs#")
        return np.array(
            [[store(pool, str(len(pool)), each).ref] for each in values], h5py.ref_dtype
        )

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            store(file, name, value)
    with path.open("r+b") as raw:
        raw.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def write_npz(path, variables):
    with path.open("wb") as file:
        np.savez_compressed(file, **variables)


def records(rows):
    """A list of dicts as the array of structs that scipy saves."""
    return np.array([tuple(row.values()) for row in rows], [(name, object) for name in rows[0]])


def write_tdms(path, channels, segments=1):
    """`channels` maps a name to its samples and properties."""
    with path.open("wb") as file, nptdms.TdmsWriter(file) as writer:
        for part in range(segments):
            writer.write_segment(
                [
                    nptdms.ChannelObject("Rig", name, np.array_split(data, segments)[part], more)
                    for name, (data, more) in channels.items()
                ]
            )


def write_edge_impulse(path, columns, rate_hz):
    payload = {
        "interval_ms": 1000 / rate_hz,
        "sensors": [{"name": name, "units": "m/s2"} for name in columns],
        "values": np.column_stack(list(columns.values())).tolist(),
    }
    path.write_text(json.dumps({"protected": {"ver": "v1"}, "payload": payload}))


def lvm_text(segments, rate_hz, *, times=False, unit="m/s^2"):
    """`segments` maps each one's start in seconds to its named columns."""
    lines = ["LabVIEW Measurement\t", "Separator\tTab", "Time\t09:00:00", "***End_of_Header***\t"]
    for start_s, columns in segments.items():
        tags = {
            "Date": "2024/03/01",
            "Time": f"09:00:{start_s:019.16f}",
            "Y_Unit_Label": unit,
            "X_Dimension": "Time",
            "X0": "0.0000000000000000E+0",
            "Delta_X": f"{1 / rate_hz:.6E}",
        }
        lines += ["\t", *(tag + f"\t{text}" * len(columns) for tag, text in tags.items())]
        lines += ["***End_of_Header***\t", "\t".join(["X_Value", *columns, "Comment"])]
        for number, row in enumerate(zip(*columns.values(), strict=True)):
            time = f"{start_s + number / rate_hz:.6f}" if times else ""
            lines.append("\t".join([time, *(f"{value:.6f}" for value in row)]))
    return "\r\n".join(lines) + "\r\n"


def uff_record(name, samples, rate_hz, *, binary=False, function=1, unit="m/s²"):
    data = np.asarray(samples, "<f4")
    axis = "{:10}    0    0    0 {:20} {:20}".format
    header = [
        "    -1",
        f"    58b     1     2          11{data.nbytes:12}     0     0{0:12}{0:12}"
        if binary
        else "    58",
        name,
        *["NONE"] * 4,
        f"{function:5}         0    0         0 Pump               3   3 NONE               0   0",
        f"{2:10}{len(data):10}{1:10}{0:13.5E}{1 / rate_hz:13.5E}{0:13.5E}",
        axis(17, "Time", "s"),
        axis(12, "Acceleration", unit),
        *[axis(0, "NONE", "NONE")] * 2,
    ]
    rows = ("".join(f"{x:13.5E}" for x in data[at : at + 6]) for at in range(0, len(data), 6))
    body = data.tobytes() if binary else ("\r\n".join(rows) + "\r\n").encode()
    return ("\r\n".join(header) + "\r\n").encode("cp1252") + body + b"    -1\r\n"


def _write_npy(path, x, rate_hz):
    table = np.rec.fromarrays([np.arange(len(x)) / rate_hz, x], names="time,x")
    with path.open("wb") as file:
        np.save(file, table)


WRITERS = {
    "a.wav": lambda path, x, hz: soundfile.write(path, x, hz, "PCM_24", format="WAV"),
    "a.flac": lambda path, x, hz: soundfile.write(path, x, hz, "PCM_24", format="FLAC"),
    "v4.mat": lambda path, x, hz: write_mat5(path, {"x": x, "fs": float(hz)}, format="4"),
    "v6.mat": lambda path, x, hz: write_mat5(path, {"s": {"x": x, "fs": hz}}, do_compression=False),
    "v7.mat": lambda path, x, hz: write_mat5(path, {"Fs": hz, "x": x[:, None]}),
    "v73.mat": lambda path, x, hz: write_mat73(path, {"s": {"x": x, "fs": hz}}),
    "a.npy": _write_npy,
    "a.npz": lambda path, x, hz: write_npz(path, {"sample_rate": hz, "x": x}),
    "a.json": lambda path, x, hz: write_edge_impulse(path, {"x": x}, hz),
    "a.lvm": lambda path, x, hz: path.write_text(lvm_text({0: {"x": x}}, hz)),
    "a.tdms": lambda path, x, hz: write_tdms(path, {"x": (x, {"wf_increment": 1 / hz})}, 3),
    "ascii.uff": lambda path, x, hz: path.write_bytes(uff_record("x", x, hz)),
    "binary.uff": lambda path, x, hz: path.write_bytes(uff_record("x", x, hz, binary=True)),
}
"""For each kind of file, a function that saves one channel with its rate."""
