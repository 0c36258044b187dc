"""Which of a point's changes become events. Rations keep a flapping one from flooding the disk."""

from collections.abc import Sequence
from pathlib import Path

from edgediag.diagnosis.alarm import Severity
from edgediag.diagnosis.reading import Reading, Status
from edgediag.errors import EdgediagError
from edgediag.service.clock import Ration
from edgediag.service.feed import explain
from edgediag.service.journal import Journal
from edgediag.service.keeper import Keeper
from edgediag.service.store.waveforms import Clip

_HOUR_S = 3600


class Herald:
    """A rise to warning or alarm is never held back. Any other change waits for its ration."""

    def __init__(self, name: str, keeper: Keeper, journal: Journal, state_dir: Path) -> None:
        self._name, self._keeper, self._journal, self._state_dir = name, keeper, journal, state_dir
        self._told: tuple[str, str, Severity] | None = None
        self._seen: tuple[str, str, Severity] | None = None
        self._changes = 0
        self._clips: list[Clip] = []
        self.refill()

    def refill(self) -> None:
        """Start with full rations."""
        clock = self._journal.clock
        self._plain = Ration(clock, 20, _HOUR_S / 12)
        self._durable = Ration(clock, 12, _HOUR_S / 2)
        self._new_signals = Ration(clock, 10, _HOUR_S)
        self._waveforms = {severity: Ration(clock, 3, 12 * _HOUR_S) for severity in Severity}

    def tell(self, status: Status, t: float, past: Sequence[Reading] = ()) -> None:
        """Announce the point's state if it is news. `past` ends with the reading behind it."""
        keeper = self._keeper
        severity, before = keeper.memory.alarm.severity, keeper.announced.severity
        now = (status.state, status.cause, severity)
        self._changes += now != self._seen
        self._seen = now
        if now == self._told:
            return
        rising = severity > before
        durable = severity != before or status.state == keeper.standing
        if not (self._durable if durable else self._plain).take(regardless=rising):
            return
        words, waveform = [status.message], None
        if rising and past and self._waveforms[severity].take():
            try:
                waveform = self._start_clip(past)
            except (OSError, EdgediagError) as error:
                reason = getattr(error, "strerror", None) or explain(error)
                words.append(f"The waveform was not saved: {reason.rstrip('.')}.")
        if self._changes > 1:
            words.append(f"The state keeps changing: {self._changes - 1:,} changes are not listed.")
        self._told, self._changes = now, 0
        keeper.note_announcement()
        self._journal.announce(
            "state",
            " ".join(words).strip(),
            point=self._name,
            state=status.state,
            cause=status.cause,
            standing=keeper.standing,
            waveform=waveform,
            durable=durable,
            t=t,
        )

    def tell_of_new_signal(self, message: str) -> None:
        """Announce that the baseline was put away."""
        if self._new_signals.take():
            self._journal.announce(
                "reset", message, point=self._name, cause="signal_changed", durable=True
            )

    def extend_clips(self, reading: Reading) -> None:
        """Give a reading to the waveforms that are still being saved."""
        self._clips = [clip for clip in self._clips if clip.add(reading)]

    def close_clips(self) -> None:
        """Finish them with what they have."""
        while self._clips:
            self._clips.pop().close()

    def _start_clip(self, past: Sequence[Reading]) -> str:
        label = f"{self._name} {self._keeper.standing}"
        self._clips.append(Clip(self._state_dir, self._journal.ledger.sequence + 1, label, past))
        return self._clips[-1].name
