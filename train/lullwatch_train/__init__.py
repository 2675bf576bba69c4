"""Turns traffic into examples, fits both nets and exports them as int8."""
