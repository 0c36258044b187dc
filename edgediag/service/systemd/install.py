"""Installing the service: every check first, then its user, state folder, udev rule and unit."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from edgediag.atomic import replacing
from edgediag.errors import EdgediagError
from edgediag.service.clock import Clock
from edgediag.service.config import load_config
from edgediag.service.loading import load_setup
from edgediag.service.systemd.unit import (
    ENVIRONMENT_FILE,
    HEADER,
    IIO_GROUP,
    SPI_GROUP,
    UNIT_NAME,
    USER,
    Needs,
    device_groups,
    lies_in,
    read_needs,
    render_unit,
)

UNIT_FILE = Path("/etc/systemd/system", UNIT_NAME)
RULE_FILE = Path("/etc/udev/rules.d/90-edgediag-iio.rules")
SPI_RULE_FILE = RULE_FILE.with_name("90-edgediag-spi.rules")
_RULE = f"""\
# Written by edgediag. An IIO device is set up through its attributes, which belong to root.
SUBSYSTEM=="iio", ACTION!="remove", GROUP="{IIO_GROUP}", MODE="0660", \\
  RUN+="/bin/chgrp -R {IIO_GROUP} /sys%p", RUN+="/bin/chmod -R g+w /sys%p"
"""
_SPI_RULE = f"""\
# Written by edgediag. Raspberry Pi OS does this itself, and other systems do not.
SUBSYSTEM=="spidev", GROUP="{SPI_GROUP}", MODE="0660"
"""
_EMPTIED_AT_BOOT = ("/tmp", "/run", "/dev/shm")
_REINSTALL = "Install edgediag in a virtual environment in /opt/edgediag, as in docs/service.md."


def run_tool(*command: str | Path) -> None:
    """Run one of the system's own programs, and pass on what it says if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        said = " ".join(done.stderr.split())
        raise EdgediagError(f"`{' '.join(map(str, command))}` failed: {said}")


@dataclass(frozen=True)
class Account:
    """The user as the system under `root` knows it. Paths are as seen from inside that system."""

    root: Path
    uid: int
    gid: int
    groups: tuple[int, ...]

    @classmethod
    def create(cls, root: Path, groups: tuple[str, ...]) -> Self:
        """Add the user, who cannot log in, and the groups, unless they exist."""
        (root / "etc").mkdir(exist_ok=True)
        lines = [f'u {USER} - "edgediag bearing monitor"', *(f"g {name} -" for name in groups)]
        run_tool("systemd-sysusers", f"--root={root}", "--inline", *lines)
        users, known = _table(root / "etc/passwd"), _table(root / "etc/group")
        joined = [row for name, row in known.items() if name in groups or USER in row[3].split(",")]
        gids = tuple(int(row[2]) for row in joined)
        return cls(root, int(users[USER][2]), int(known[USER][2]), gids)

    def outside(self, path: Path) -> Path:
        """Where this process finds `path`."""
        return self.root / path.relative_to("/")

    def closed_folder(self, path: Path) -> Path | None:
        """The first folder on the way to `path` that the user may not enter."""
        target = Path(os.path.realpath(self.outside(path)))
        way = list(reversed(path.parents))
        if target.is_relative_to(self.root):
            way += reversed(("/" / target.relative_to(self.root)).parents)
        present = (each for each in way if self.outside(each).exists())
        return next(
            (each for each in present if self._find(each, "-maxdepth 0 ! -executable")), None
        )

    def unreadable(self, path: Path) -> bool:
        """Whether `path`, or anything in it, is closed to the user."""
        return self._find(path, "! -type l ( ! -readable -o -type d ! -executable )")

    def unwritable(self, path: Path) -> bool:
        """Whether the user cannot change `path`, or something in it."""
        return self._find(path, "-name lost+found -prune -o ! -type l ! -writable")

    def _find(self, path: Path, tests: str) -> bool:
        """Search as the user, so that access lists count as well as modes."""
        # A relative path, since the folders above an image's root will not be in the way.
        search = ["find", "-H", f".{path}", *tests.split(), "-print", "-quit"]
        done = subprocess.run(
            search,
            cwd=self.root,
            user=self.uid,
            group=self.gid,
            extra_groups=self.groups,
            env={"PATH": os.defpath},
            capture_output=True,
            check=False,
        )
        return bool(done.stdout or done.returncode)


def _table(path: Path) -> dict[str, list[str]]:
    rows = (line.split(":") for line in path.read_text(errors="replace").splitlines())
    return {row[0]: row for row in rows if len(row) >= 4}


def install(config_path: Path, root: Path, *, start: bool) -> list[Path]:
    """Install into the system at `root`. Returns the needed files that an image does not have."""
    _check_machine(root, start)
    root = root.resolve()
    needs = read_needs(config_path, root)
    unit = render_unit(needs)
    _check_lasting(needs, start)
    if start:
        # A service that runs is not to be replaced by one that cannot.
        load_setup(load_config(config_path), Clock()).require_models()
    _check_own_unit(root / UNIT_FILE.relative_to("/"))
    # An administrator's strict umask would close the new folders to the service.
    umask = os.umask(0o022)
    try:
        # The user comes first, since the remedy for a closed file names its group.
        account = Account.create(root, device_groups(needs))
        absent = _check_readable(needs, account)
        if absent and start:
            raise EdgediagError(f"There is no {absent[0]}. Put it there, or correct the config.")
        _check_password(needs, account)
        _prepare_state(needs.state_dir, account)
        for needed, path, rule in (
            (needs.iio, RULE_FILE, _RULE),
            (needs.spi, SPI_RULE_FILE, _SPI_RULE),
        ):
            if needed:
                _write(account.outside(path), rule)
            else:
                account.outside(path).unlink(missing_ok=True)
        _write(account.outside(UNIT_FILE), unit)
        run_tool("systemctl", f"--root={root}", "enable", UNIT_NAME)
    finally:
        os.umask(umask)
    if start:
        _start(needs)
    return absent


