"""Running unattended: many measuring points, their history, and outputs to the plant."""
