"""What a test needs from the machine: a skip for users, a failure in CI."""

import os
import shutil

import pytest


def require(present, what):
    if present:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}")


def require_program(name, package):
    path = shutil.which(name)
    require(path, f"{name} (Debian package {package})")
    return path
