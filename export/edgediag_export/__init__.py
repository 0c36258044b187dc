"""What runs on the workstation: networks, training and export."""
