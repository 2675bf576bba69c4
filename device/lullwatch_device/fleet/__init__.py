"""Sensors that share their forecasts through an MQTT broker, and the station that fuses them.

    sensor:   digest -> publisher -> connection
    station:  connection -> roster -> fusion -> base_station -> outputs

Only `connection` imports paho. `digest`, `roster`, `fusion` and `ledger` are pure.
"""
