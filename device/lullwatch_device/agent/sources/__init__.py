"""Opens what a SOURCE argument names, and adapts it to a stream of occupancy."""
