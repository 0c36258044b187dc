"""Facts about the machine that edgediag runs on."""
