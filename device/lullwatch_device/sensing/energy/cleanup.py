# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""Estimates a receiver's DC offset and IQ image from what is left of them in its spectra."""

from typing import Any

import cython
import numpy as np

from lullwatch_device.sensing.grid import Grid
from lullwatch_device.values.stream import Capture
from lullwatch_models.fft import Complexes

# Per update. Averaging this long leaves the centre channel's noise untouched.
DC_MEMORY = cython.declare(cython.double, 0.9)
# Noise moves one update's mean this far about once in a thousand.
DC_JUMP_VARIANCES = cython.declare(cython.double, 12)
DC_JUMP_UPDATES = cython.declare(cython.int, 3)  # Anything shorter is a burst on the centre.
IMAGE_BATCHES = (4, 32)  # Between measurements of the image, which hardly changes.
FIRST_IMAGES = 32  # This many come at the quicker pace.
IMAGE_MEMORY = 0.98  # Per update. The imbalance follows temperature, so it changes slowly.
MAX_IMAGE = 0.4  # A pair of sub-bands more alike than this holds a symmetric signal.


@cython.final
@cython.cclass
class DcOffset:
    """The mean of the samples, taken mostly from times when the centre is quiet.

    Removing each step's own mean would take noise out of the centre channel, and so favour it.
    """

    value: cython.doublecomplex
    _weight: cython.double
    _jumps: cython.int

    @cython.cfunc
    def update(self, mean: cython.doublecomplex, variance: cython.double) -> cython.void:
        """Takes the mean of some steps from which `value` was already subtracted."""
        if self._weight and _power(mean) > DC_JUMP_VARIANCES * (variance + 1 / self._weight):
            self._jumps += 1
            if self._jumps < DC_JUMP_UPDATES:
                return
            self._weight = 0
        self._jumps = 0
        self._weight = DC_MEMORY * self._weight + 1 / variance
        self.value += mean * (1 / variance / self._weight)


@cython.cfunc
def _power(value: cython.doublecomplex) -> cython.double:
    return value.real * value.real + value.imag * value.imag


class IqImage:
    """The `c` for which `x - c conj(x)` has no image: `E[x²] / 2 E[|x|²]`.

    It is measured on each pair of mirrored sub-bands, and weighted by its inverse variance. A
    strong signal opposite a quiet sub-band then counts most, and two busy ones do no harm.
    """

    def __init__(self, subband_bins: int) -> None:
        self.value = 0j
        self._bins = subband_bins
        self._weight = 0.0

    def update(self, spectrum: Complexes) -> None:
        """Takes one step's bins, with DC in the middle, already corrected with `value`."""
        dc = len(spectrum) // 2
        # The innermost pair is skipped, because a signal near DC is its own mirror.
        wide = spectrum.astype(np.complex128)
        upper = wide[dc + self._bins :].reshape(-1, self._bins)
        lower = wide[dc - self._bins : 0 : -1].copy().reshape(-1, self._bins)
        upper_energy, lower_energy = (
            np.einsum("ij,ij->i", side.view(np.float64), side.view(np.float64))
            for side in (upper, lower)
        )
        total = upper_energy + lower_energy
        residues = np.einsum("ij,ij->i", upper, lower) / total
        weights = total**2 / (upper_energy * lower_energy)
        usable = (np.abs(residues) < MAX_IMAGE) & np.isfinite(weights)
        if usable.any():
            self._weight = IMAGE_MEMORY * self._weight + float(weights[usable].sum())
            self.value += complex(weights[usable] @ residues[usable]) / self._weight


@cython.final
@cython.cclass
class CleanUp:
    """Learns after each batch what to do to the samples of the next.

    `spectrum` always holds the latest step. An offset of 1 puts `dc_gain` in its centre bin.
    """

    _dc: DcOffset
    _zero: cython.doublecomplex
    _dc_gain: cython.double
    _image: Any
    _image_value: cython.doublecomplex
    _spectrum: Any
    _images: cython.longlong
    _batches_to_image: cython.int

    def __init__(self, capture: Capture, grid: Grid, dc_gain: float, spectrum: Complexes) -> None:
        self._dc = DcOffset()
        self._dc.value = self._zero = capture.format.zero * (1 + 1j)
        self._image = IqImage(grid.subband_bins)
        self._dc_gain, self._spectrum = dc_gain, spectrum

    def learn(
        self,
        steps: cython.int,
        real: cython.double,
        imag: cython.double,
        squares: cython.double,
        ends_well: cython.bint,
    ) -> tuple[Any, ...]:
        """Takes the sums of the centre bin and of its power, and returns the new correction."""
        scale: cython.doublecomplex = 1 - self._image_value
        spread: cython.double = squares * steps - real * real - imag * imag
        if steps > 1 and spread > 0:
            to_mean: cython.doublecomplex = scale * (1 / self._dc_gain / steps)
            self._dc.update((real + 1j * imag) * to_mean, spread * _power(to_mean) / (steps - 1))
        self._batches_to_image = max(self._batches_to_image - 1, 0)
        if ends_well and not self._batches_to_image:
            self._images += 1
            self._batches_to_image = IMAGE_BATCHES[self._images >= FIRST_IMAGES]
            with np.errstate(all="ignore"):  # A float file may hold anything.
                self._image.update(self._spectrum * scale)
            self._image_value = self._image.value
        return self.correction()

    @cython.ccall
    def correction(self) -> tuple[Any, ...]:
        """The fields of `Correction` in vectors.h, a gain for energies, and the DC offset.

        The offset is subtracted, and `x - image × conj(x)` is then divided by `1 - image`. That
        leaves I as it is but for a little of Q, which saves a multiplication for each sample.
        """
        dc: cython.doublecomplex = self._dc.value
        skew: cython.doublecomplex = (1 + self._image_value) / (1 - self._image_value)
        gain: cython.double = _power(1 - self._image_value)
        return dc.real, dc.imag, -skew.imag, skew.real, gain, dc - self._zero
