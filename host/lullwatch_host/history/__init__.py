"""`lullwatch history`: what the band and the link did, from the state directory."""
