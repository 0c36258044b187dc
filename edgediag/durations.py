"""A length of time in words."""

_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


def duration(seconds: float) -> str:
    """In the largest unit of which there are two or more."""
    name, unit_s = next((each for each in _UNITS if seconds >= 2 * each[1]), ("seconds", 1))
    return f"{seconds / unit_s:.0f} {name}"
