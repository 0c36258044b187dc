"""The systemd unit, fitted to what a config needs.

Some hardening is left out on purpose:
- DeviceAllow, PrivateDevices and ProtectClock list devices, and miss one whose driver loads later.
- ProcSubset would hide /proc/cpuinfo, which onnxruntime reads on Arm.
- MemoryDenyWriteExecute stops any wheel that has an executable stack or a cffi callback.
- SystemCallFilter=~@resources would stop onnxruntime and OpenBLAS from setting their affinity.
- PrivateUsers would void the capability for low ports.
"""

import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import edgediag
from edgediag.errors import UsageError
from edgediag.service.config import DEFAULT_STATE_DIR, Config, load_config
from edgediag.sources.spi.names import MCC_172, wiring_of

UNIT_NAME = "edgediag.service"
USER = "edgediag"
IIO_GROUP = "plugdev"
SPI_GROUP = "spi"
ENVIRONMENT_FILE = Path("/etc/edgediag/environment")
HEADER = "# Written by edgediag. To change it, use `systemctl edit edgediag`."
_FIRST_OPEN_PORT = 1024
_ALLOWED_VARIABLE = "EDGEDIAG_UNIT_ALLOWS"
_PERMISSIONS = {
    "network": "a network",
    "low_ports": f"a port below {_FIRST_OPEN_PORT}",
    "iio": "IIO devices",
    "spi": "SPI devices",
    "gpio": "GPIO pins",
    "home": "a home folder",
    "tmp": "/tmp or /var/tmp",
    "password": "the password's variable",
}

