"""Sensors on the board's own SPI bus. docs/sensors.md describes them."""
