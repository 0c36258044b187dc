"""Waveforms under what a repair found, with sound ones beside them, as a manifest for training."""

import hashlib
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from edgediag.inference.classes import HEALTHY
from edgediag.service.storage.folder import FILE_MODE, FOLDER_MODE, hand_over
from edgediag.service.storage.waveforms import SEGMENTS_AFTER, SOUND_FOLDER
from edgediag.sources.files import read
from edgediag.sources.files.wav import description_of
from edgediag.sources.files.wav_writer import WavWriter
from edgediag.sources.manifest.appender import ManifestAppender

MANIFEST = "labelled/manifest.csv"
# Before the seconds that raised the alarm, the machine may still have been sound.
_AILING_S = 4 + SEGMENTS_AFTER


def sound_name(point: str) -> str:
    """Of a waveform of the point within its baseline, in the state folder."""
    return f"{SOUND_FOLDER}/{hashlib.sha256(point.encode()).hexdigest()[:16]}.wav"


def label_waveforms(state_dir: Path, point: str, waveforms: Sequence[Path], label: str) -> None:
    """List copies, which the size cap does not delete. The sound one is moved, to be taken anew."""
    manifest, sound = state_dir / MANIFEST, state_dir / sound_name(point)
    manifest.parent.mkdir(FOLDER_MODE, exist_ok=True)
    hand_over(manifest.parent)

    def add(copy: Path, own_label: str) -> None:
        hand_over(copy)
        ManifestAppender(manifest, own_label, None, first=copy).add(copy)
        manifest.chmod(FILE_MODE)
        hand_over(manifest)

    for path in waveforms:
        recording, copy = read(path), manifest.with_name(path.name)
        # It was labelled at an earlier reset.
        with suppress(FileExistsError):
            with closing(WavWriter(copy, stated := description_of(path), mode=FILE_MODE)) as writer:
                writer.write(recording.samples[-round(_AILING_S * stated.rate_hz) :])
            add(copy, label)
    if sound.exists():
        add(sound.replace(manifest.with_name(f"{waveforms[0].stem}-before.wav")), HEALTHY)
