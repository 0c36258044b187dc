"""Keeping the database and the waveforms under the size cap."""

from edgediag.service.storage.database import Database
from edgediag.service.storage.waveforms import SOUND_FOLDER, saved_waveforms

# Going below the cap makes pruning rare, which spares the card.
_TARGET_SHARE = 0.9
# Without it, a year of waveforms would leave no trend at all.
_DATABASE_SHARE = 0.1
_ROWS_A_STEP = 1000
_UNDELIVERED_ALARM = "kind = 'state' AND standing IS NOT NULL AND sequence > ?"


class Pruner:
    """Works in small steps, so that lowering the cap does not hold up an alarm."""

    def __init__(self, database: Database, cap_bytes: float, busy_s: float) -> None:
        self._database, self.cap_bytes, self._busy_s = database, cap_bytes, busy_s
        self._under_way = False

    def step(self, delivered: int) -> bool:
        """Delete a little if need be, and say whether it did. Alarms after `delivered` stay."""
        limit = self.cap_bytes * (_TARGET_SHARE if self._under_way else 1)
        waveforms = saved_waveforms(self._database.path.parent)
        size = self._database.size()
        sound = list((self._database.path.parent / SOUND_FOLDER).glob("*.wav"))
        files = [*(path for _, path in waveforms), *sound]
        self._under_way = size + sum(path.stat().st_size for path in files) > limit
        if not self._under_way:
            return False
        if size > _DATABASE_SHARE * self.cap_bytes and self._delete_oldest("trends"):
            return True
        # A sound machine's can be taken again, and an alarm's cannot.
        if sound:
            sound[0].unlink()
            return True
        if waveforms:
            sequence, path = waveforms[0]
            with self._database.writing(self._busy_s) as link:
                path.unlink()
                link.execute("UPDATE events SET waveform = NULL WHERE sequence = ?", (sequence,))
            return True
        self._under_way = self._delete_oldest("events", f"NOT ({_UNDELIVERED_ALARM})", delivered)
        return self._under_way

    def _delete_oldest(self, table: str, condition: str = "1", *values: object) -> bool:
        oldest = f"SELECT sequence FROM {table} WHERE {condition} ORDER BY sequence LIMIT ?"
        with self._database.writing(self._busy_s) as link:
            statement = f"DELETE FROM {table} WHERE sequence IN ({oldest})"
            return link.execute(statement, (*values, _ROWS_A_STEP)).rowcount > 0
