"""The chirp detector, which hears LoRa under the noise.

lanes -> channelizer -> search -> marks, and for a recording, hindsight
"""
