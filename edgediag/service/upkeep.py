"""When the ledger is committed and pruned, and what is reported of the disk."""

from collections.abc import Callable, Sequence

from edgediag.service.hub import Hub
from edgediag.service.journal import Journal
from edgediag.service.store.pruning import Pruner

BATCH_S = 900.0
RETRY_S = 5.0
_SIZE_CHECK_S = 60.0


class Upkeep:
    """`save` hands every point's record to the ledger. `outputs` are those that take events."""

    def __init__(
        self,
        journal: Journal,
        hub: Hub,
        save: Callable[[], None],
        cap_bytes: float,
        outputs: Sequence[str],
    ) -> None:
        self._journal, self._ledger, self._steady = journal, journal.ledger, journal.clock.steady
        self._hub, self._save, self._outputs = hub, save, outputs
        self._pruner = Pruner(self._ledger.database, cap_bytes)
        self._flushed_s = self._size_check_s = self._steady()

    def flush(self) -> bool:
        """Commit now."""
        self._flushed_s = self._steady()
        self._save()
        return self._ledger.commit()

    def trouble(self) -> str | None:
        """What is wrong with the disk, if anything is."""
        ledger = self._ledger
        return ledger.failure and (
            f"Cannot write to {ledger.database.path}: {ledger.failure}. Monitoring goes on, but "
            "what is new is held in memory only."
        )

    def step(self) -> None:
        """Do what is due."""
        ledger, now_s = self._ledger, self._steady()
        pause_s = RETRY_S if ledger.failure else 0 if ledger.is_due else BATCH_S
        if now_s - self._flushed_s >= pause_s:
            self.flush()
        if now_s >= self._size_check_s:
            self._size_check_s = now_s + _SIZE_CHECK_S
            with ledger.surviving():
                if self._pruner.step(ledger.delivered(self._outputs)):
                    self._size_check_s = now_s
        self._hub.report("disk", self.trouble())
        self._hub.report("database", ledger.damage)
        if ledger.dropped and not ledger.failure:
            message = (
                f"{ledger.dropped:,} rows of history were lost while nothing could be written."
            )
            ledger.dropped = 0
            self._journal.announce("trouble", message, cause="history")
