"""A star of nodes that sleep between reports, played over a recording with and without booking."""
