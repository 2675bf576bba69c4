"""Talks to a running agent over its serial port."""
