"""Finding a board's baud rate from what its bytes look like."""

BAUD_RATES = (
    *(115_200, 9600, 921_600, 230_400, 460_800, 57_600),
    *(1_000_000, 2_000_000, 500_000, 250_000, 38_400, 19_200),
)
"""Likeliest first. Never 1200, which sends many boards into their boot loader."""
_TEXT = bytes(range(32, 127)) + b"\r\n\t"
_NOISE_SHARE = 0.2
# Counted in reads of about a tenth of a second. A boot loader's garbage is over sooner.
_READS = 5


class BaudSearch:
    """At a wrong rate, bytes are noise or do not come at all."""

    def __init__(self, first: int) -> None:
        self._rates = [first, *(each for each in BAUD_RATES if each != first)]
        self._step = self._evidence = 0

    @property
    def baud(self) -> int:
        """The rate to listen at now."""
        return self._rates[self._step % len(self._rates)]

    @property
    def rounds(self) -> int:
        """How often every rate has been tried."""
        return self._step // len(self._rates)

    @property
    def is_at_start(self) -> bool:
        """Whether too little noise has come to leave the first rate."""
        return not self._step

    def hear(self, data: bytes) -> None:
        """Weigh one read in which no protocol was recognised."""
        if is_noise(data) or (not data and self.baud != self._rates[0]):
            self._evidence += 1
        elif data:
            self._evidence = 0
        # Later rounds listen longer, for boards that send seldom.
        if self._evidence >= _READS << min(self.rounds, 3):
            self._step, self._evidence = self._step + 1, 0


def is_noise(data: bytes) -> bool:
    """Whether these bytes are no text."""
    return len(data.translate(None, _TEXT)) > _NOISE_SHARE * len(data)
