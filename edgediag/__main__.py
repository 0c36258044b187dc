"""`python -m edgediag`."""

from edgediag.cli.app import main

main()
