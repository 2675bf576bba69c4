"""The delay from the end of the last slot that advice used to the last byte of its line."""

from collections import deque

import numpy as np

REMEMBERED_FRAMES = 2048


class Latency:
    """Any thread may note a delay."""

    def __init__(self) -> None:
        self._delays_s: deque[float] = deque(maxlen=REMEMBERED_FRAMES)
        self.note = self._delays_s.append

    def __len__(self) -> int:
        return len(self._delays_s)

    def quantile_ms(self, share: float) -> float | None:
        delays_s = self._delays_s.copy()
        return 1000 * float(np.quantile(delays_s, share)) if delays_s else None
