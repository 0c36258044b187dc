"""Labelled recordings, their splits and their noise."""
