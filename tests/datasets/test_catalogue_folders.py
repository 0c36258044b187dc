"""`--from`, archives, and what a fetch leaves on the disk."""

import io
import shutil
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from edgediag.errors import DataError, UsageError
from edgediag_export.datasets.catalogue import DATASETS
from edgediag_export.datasets.catalogue.fetch import fetch
from edgediag_export.datasets.recordings import load_recordings
from support.datasets import contents, make_official, rar, write_dataset
from support.requirements import require_program

UESTC = DATASETS["uestc"]


@pytest.fixture
def files(tmp_path):
    return contents(write_dataset("uestc", tmp_path / "clean"))


@pytest.fixture
def bsdtar():
    require_program("bsdtar", "libarchive-tools")


def lay_out(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def zipped(members):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as opened:
        for name, data in members.items():
            opened.writestr(name, data)
    return archive.getvalue()


def tarred(members):
    """Text stands for a link to that path."""
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as opened:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(data, str):
                entry.type, entry.linkname, data = tarfile.SYMTYPE, data, b""
            entry.size = len(data)
            opened.addfile(entry, io.BytesIO(data))
    return archive.getvalue()


def nested(files):
    return {f"Данные [1]/{name[0]}/{name.swapcase()}": data for name, data in files.items()}


@pytest.mark.parametrize(
    "pack",
    [
        nested,
        lambda files: {**nested(files), **files, ".Trash/N_800_1.mat": b"old"},
        lambda files: {"a b/All.ZIP": zipped(nested(files)), "a b/0.zip": b"unrelated, broken"},
        lambda files: {"all.tar.gz": tarred({f"/{name}": data for name, data in files.items()})},
        lambda files: {"all.zip": zipped({"é [x].rar": rar({f"D/{n}": files[n] for n in files})})},
    ],
    ids=["nested", "twice", "zip", "tar", "rar in zip"],
)
def test_any_layout_gives_the_same_dataset_and_is_left_as_it_was(tmp_path, files, bsdtar, pack):
    layout = pack(files)
    mine = lay_out(tmp_path / "mine", layout)
    (mine / "loop").symlink_to(mine)
    fetch(UESTC, tmp_path / "a", source=tmp_path / "clean")
    fetch(UESTC, tmp_path / "b", source=mine)
    assert contents(tmp_path / "b") == contents(tmp_path / "a")
    assert contents(mine) == layout


def test_missing_files_are_named_and_nothing_is_made(tmp_path, files):
    del files["I_800_1.mat"], files["B_1400_1.mat"]
    with pytest.raises(DataError, match=r"lacks 2 of the 16 .*: I_800_1.mat, B_1400_1.mat\."):
        fetch(UESTC, tmp_path / "home", source=lay_out(tmp_path / "mine", files))
    assert not any((tmp_path / "home").iterdir())


def test_a_missing_bearing_is_named_by_its_archive(tmp_path):
    dataset = DATASETS["paderborn-artificial"]
    names = [part.name for part in dataset.parts if "KA05" not in part.name][1:]
    with pytest.raises(DataError, match=r": N15_M01_F10_KI01_1.mat, all of KA05.rar\."):
        fetch(dataset, tmp_path, source=lay_out(tmp_path / "mine", dict.fromkeys(names, b"")))


def test_a_file_cut_short_is_named(tmp_path, files):
    files["O_800_1.mat"] = files["O_800_1.mat"][:3000]
    with pytest.raises(DataError, match=r"mine/O_800_1\.mat"):
        fetch(UESTC, tmp_path / "home", source=lay_out(tmp_path / "mine", files))
    assert not any((tmp_path / "home").iterdir())


def test_the_checksum_settles_rival_and_renamed_files(tmp_path, files, monkeypatch):
    layout = {**files, "old/N_800_1.mat": files["B_800_1.mat"]}
    mine = lay_out(tmp_path / "mine", layout)
    with pytest.raises(DataError, match=r"differ, and either could be N_800_1\.mat"):
        fetch(UESTC, tmp_path, source=mine)
    make_official(monkeypatch, files)
    (mine / "I_800_1.mat").rename(mine / "inner, slow.mat")
    assert fetch(UESTC, tmp_path, source=mine).unofficial == ()
    assert files.items() <= contents(tmp_path / "uestc").items()


def test_the_other_rig_of_the_spectraquest_repository_is_not_taken(tmp_path):
    write_dataset("spectraquest", tmp_path / "mine" / "Self-built dataset", 1500)
    with pytest.raises(DataError, match="lacks 21 of the 21"):
        fetch(DATASETS["spectraquest"], tmp_path, source=tmp_path / "mine")
    write_dataset("spectraquest", tmp_path / "mine" / "SpectraQuest MFS dataset", 1200)
    fetched = fetch(DATASETS["spectraquest"], tmp_path, source=tmp_path / "mine")
    assert {len(each.samples) for each in load_recordings(fetched.manifest)} == {1200}


@pytest.mark.parametrize("way", ["parent", "absolute", "through a link", "link"])
def test_an_archive_reaches_nothing_outside_its_folder(tmp_path, files, bsdtar, way):
    name, outside = "N_800_1.mat", lay_out(tmp_path / "outside", {"N_800_1.mat": b"mine"})
    members = {
        "parent": {f"../../../../outside/{name}": b"theirs"},
        "absolute": {f"{outside}/{name}": b"theirs"},
        "through a link": {"door.zip": str(outside), f"door.zip/{name}": b"theirs"},
        "link": {name: str(tmp_path / "clean" / name)},
    }[way]
    del files[name]
    mine = lay_out(tmp_path / "mine", {**files, "a.tgz": tarred(members)})
    with pytest.raises(DataError, match=name):
        fetch(UESTC, tmp_path / "home", source=mine)
    assert contents(outside) == {name: b"mine"}


def test_a_damaged_archive_gives_no_file(tmp_path, files, bsdtar):
    changed = bytearray(zipped(files))
    changed[3000] ^= 1
    mine = lay_out(tmp_path / "mine", {"a.zip": changed, "b.rar": rar(files)[:-3000]})
    with pytest.raises(DataError, match=r"lacks 16 .* a\.zip cannot be .*CRC.* b\.rar cannot be"):
        fetch(UESTC, tmp_path, source=mine)


def test_a_bad_file_in_an_archive_is_named_by_that_archive(tmp_path, files, bsdtar):
    mine = lay_out(tmp_path / "mine", {"a.zip": zipped({**files, "O_800_1.mat": b"<html>"})})
    with pytest.raises(DataError, match=r"^a\.zip/O_800_1\.mat is not"):
        fetch(UESTC, tmp_path, source=mine)


def test_archives_within_archives_have_an_end(tmp_path, files, bsdtar):
    for _ in range(4):
        files = {"a.zip": zipped(files)}
    with pytest.raises(DataError, match="too many other archives"):
        fetch(UESTC, tmp_path, source=lay_out(tmp_path / "mine", files))


def test_a_missing_unpacker_matters_only_for_packed_files(tmp_path, files, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    mine = lay_out(tmp_path / "mine", {"a.rar": rar(files)})
    with pytest.raises(DataError, match="install libarchive-tools"):
        fetch(UESTC, tmp_path, source=mine)
    assert fetch(UESTC, tmp_path, source=lay_out(mine, files)).recordings == 16


def test_nothing_that_is_there_is_overwritten(tmp_path, files):
    theirs = lay_out(tmp_path / "a" / "uestc", {"manifest.csv": b"path,label\n"})
    with pytest.raises(UsageError, match="left alone"):
        fetch(UESTC, tmp_path / "a", source=tmp_path / "clean")
    assert contents(theirs) == {"manifest.csv": b"path,label\n"}

    manifest = fetch(UESTC, tmp_path / "b", source=tmp_path / "clean").manifest
    manifest.write_text("path,label\nN_800_1.mat,good\n")
    again = fetch(UESTC, tmp_path / "b", source=tmp_path / "clean")
    assert (again.is_new, again.recordings) == (False, 1)
    (manifest.parent / "N_800_1.mat").unlink()
    with pytest.raises(DataError, match="fetch it again"):
        fetch(UESTC, tmp_path / "b", source=tmp_path / "clean")


def test_a_second_fetch_does_not_disturb_the_first(tmp_path, files):
    def add(*arguments):
        with pytest.raises(DataError, match="Another fetch"):
            fetch(UESTC, tmp_path, source=tmp_path / "clean")
        UESTC.add(*arguments)

    assert fetch(replace(UESTC, add=add), tmp_path, source=tmp_path / "clean").recordings == 16


def test_a_name_stands_for_the_fetched_dataset_unless_a_folder_has_it(tmp_path, files, monkeypatch):
    monkeypatch.setenv("EDGEDIAG_DATASETS", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DataError, match="`edgediag dataset fetch uestc`"):
        list(load_recordings(Path("uestc")))
    fetch(UESTC, tmp_path / "home", source=tmp_path / "clean")
    assert len(list(load_recordings(Path("UESTC")))) == 16
    shutil.copytree(tmp_path / "clean", tmp_path / "uestc" / "mine")
    assert {each.label for each in load_recordings(Path("uestc"))} == {"mine"}
