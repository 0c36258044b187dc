"""Frames, resampling, windowing, quality checks and the bearing simulator."""
