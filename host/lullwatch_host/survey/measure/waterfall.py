"""Power over frequency and time, for the sources that have it: samples and sweep logs."""

from collections.abc import Sequence

import numpy as np

from lullwatch_device.formats.sweep.layout import Bins
from lullwatch_device.values.stream import Capture, Samples
from lullwatch_host.survey.measure.raster import Raster
from lullwatch_models.occupancy import Floats

FFT_SIZE = 256  # A quarter-second clip at 250 kS/s still fills 256 rows.
MAX_COLUMNS = 1024


class Waterfall:
    def __init__(self, span_hz: tuple[float, float], columns: int, tick_s: float, unit: str):
        self.span_hz = span_hz
        self.unit = unit
        self._tick_s = tick_s
        self._raster = Raster(columns)
        self._edges_hz = np.linspace(*span_hz, columns + 1)
        self._columns_hz = (self._edges_hz[:-1] + self._edges_hz[1:]) / 2

    @property
    def duration_s(self) -> float:
        return self._raster.ticks * self._tick_s

    def levels_db(self) -> Floats:
        """`(rows, columns)`, with NaN where nothing was heard."""
        return 10 * np.log10(np.maximum(self._raster.means(), 1e-30))


class SampleWaterfall(Waterfall):
    def __init__(self, captures: Sequence[Capture]) -> None:
        rate_hz, centers_hz = captures[0].sample_rate_hz, [one.center_hz for one in captures]
        low_hz, high_hz = min(centers_hz) - rate_hz / 2, max(centers_hz) + rate_hz / 2
        columns = min(round(FFT_SIZE * (high_hz - low_hz) / rate_hz), MAX_COLUMNS)
        super().__init__((low_hz, high_hz), columns, FFT_SIZE / rate_hz, "dBFS per bin")
        window = np.hanning(FFT_SIZE)
        self._window = (window / window.sum() / captures[0].format.full_scale).astype(np.float32)

    def hear(self, capture: Capture, run: Samples) -> None:
        count = len(run.iq) // FFT_SIZE
        offsets = (self._columns_hz - capture.center_hz) / capture.sample_rate_hz
        reach = max(0.5, (self._edges_hz[1] - self._edges_hz[0]) / capture.sample_rate_hz / 2)
        with np.errstate(all="ignore"):  # A float file may hold anything.
            values = run.iq[: count * FFT_SIZE].astype(np.float32) - capture.format.zero
            spectra = np.fft.fft(values.view(np.complex64).reshape(count, FFT_SIZE) * self._window)
            power = (spectra.real**2 + spectra.imag**2)[
                :, np.floor(offsets * FFT_SIZE + 0.25).astype(np.int64) % FFT_SIZE
            ]
        power[:, abs(offsets) > reach] = np.nan
        self._raster.add(run.first_sample // FFT_SIZE + np.arange(count), power)


class SweepWaterfall(Waterfall):
    """A column shows its strongest bin, so that a narrow station stays in sight."""

    def __init__(self, bins: Bins, slot_ms: float) -> None:
        low_hz, high_hz = bins.span_hz
        columns = min(round((high_hz - low_hz) / bins.step_hz), MAX_COLUMNS)
        super().__init__(bins.span_hz, columns, slot_ms / 1000, "dB, as logged")
        firsts = np.searchsorted(bins.centers_hz, self._edges_hz[:-1])
        self._firsts = np.minimum(firsts, len(bins.centers_hz) - 1)
        self._unswept = bins.centers_hz[self._firsts] > self._edges_hz[1:] + bins.step_hz

    def hear(self, slot: int, levels_db: Floats) -> None:
        strongest_db = np.where(self._unswept, np.nan, np.fmax.reduceat(levels_db, self._firsts))
        self._raster.add(np.array([slot]), 10 ** (strongest_db[None] / 10))
