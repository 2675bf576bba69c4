"""Booking: times for exchanges up to an hour ahead, clear of each other and of the neighbours."""
