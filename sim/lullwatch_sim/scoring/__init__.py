"""Replays forecasters through the agent's own policy, and measures how they did."""
