"""One I/O loop, and what it serves: ports, management, metrics, MQTT and KISS."""
