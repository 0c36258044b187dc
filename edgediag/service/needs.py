"""What a config asks of the machine, which decides how tightly its service can be confined."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import edgediag
from edgediag.service.config import load_config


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
    network: bool
    listens_on: tuple[int, ...]
    password_env: str | None

    def reaches_into(self, *folders: str) -> bool:
        """Whether any path lies in one of these folders, or is a link into one."""
        paths = (self.python, *self.software, self.config, *self.files.values(), self.state_dir)
        return any(lies_in(path, *folders) for path in paths)


def lies_in(path: Path, *folders: str) -> bool:
    """Whether `path`, as written or with its links followed, is in one of the folders."""
    spellings = (path, Path(os.path.realpath(path)))
    return any(each.is_relative_to(folder) for each in spellings for folder in folders)


def read_needs(config_path: Path, root: Path = Path("/")) -> Needs:
    """The needs of this config under this interpreter, with paths as seen from inside `root`."""

    def inside(path: str | Path) -> Path:
        whole = Path(path).absolute()
        # systemd takes no `..` in a path, and only the file system knows where one leads.
        whole = whole.resolve() if ".." in whole.parts else whole
        return "/" / whole.relative_to(root) if whole.is_relative_to(root) else whole

    config = load_config(config_path)
    named = {
        f"{key} of point {point.name!r}": getattr(point, key)
        for point in config.points
        for key in ("model", "file")
    }
    if config.mqtt:
        keys = ("password_file", "ca_file", "cert_file", "key_file")
        named |= {f"mqtt.{key}": getattr(config.mqtt, key) for key in keys}
    listeners = [each for each in (config.prometheus, config.modbus, config.web) if each]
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
        network=bool(config.mqtt or listeners),
        listens_on=tuple(each.port for each in listeners),
        password_env=config.mqtt.password_env if config.mqtt else None,
    )
