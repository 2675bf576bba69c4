"""The lines and packets of the serial link: values to bytes and back, with no I/O."""
