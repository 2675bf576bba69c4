"""Text files of timed rows: all that traces, sweep logs and event logs have in common."""
