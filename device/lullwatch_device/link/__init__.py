"""The serial link to the radio."""
