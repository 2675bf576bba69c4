"""From forecasts to advice, with no I/O and no clock. `advisor` ties the rest together."""
