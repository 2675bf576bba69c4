"""Finds the senders that transmit at a steady period, and says when each is due again.

`tracker` is the way in. `channel` cuts the slots into bursts, and gives each to the `track` of the
sender that is due. The rest go to the `backlog`, in which `search` looks for more senders, and
`merging` keeps a sender from being followed twice. `hoppers` does the same for the whole band's
bursts at once. docs/forecasting.md has the method.
"""
