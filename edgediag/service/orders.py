"""Acknowledging and resetting, whether or not the service runs."""

import time

from edgediag.errors import EdgediagError
from edgediag.service.clock import Clock
from edgediag.service.config import Config
from edgediag.service.control import Request, ask
from edgediag.service.journal import Journal
from edgediag.service.keeper import Keeper
from edgediag.service.store.folder import FolderInUseError, owning
from edgediag.service.store.ledger import Ledger

_PATIENCE_S = 20.0


def carry_out(config: Config, request: Request) -> str:
    """Have the service do it or, if there is none, do it here. Returns what to tell the user."""
    config.point(request.point)
    deadline_s = time.monotonic() + _PATIENCE_S
    while (answer := ask(config.state_dir, request)) is None:
        if not config.state_dir.exists():
            return f"Nothing is stored in {config.state_dir} yet."
        try:
            with owning(config.state_dir, patience_s=0.2):
                return _carry_out_here(config, request)
        except FolderInUseError:
            # A service that is starting or stopping holds the folder without listening.
            if time.monotonic() > deadline_s:
                raise
    if not answer.ok:
        raise EdgediagError(answer.text)
    return answer.text


def _carry_out_here(config: Config, request: Request) -> str:
    ledger = Ledger(config.state_dir)
    if not ledger.database.size():
        return f"Nothing is stored in {config.state_dir} yet."
    keeper = Keeper(request.point, Journal(ledger, Clock()))
    answer = keeper.reset() if request.action == "reset" else keeper.acknowledge()
    if ledger.failure or not ledger.commit(last=True):
        raise EdgediagError(f"Cannot write to {ledger.database.path}: {ledger.failure}.")
    return f"{ledger.damage or ''} {answer}".strip()
