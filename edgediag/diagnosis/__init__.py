"""What the physics of a machine says about its vibration, and the verdict that follows."""
