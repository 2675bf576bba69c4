"""Serial ports: the lines that they carry, and the threads that serve them."""
