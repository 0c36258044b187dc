"""A board on a serial port, whichever protocol and baud rate it speaks."""
