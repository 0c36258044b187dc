"""Stand-ins for a sensor: a simulated recording, and a board on a pseudo-terminal."""
