"""The bridge between a KISS application and its modem, with no I/O. services/kiss.py runs it."""
