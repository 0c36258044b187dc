"""The state folder: baselines, events and trends in SQLite, and waveforms beside them."""
