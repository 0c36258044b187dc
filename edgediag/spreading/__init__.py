"""Doing jobs side by side, with the results of doing them in turn."""
