"""The energy detector: IQ samples in, occupancy out, with no I/O."""