def _check_machine(root: Path, start: bool) -> None:
    if start and not (root / "run/systemd/system").is_dir():
        raise EdgediagError(
            "systemd is not running here. Start `edgediag run` from this system's own supervisor, "
            "or install into an image by giving its top folder.",
            setting="root",
        )
    if not (shutil.which("systemctl") and shutil.which("systemd-sysusers")):
        raise EdgediagError("Installing needs systemd's tools. Run: sudo apt install systemd")
    if not root.is_dir():
        raise EdgediagError(f"There is no folder {root}. Give the top of an image.", setting="root")
    if os.geteuid() != 0:
        again = shlex.join([sys.executable, "-m", "edgediag", *sys.argv[1:]])
        raise EdgediagError(f"Only root can install a service. Run: sudo {again}")


def _check_lasting(needs: Needs, start: bool) -> None:
    """Refuse what works in this shell today, but would not under systemd or after a reboot."""
    if subprocess.run(
        [sys.executable, "-I", "-c", "import edgediag"], capture_output=True, check=False
    ).returncode:
        raise EdgediagError(
            f"Only this user's own packages or PYTHONPATH hold edgediag. {_REINSTALL}"
        )
    for path in (needs.state_dir, needs.config, *needs.files.values(), needs.python):
        if start and lies_in(path, *_EMPTIED_AT_BOOT):
            raise EdgediagError(
                f"{path} would be gone after a reboot. Keep the config in /etc/edgediag, the "
                "state in /var/lib/edgediag and the software in /opt/edgediag."
            )


def _check_own_unit(path: Path) -> None:
    if path.is_symlink() or (path.exists() and not path.read_bytes().startswith(HEADER.encode())):
        raise EdgediagError(
            f"{path} is masked, or was not written by edgediag. Remove it, then install again."
        )


def _check_readable(needs: Needs, account: Account) -> list[Path]:
    software = [("the interpreter", needs.python), *(("the software", p) for p in needs.software)]
    absent = []
    for what, path in [*software, ("the config", needs.config), *needs.files.items()]:
        if not account.outside(path).exists():
            absent.append(path)
            continue
        is_software, word = (what, path) in software, shlex.quote(str(path))
        refusal = f"The service's user, {USER}, cannot read {what}, {path}"
        if folder := account.closed_folder(path):
            remedy = _REINSTALL if is_software else "Move it to /etc/edgediag."
            raise EdgediagError(f"{refusal}: the folder {folder} is closed to it. {remedy}")
        if account.unreadable(path):
            remedy = f"sudo chgrp {USER} {word} && sudo chmod g+r {word}"
            raise EdgediagError(
                f"{refusal}. Run: {f'sudo chmod -R a+rX {word}' if is_software else remedy}"
            )
    return absent


def _check_password(needs: Needs, account: Account) -> None:
    if not needs.password_env:
        return
    path = account.outside(ENVIRONMENT_FILE)
    text = path.read_text(errors="replace") if path.exists() else ""
    if not re.search(rf"^[ \t]*{re.escape(needs.password_env)}[ \t]*=[ \t]*\S", text, re.MULTILINE):
        # The name is not quoted, in case the password itself was typed there.
        raise EdgediagError(
            "A service has none of your variables. Set the one that mqtt.password_env names in "
            f"{ENVIRONMENT_FILE}, as a line NAME='password', and give that file mode 600."
        )
    if path.stat().st_mode & 0o004:
        raise EdgediagError(
            f"Every user can read the password. Run: sudo chmod 600 {ENVIRONMENT_FILE}"
        )


def _prepare_state(state_dir: Path, account: Account) -> None:
    """Give the user a new or empty folder. One that holds files may be someone's home."""
    folder = account.outside(state_dir)
    if closed := account.closed_folder(state_dir):
        raise EdgediagError(
            f"The service's user, {USER}, cannot reach state_dir, {state_dir}: the folder {closed} "
            "is closed to it. Leave out state_dir to use /var/lib/edgediag."
        )
    if folder.exists() and any(folder.iterdir()):
        if account.unwritable(state_dir):
            raise EdgediagError(
                f"The service's user, {USER}, cannot write all of state_dir, {state_dir}. Give it "
                "a folder of its own or, if this one holds only edgediag's history, run: "
                f"sudo chown -R {USER}: {shlex.quote(str(state_dir))}"
            )
        return
    folder.mkdir(mode=0o750, parents=True, exist_ok=True)
    os.chown(folder, account.uid, account.gid)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _start(needs: Needs) -> None:
    for subsystem in ["iio"] * needs.iio + ["spidev"] * needs.spi:
        run_tool("udevadm", "control", "--reload")
        run_tool("udevadm", "trigger", f"--subsystem-match={subsystem}", "--settle")
    run_tool("systemctl", "daemon-reload")
    try:
        # A restart, so that a second install takes up a changed config. It waits for READY=1.
        run_tool("systemctl", "restart", UNIT_NAME)
    except EdgediagError as error:
        raise EdgediagError(
            "The service is installed but did not start, and systemd will keep trying. "
            "For the cause, run: journalctl -u edgediag -n 20"
        ) from error
