"""The bridge between a KISS application and its modem. It is imported only with `--kiss`."""
