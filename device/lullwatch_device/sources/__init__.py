"""Where samples and occupancy come from. `base` holds the contract."""
