"""The command line: arguments, rendering and exit codes, with no logic of its own."""
