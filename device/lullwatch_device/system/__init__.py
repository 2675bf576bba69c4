"""What the parts share of the operating system: files, serial devices and the log."""
