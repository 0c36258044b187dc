"""One finding about this machine."""

from typing import Literal

from msgspec import Struct

Status = Literal["ok", "warning", "failed"]


class Check(Struct, frozen=True, tag="check"):
    """One finding. After a warning edgediag still works, and after a failure it does not."""

    name: str
    status: Status
    finding: str
    remedy: str | None = None
