"""Single-precision FFTs of many rows: FFTW where it is installed, otherwise numpy."""

import importlib
import math
import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lullwatch_models.occupancy import Floats

Complexes: TypeAlias = NDArray[np.complex64]

# Times a power of two. The factor 8 gives every row of a batch the same SIMD alignment.
FAST_FACTORS = tuple(8 * odd for odd in (1, 3, 5, 9, 15, 27))


def fast_size(about: float) -> int:
    """The nearest size that transforms quickly."""
    sizes = (factor << max(0, round(math.log2(about / factor))) for factor in FAST_FACTORS)
    return min(sizes, key=lambda size: abs(size - about))


class Fft:
    """Transforms the rows of `input`. A row's result doesn't depend on how many go with it."""

    def __init__(self, rows: int, size: int) -> None:
        self.input: Complexes = _aligned(rows, size, np.complex64)
        self.output: Complexes = _aligned(rows, size, np.complex64)
        self.run = _Transform(self.input, self.output, np.fft.fft)
        """Takes a number of rows, and gives them from `output`, unscaled."""


class RealFft:
    """The same between real `waves` and `spectra`. There and back multiplies by the size."""

    def __init__(self, rows: int, size: int) -> None:
        self.waves: Floats = _aligned(rows, size, np.float32)
        self.spectra: Complexes = _aligned(rows, size // 2 + 1, np.complex64)
        self.forward = _Transform(self.waves, self.spectra, np.fft.rfft)
        self.backward = _Transform(self.spectra, self.waves, np.fft.irfft)
        """May overwrite `spectra`."""

    def of(self, waves: Floats) -> Complexes:
        """Transforms a copy of `waves`, padded with zeros."""
        rows, size = waves.shape
        self.waves[:rows, :size], self.waves[:rows, size:] = waves, 0
        return self.forward(rows)


class _Transform:
    def __init__(
        self, source: NDArray[Any], target: NDArray[Any], with_numpy: Callable[..., NDArray[Any]]
    ) -> None:
        self._source, self._target, self._with_numpy = source, target, with_numpy
        self._plans: list[Callable[[], None]] = []
        if fftw := import_fftw():
            # FFTW may round differently for each batch size, so every row has the same one-row
            # plan. Measured plans would be slow to make, and differ from run to run.
            direction = "FFTW_FORWARD" if target.dtype.kind == "c" else "FFTW_BACKWARD"
            self._plans = [
                fftw.FFTW(one, other, direction=direction, flags=("FFTW_ESTIMATE",)).execute
                for one, other in zip(source, target, strict=True)
            ]

    def __call__(self, rows: int) -> NDArray[Any]:
        source, target = self._source[:rows], self._target[:rows]
        if self._plans:
            for execute in self._plans[:rows]:
                execute()
        else:
            # With the default norm, numpy 2 would compute in double precision.
            scale = math.sqrt(max(source.shape[1], target.shape[1]))
            scaled = self._with_numpy(source, norm="ortho")
            np.multiply(scaled, scale, out=target, casting="same_kind")
        return target


def _aligned(rows: int, size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros, with every row starting where SIMD can load it."""
    fftw = import_fftw()
    zeros = fftw.zeros_aligned if fftw else np.zeros
    padded: NDArray[Any] = zeros((rows, size + -size % 8), dtype)
    return padded[:, :size]


@cache
def import_fftw() -> ModuleType | None:
    """Imports pyFFTW, or returns None if it is not installed.

    Its adapters for scipy and dask would load those packages, at a cost of a second and tens of
    megabytes, so they are hidden while it loads.
    """
    hidden = [name for name in ("scipy", "dask") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        return importlib.import_module("pyfftw")
    except ImportError:
        return None
    finally:
        for name in hidden:
            del sys.modules[name]
