"""What a running agent serves: its ports, management, metrics, MQTT and KISS."""
