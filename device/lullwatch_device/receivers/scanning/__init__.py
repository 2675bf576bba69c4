"""Hears a plan that is wider than one capture, one segment at a time."""
