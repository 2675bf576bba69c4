"""Plain words for the terms in tables of scores, for a reader who has not met them."""

SCORES = (
    "Error saved (Brier skill) is 0 for a guess from the duty alone, and 1 for a perfect forecast. "
    "Ranking (AUC) is how often a frame that was hit had been given more risk than one that was "
    "clear: 0.5 is chance."
)
MODES = "Advice to send (TR) is given for a frame that is very likely clear."
