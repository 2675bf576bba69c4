"""Synthetic traffic with ground truth, a simulated radio, and scoring."""