_UNIT = """\
{header}
# It allows what the config needed. A reload says when `edgediag service install` is due again.

[Unit]
Description=edgediag bearing monitor
# Not network-online.target: monitoring must not wait for a network.
After=network.target
RequiresMountsFor={mounts}
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={python} -I -X faulthandler -m edgediag run {config}
ExecReload={python} -I -m edgediag service reload {state_dir}
Environment=ORT_DISABLE_TELEMETRY=1
Environment={allowed}
SyslogIdentifier=edgediag
TimeoutStartSec=300
WatchdogSec=60
Restart=always
RestartSec=5
# The watchdog aborts the process. Its stacks go to the journal, and no core to the SD card.
LimitCORE=0

User={user}
Group={user}
# These groups alone decide which devices open. DeviceAllow=, which ProtectClock= implies, would
# shut out any device whose driver is loaded after the start.
SupplementaryGroups={groups}
UMask=0027
{fitted}

NoNewPrivileges=yes
ProtectSystem=strict
ProtectProc=invisible
ProtectControlGroups=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectHostname=yes
LockPersonality=yes
RemoveIPC=yes
RestrictNamespaces=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallFilter=~@privileged
SystemCallErrorNumber=EPERM

[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True, kw_only=True)
class Needs:
    """Every path is absolute."""

    python: Path
    software: tuple[Path, ...]
    """The folders of Python, its packages and edgediag."""
    config: Path
    files: dict[str, Path]
    """What else the service reads, by the config key that names it."""
    state_dir: Path
    iio: bool
    spi: bool
    gpio: bool
    """The MCC 172 is addressed through GPIO pins."""
    network: bool
    listens_on: tuple[int, ...]
    password_env: str | None

    def reaches_into(self, *folders: str) -> bool:
        """Whether any path lies in one of these folders, or is a link into one."""
        paths = (self.python, *self.software, self.config, *self.files.values(), self.state_dir)
        return any(lies_in(path, *folders) for path in paths)

    @property
    def permissions(self) -> list[str]:
        """The protections that its unit lifts."""
        needed = {
            "network": self.network,
            # Modbus is usually on port 502.
            "low_ports": any(port < _FIRST_OPEN_PORT for port in self.listens_on),
            "iio": self.iio,
            "spi": self.spi,
            "gpio": self.gpio,
            "home": self.reaches_into("/home", "/root", "/run/user"),
            "tmp": self.reaches_into("/tmp", "/var/tmp"),
            "password": self.password_env,
        }
        return [name for name in _PERMISSIONS if needed[name]]


def lies_in(path: Path, *folders: str) -> bool:
    """Whether `path`, as written or with its links followed, is in one of the folders."""
    spellings = (path, Path(os.path.realpath(path)))
    return any(each.is_relative_to(folder) for each in spellings for folder in folders)


def read_needs(config_path: Path, root: Path = Path("/"), config: Config | None = None) -> Needs:
    """The needs of this config under this interpreter, with paths as seen from inside `root`."""

    def inside(path: str | Path) -> Path:
        whole = Path(path).absolute()
        # systemd takes no `..` in a path, and only the file system knows where one leads.
        whole = whole.resolve() if ".." in whole.parts else whole
        return "/" / whole.relative_to(root) if whole.is_relative_to(root) else whole

    config = config or load_config(config_path)
    named: dict[str, str | Path | None] = {
        f"{key} of point {point.name!r}": path
        for point in config.points
        for key, path in (
            ("model", point.model),
            ("file", point.file),
            ("machine", point.description),
        )
    }
    for heading, output in config.outputs.items():
        named |= {f"{heading}.{key}": name for key, name in output.files.items()}
    listeners = config.listeners.values()
    chips = {wiring_of(point.spi).chip for point in config.points if point.spi}
    drives = [point.modbus_speed for point in config.points]
    software = [Path(os.__file__).parent, Path(edgediag.__file__).parent]
    if sys.prefix != sys.base_prefix:
        software.append(Path(sys.prefix))
    return Needs(
        python=inside(sys.executable),
        software=tuple(map(inside, software)),
        config=inside(config_path),
        files={key: inside(path) for key, path in named.items() if path},
        state_dir=inside(config.state_dir),
        iio=any(point.iio for point in config.points),
        spi=bool(chips),
        gpio=MCC_172 in chips,
        network=bool(config.outputs or any(each and each.host for each in drives)),
        listens_on=tuple(each.port for each in listeners),
        password_env=next(filter(None, (e.secret_variable for e in config.outputs.values())), None),
    )


def check_allowed(config_path: Path, config: Config) -> None:
    """Under our unit, refuse a config that needs more than the unit allows."""
    if (allowed := os.environ.get(_ALLOWED_VARIABLE)) is None:
        return
    needed = read_needs(config_path, config=config).permissions
    if lacking := [_PERMISSIONS[name] for name in needed if name not in allowed.split(",")]:
        raise UsageError(
            f"The config needs {' and '.join(lacking)}, which the unit does not allow. "
            f"Run: sudo edgediag service install {shlex.quote(str(config_path))}"
        )


def device_groups(needs: Needs) -> tuple[str, ...]:
    """The groups that own serial ports, sound cards and, by our udev rules, the other devices."""
    wanted = {IIO_GROUP: needs.iio, SPI_GROUP: needs.spi, "gpio": needs.gpio}
    return ("dialout", "audio", *(group for group, needed in wanted.items() if needed))


def render_unit(needs: Needs) -> str:
    """A unit that allows what `needs` lists, and little else."""
    if unusable := set("\"'\\$").intersection(str(needs.python)):
        raise UsageError(
            f"systemd cannot start {needs.python}, whose path holds {' and '.join(unusable)}. "
            "Install edgediag in a folder such as /opt/edgediag."
        )
    return _UNIT.format(
        header=HEADER,
        mounts=" ".join(map(_quoted, (needs.python, needs.config, needs.state_dir))),
        python=_quoted(needs.python),
        # Only a command's arguments expand variables.
        config=_quoted(needs.config).replace("$", "$$"),
        state_dir=_quoted(needs.state_dir).replace("$", "$$"),
        allowed=f"{_ALLOWED_VARIABLE}={','.join(needs.permissions)}",
        user=USER,
        groups=" ".join(device_groups(needs)),
        fitted="\n".join([*_file_access(needs), *_network_access(needs), *_scheduling(needs)]),
    )


def _file_access(needs: Needs) -> list[str]:
    if needs.state_dir == DEFAULT_STATE_DIR:
        lines = [f"StateDirectory={DEFAULT_STATE_DIR.name}", "StateDirectoryMode=0750"]
    else:
        lines = [f"ReadWritePaths={_quoted(needs.state_dir)}"]
    in_home, in_tmp = "home" in needs.permissions, "tmp" in needs.permissions
    if in_home:
        # So that `~` in the config means to the service what it means now.
        lines.append(f"Environment={_quoted(f'HOME={Path.home()}')}")
    return [
        *lines,
        f"ProtectHome={'read-only' if in_home else 'yes'}",
        "ReadWritePaths=/tmp /var/tmp" if in_tmp else "PrivateTmp=yes",
        # It makes /sys read-only, where an IIO device is set up.
        f"ProtectKernelTunables={'no' if needs.iio else 'yes'}",
        *([f"EnvironmentFile={ENVIRONMENT_FILE}"] if needs.password_env else []),
    ]


def _network_access(needs: Needs) -> list[str]:
    capability = "CAP_NET_BIND_SERVICE" if "low_ports" in needs.permissions else ""
    lines = [f"CapabilityBoundingSet={capability}", f"AmbientCapabilities={capability}"]
    if needs.network:
        # The C library lists the interfaces over netlink when it resolves a name.
        return [*lines, "RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK"]
    return [*lines, "RestrictAddressFamilies=AF_UNIX", "PrivateNetwork=yes", "IPAddressDeny=any"]


def _scheduling(needs: Needs) -> list[str]:
    # The SPI reader asks for this priority, so that a busy board does not overrun the chip.
    return ["RestrictRealtime=no", "LimitRTPRIO=20"] if needs.spi else ["RestrictRealtime=yes"]


def _quoted(path: Path | str) -> str:
    """One word. Lists of paths, unlike commands, have no escape for a control character."""
    text = str(path)
    if not text.isprintable():
        raise UsageError(
            f"A unit cannot hold the path {text!r}, which has a line break or another character "
            "that cannot be printed. Rename it."
        )
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'
