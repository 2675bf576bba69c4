"""Tells the receiver's own response from signals that never stop.

Over time, a constant carrier looks just like noise. Across frequency it doesn't: the response is
smooth, and signals only ever add to it.
"""

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from lullwatch_models.occupancy import Flags, Floats

PASSBAND_FRACTION = 0.85  # Further out, the roll-off may be too steep for a polynomial.
DEGREE = 6  # Follows a tuner's ripple, but is too stiff to follow a signal.
POINTS_PER_DEGREE = 4  # With fewer sub-bands the degree drops, to stay that stiff.
SEED_DB = 3.0  # What lies this close to the passband's lowest point is taken for noise at first.
SIGNAL_DB = 1.0  # What stands this far above the fit is a signal.
MAX_ROUNDS = 20  # Each round can climb `SIGNAL_DB`, and no passband droops by more than this.


class ShapeFit:
    def __init__(self, subbands: int) -> None:
        self._position = (np.arange(subbands) + 0.5) / subbands * 2 - 1
        self._edge = int(np.count_nonzero(self._position < -PASSBAND_FRACTION))
        self._passband = slice(self._edge, subbands - self._edge)
        inner = self._position[self._passband] / PASSBAND_FRACTION
        basis = chebyshev.chebvander(inner, min(DEGREE, len(inner) // POINTS_PER_DEGREE))
        self._basis = np.linalg.qr(basis)[0]

    def without_signals(self, measured: Floats) -> Floats:
        """Returns `measured`, `(subbands,)`, with the fit in place of whatever stands above it."""
        measured_db = 10 * np.log10(measured, dtype=np.float64)
        # The higher of two neighbours, so that a notch at DC is not taken for the lowest point.
        inner_db = measured_db[self._passband]
        noise = measured_db < np.maximum(inner_db[:-1], inner_db[1:]).min() + SEED_DB
        for _ in range(MAX_ROUNDS):
            fit_db = self._fit(measured_db, noise)
            before, noise = noise, measured_db < fit_db + SIGNAL_DB
            if np.array_equal(before, noise):
                break
        # A signal's skirts reach into the sub-bands on either side.
        signal = np.convolve(~noise, np.ones(3), "same") > 0
        if not signal.all():
            fit_db = self._fit(measured_db, ~signal)
        floor_db = np.where(signal, np.minimum(fit_db, measured_db), measured_db)
        return np.asarray(10 ** (floor_db / 10), np.float32)

    def _fit(self, measured_db: NDArray[np.float64], noise: Flags) -> NDArray[np.float64]:
        # Bridging the signals with straight lines keeps the polynomial from swinging under them.
        fit_db = np.interp(self._position, self._position[noise], measured_db[noise])
        fit_db[self._passband] = self._basis @ (fit_db[self._passband] @ self._basis)
        # From the passband outwards, the response can only fall.
        for outwards in (fit_db[self._edge :: -1], fit_db[-self._edge - 1 :]):
            np.minimum.accumulate(outwards, out=outwards)
        return fit_db
