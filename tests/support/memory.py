"""The peak memory of one run of the installed command."""

import subprocess
import sys

from support.commands import EDGEDIAG

# Linux counts a parent's memory into its child's peak, so a bare interpreter starts the command.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak if sys.platform == "darwin" else peak * 1024)
"""


def peak_megabytes(*arguments):
    command = [sys.executable, "-S", "-c", _LAUNCHER, EDGEDIAG, *map(str, arguments)]
    return int(subprocess.check_output(command)) / 1e6
