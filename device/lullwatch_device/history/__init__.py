"""What the band and the link did, minute by minute, and what changed.

tally, events -> keeper -> database -> overview
the agent's core           its card    `lullwatch history`, and the page
"""
