"""Export for a microcontroller: the network in integers, as C with no dependency."""
