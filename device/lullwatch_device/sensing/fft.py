"""Single-precision FFTs of many rows: FFTW where it is installed, otherwise numpy."""

import importlib
import math
import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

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
        fftw = import_fftw()
        zeros = np.zeros if fftw is None else fftw.zeros_aligned
        self.input: Complexes = zeros((rows, size), np.complex64)
        self.output: Complexes = zeros((rows, size), np.complex64)
        self._plans: list[Callable[[], None]] = []
        if fftw is not None:
            # FFTW may round differently for each batch size, so every row has the same one-row
            # plan. Measured plans would be slow to make, and differ from run to run.
            self._plans = [
                fftw.FFTW(source, target, flags=("FFTW_ESTIMATE", "FFTW_DESTROY_INPUT")).execute
                for source, target in zip(self.input, self.output, strict=True)
            ]

    def run(self, rows: int) -> Complexes:
        """Returns the first `rows` of `output`, unscaled. `input` may be overwritten."""
        if self._plans:
            for execute in self._plans[:rows]:
                execute()
        else:
            # With the default norm, numpy 2 would compute in double precision.
            spectra = np.fft.fft(self.input[:rows], norm="forward")
            np.multiply(spectra, self.input.shape[1], out=self.output[:rows], casting="same_kind")
        return self.output[:rows]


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
