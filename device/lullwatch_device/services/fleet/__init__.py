"""A sensor's side of a fleet: its MQTT connection, and the messages that it carries."""
