"""What the parts share of the operating system: the store, files, devices and the log."""
