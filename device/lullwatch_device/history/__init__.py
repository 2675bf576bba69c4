"""What the band and the link did, minute by minute, and what changed.

In the agent's core, `tally`, `events` and `senders` feed a `journal`, which `keeper` dates and
saves to the `database`. `lullwatch history` and the page read it through `overview`.
"""
