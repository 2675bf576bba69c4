# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
# distutils: include_dirs = device/lullwatch_device/sensing/energy
# distutils: depends = device/lullwatch_device/sensing/chirps/dechirp.h
"""Finds where packets begin and end in each lane, at each spreading factor.

A window one symbol long is multiplied by a chirp, which turns a symbol into a tone, and is
transformed. Its score is the highest bin's power over the mean, less the log of the number of bins
searched, so in noise it follows the standard Gumbel law whatever the size. Page's cumulative sum
of the scores finds the packet, and the same sum taken outwards from there finds its two ends.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cython
import numpy as np
from cython.cimports.lullwatch_device.sensing.chirps import dechirp
from cython.cimports.lullwatch_device.sensing.energy import vectors

from lullwatch_device.sensing.chirps.lanes import Lane
from lullwatch_device.values.chirps import SPREADING_FACTORS
from lullwatch_device.values.stream import Capture
from lullwatch_models.fft import Transform

TRIES_PER_BIN = 3.4  # Two directions, and the points between bins, which are not independent.
# A window's evidence is its score less this. Noise scores 0.6, and the weakest packets about 3.
DRIFT = cython.declare(cython.float, 1.5)
# In a packet it is at least this share of the mean score, so that a strong one has sharp ends.
DRIFT_SHARE = cython.declare(cython.float, 0.2)
# No window counts for more, so a click, which falls in two, is never a packet.
MOST_EVIDENCE = cython.declare(cython.float, 5.0)
ALERT_EVIDENCE = cython.declare(cython.float, 1.0)  # Over this, no window is left out.
START_EVIDENCE = cython.declare(cython.float, 18.0)  # Noise seldom gets so far in an hour.
END_EVIDENCE = cython.declare(cython.float, 7.0)
# A packet's ends lie at windows with this score, rare in noise, and this share of its peak.
INSIDE_SCORE = cython.declare(cython.float, 5.5)
INSIDE_PEAK = cython.declare(cython.float, 0.5)
# Only a chirp favours one direction. The other's score counts against a window, by as much as it
# is over the first limit, or its mean is over the second.
OPPOSITE_SCORE = cython.declare(cython.float, 2.5)
OPPOSITE_MEAN = cython.declare(cython.float, 0.3)
OPPOSITE_WEIGHT = cython.declare(cython.float, 3.0)
# Other signals are not like noise, and throw up peaks. So where a window's power is this far over
# the lane's quietest of late, the peak must hold a share of the excess. Energy hears the rest.
LOUD = cython.declare(cython.float, 1.3)
EXCESS_SHARE = cython.declare(cython.float, 0.125)
QUIET_S = cython.declare(cython.double, 0.3)  # "Of late" is once or twice this.
QUIET_CHIPS = cython.declare(cython.int, 1024)  # Such a window gives the noise to 3%.
CHANCE_COLOUR = cython.declare(cython.float, 0.06)  # Half of one seldom shows more.
MEAN_WINDOWS = cython.declare(cython.int, 16)  # A packet's means follow about this many.
# What the peak holds of a symbol's power, on average over where symbols and bins fall.
PEAK_SHARE = 0.47
REPORT_S = 0.1

Index = cython.typedef(cython.Py_ssize_t)


@dataclass(frozen=True)
class PacketStretch:
    """The next stretch of a packet, which may be empty. Times are from the lanes' chip 0."""

    lane: int
    spreading_factor: int
    first_s: float
    end_s: float
    goes_on: bool
    power: float
    """Of everything in the lane."""
    chirp_power: float


@cython.final
@cython.cclass
class _Dechirper:
    """Measures windows at one spreading factor. Powers are per chip, as a tone's or the noise's."""

    size: Index
    usual_peak: cython.float
    """Over the mean, in noise."""
    _cosines: cython.float[::1]
    _sines: cython.float[::1]
    _transforms: tuple[Any, Any]
    _up: cython.float[::1]
    _down: cython.float[::1]
    _up_spectrum: cython.float[::1]
    _down_spectrum: cython.float[::1]

    # The last window.
    score: cython.float
    power: cython.float
    peak: cython.float
    rises: cython.bint
    opposite: cython.float
    """The other direction's score."""

    def __init__(self, spreading_factor: int) -> None:
        self.size = size = 1 << spreading_factor
        self.usual_peak = math.log(TRIES_PER_BIN * size)
        chirp = np.exp(1j * np.pi * np.arange(size) ** 2 / size)
        self._cosines = np.repeat(chirp.real, 2).astype(np.float32)
        self._sines = np.outer(chirp.imag, [-1, 1]).ravel().astype(np.float32)
        up, down = Transform(size, np.complex64), Transform(size, np.complex64)
        self._transforms = up.run, down.run
        self._up, self._up_spectrum = up.input.view("f4"), up.output.view("f4")
        self._down, self._down_spectrum = down.input.view("f4"), down.output.view("f4")

    @cython.cfunc
    def measure(
        self,
        ring: cython.float[::1],
        first: cython.longlong,
        quiet: cython.float,
        colour: cython.float,
    ) -> cython.void:
        """`first` is a multiple of half a symbol, so the ring's end cuts neither half."""
        size, half = self.size, self.size // 2
        for at in range(0, 2 * size, size):
            dechirp.dechirp(
                cython.address(ring[(2 * first + at) % len(ring)]),
                cython.address(self._cosines[at]),
                cython.address(self._sines[at]),
                half,
                cython.address(self._up[at]),
                cython.address(self._down[at]),
            )
        first_bin: cython.int = 0
        chips, power = cython.address(self._up[0]), cython.address(self.power)
        vectors.add_up(chips, cython.address(first_bin), 1, size, 1.0 / size, power)
        for transform in self._transforms:
            transform()
        up = dechirp.highest_power(cython.address(self._up_spectrum[0]), size, colour) / size
        down = dechirp.highest_power(cython.address(self._down_spectrum[0]), size, colour) / size
        self.rises, self.peak = up > down, max(up, down) / size
        if not 0 < self.power < 1e30:  # Silence, or not numbers.
            self.score = self.opposite = self.power = self.peak = 0
            return
        self.opposite = min(up, down) / self.power - self.usual_peak
        against = max(self.opposite - OPPOSITE_SCORE, 0)
        own = self.peak - EXCESS_SHARE * max(self.power - LOUD * quiet, 0)
        # A window that is drowned says no more against a packet than noise does.
        self.score = max(own * size / self.power - self.usual_peak - OPPOSITE_WEIGHT * against, 0)


@cython.final
@cython.cclass
class _FactorSearch:
    """The search of one lane at one spreading factor. Places are in chips."""

    dechirper: _Dechirper
    symbol_s: cython.double
    next_window: cython.longlong
    is_on: cython.bint
    evidence: cython.float
    """For a packet while there is none, and for its end while there is one."""
    reported: cython.longlong
    """The packet has been reported up to here,"""
    confirmed: cython.longlong
    """and surely lasts up to here."""
    is_new: cython.bint
    """None of it has been reported."""

    # Means over its windows.
    windows: cython.int
    score: cython.float
    power: cython.float
    peak: cython.float
    opposite: cython.float
    """Over all windows, in a packet or not."""

    def __init__(self, dechirper: _Dechirper, width_hz: int) -> None:
        self.dechirper, self.symbol_s = dechirper, int(dechirper.size) / width_hz

    @cython.cfunc
    def weigh(self) -> cython.float:
        """The evidence for a packet in the window just measured."""
        drift = max(DRIFT, DRIFT_SHARE * self.score) if self.is_on else DRIFT
        drift += OPPOSITE_WEIGHT * max(self.opposite - OPPOSITE_MEAN, 0)
        return min(max(self.dechirper.score - drift, -MOST_EVIDENCE), MOST_EVIDENCE)

    @cython.cfunc
    def is_inside(self) -> cython.bint:
        """Whether the middle of that window surely lies in the packet."""
        return self.dechirper.score > INSIDE_SCORE and self.dechirper.peak > INSIDE_PEAK * self.peak

    @cython.cfunc
    def add_to_means(self) -> cython.void:
        self.windows = min(self.windows + 1, MEAN_WINDOWS)
        self.score += (self.dechirper.score - self.score) / self.windows
        self.power += (self.dechirper.power - self.power) / self.windows
        self.peak += (self.dechirper.peak - self.peak) / self.windows


@cython.final
@cython.cclass
class _LaneSearch:
    number: Index
    width_hz: cython.double
    ring: cython.float[::1]
    hop: Index
    end: cython.longlong
    tracks: list[_FactorSearch]
    rivals: list[tuple[Any, float, float]]
    """Each lane whose packets can show here, itself too, with the shares of spill and image."""

    # Its latest packet, which may account for what other tracks see.
    holder: _FactorSearch
    energy: cython.double
    rises: cython.bint
    held_to_s: cython.double

    # The least power of a window in this stretch of `QUIET_S`, and in it and the one before.
    stretch: cython.longlong
    least: cython.float
    quiet: cython.float
    colour: cython.float
    """The correlation of each chip with the next. It is 0 in white noise, and in chirps."""

    @cython.cfunc
    def note_colour(self, first: cython.longlong) -> cython.void:
        """A filter's edge in the lane, or a wide signal's, colours the noise."""
        at = cython.address(self.ring[2 * first % len(self.ring)])
        real = imag = power = cython.cast(cython.float, 0)
        for n in range(0, QUIET_CHIPS - 2, 2):  # Half a window, which the ring's end never cuts.
            real += at[n] * at[n + 2] + at[n + 1] * at[n + 3]
            imag += at[n] * at[n + 3] - at[n + 1] * at[n + 2]
            power += at[n] * at[n] + at[n + 1] * at[n + 1]
        share: cython.float = math.hypot(real, imag) / power if power else 0
        self.colour = max(share - CHANCE_COLOUR, 0)

    @cython.cfunc
    def note_power(self, power: cython.float) -> cython.void:
        stretch = cython.cast(cython.longlong, self.end / (QUIET_S * self.width_hz))
        if stretch != self.stretch:
            self.stretch, self.quiet, self.least = stretch, self.least, power
        self.least = min(self.least, power)
        self.quiet = min(self.quiet, power)


@cython.final
@cython.cclass
class ChirpFinder:
    """Windows are half a symbol apart, or `idle_hop` times that while there is little evidence.

    An odd number tries both places of a window against the symbols.
    """

    _lanes: list[_LaneSearch]
    _idle_hop: Index
    _stretches: list[PacketStretch]

    def __init__(
        self, capture: Capture, lanes: Sequence[Lane], chips: Any, hops: list[int], idle_hop: int
    ) -> None:
        dechirpers = [_Dechirper(factor) for factor in SPREADING_FACTORS]
        self._lanes, self._idle_hop, self._stretches = [_LaneSearch() for _ in lanes], idle_hop, []
        one: _LaneSearch
        for number, lane in enumerate(lanes):
            one = self._lanes[number]
            one.number, one.width_hz, one.hop = number, lane.width_hz, hops[number]
            one.least = one.quiet = math.inf
            one.ring = chips[number].view(np.float32)
            one.tracks = [_FactorSearch(dechirper, lane.width_hz) for dechirper in dechirpers]
            shares = [(lane.spill_from(other), lane.image_of(other, capture)) for other in lanes]
            one.rivals = [(self._lanes[n], *pair) for n, pair in enumerate(shares) if any(pair)]

    def advance(self) -> list[PacketStretch] | None:
        """Takes each lane's next hop of chips."""
        lane: _LaneSearch
        track: _FactorSearch
        for lane in self._lanes:
            lane.end += lane.hop
            for track in lane.tracks:
                while track.next_window + track.dechirper.size <= lane.end:
                    self._step(lane, track)
        return self._take()

    def restart(self, presume: cython.bint) -> list[PacketStretch] | None:
        """Ends every packet, as the chips start again from 0. With `presume`, see `resume`."""
        lane: _LaneSearch
        track: _FactorSearch
        for lane in self._lanes:
            for track in lane.tracks:
                if track.is_on:
                    track.confirmed = track.confirmed if track.evidence else lane.end
                    self._report(lane, track, False)
                track.is_on &= presume
                track.next_window = track.reported = track.confirmed = 0
                track.evidence = 0
            lane.end, lane.held_to_s = 0, 0
        return self._take()

    def resume(self) -> list[PacketStretch] | None:
        """The packets that are taken to go on after a restart, until windows show otherwise."""
        lane: _LaneSearch
        track: _FactorSearch
        for lane in self._lanes:
            for track in lane.tracks:
                if track.is_on:
                    self._report(lane, track, True)
        return self._take()

    @cython.cfunc
    def _take(self) -> list[PacketStretch] | None:
        if not self._stretches:
            return None
        stretches, self._stretches = self._stretches, []
        return stretches

    @cython.cfunc
    def _step(self, lane: _LaneSearch, track: _FactorSearch) -> cython.void:
        window, half = track.next_window, track.dechirper.size // 2
        track.dechirper.measure(lane.ring, window, lane.quiet, lane.colour)
        if track.dechirper.size == QUIET_CHIPS and track.dechirper.power:
            lane.note_power(track.dechirper.power)
            lane.note_colour(window)
        opposite = min(track.dechirper.opposite, 2 * OPPOSITE_SCORE)
        track.opposite += (opposite - track.opposite) * 2 / MEAN_WINDOWS
        evidence: cython.float = track.weigh()
        is_ghost: cython.bint = evidence > 0 and _is_ghost(lane, track, window)
        if is_ghost:
            evidence = -MOST_EVIDENCE
        if track.is_on:
            self._follow(lane, track, evidence, is_ghost)
        else:
            self._seek(lane, track, evidence)
        is_alert: cython.bint = track.is_on or track.evidence > ALERT_EVIDENCE
        track.next_window += half if is_alert else half * self._idle_hop

    @cython.cfunc
    def _seek(self, lane: _LaneSearch, track: _FactorSearch, evidence: cython.float) -> cython.void:
        track.evidence = max(track.evidence + evidence, 0)
        if not track.evidence:
            track.windows = 0
            return
        track.add_to_means()
        if evidence == MOST_EVIDENCE:
            _hold(lane, track)
        if track.evidence >= START_EVIDENCE:
            track.is_on, track.is_new, track.evidence = True, True, 0
            track.reported = track.confirmed = _find_start(lane, track)
            self._report(lane, track, True)
            track.confirmed = track.next_window + track.dechirper.size // 2

    @cython.cfunc
    def _follow(
        self, lane: _LaneSearch, track: _FactorSearch, evidence: cython.float, is_ghost: cython.bint
    ) -> cython.void:
        track.evidence = max(track.evidence - evidence, 0)
        if track.evidence >= END_EVIDENCE:
            if is_ghost and track.is_new:
                track.confirmed = track.reported
            self._report(lane, track, False)
            track.is_on, track.evidence, track.windows = False, 0, 0
            return
        if track.evidence < MOST_EVIDENCE:
            track.add_to_means()
        if not track.evidence and track.is_inside():
            _hold(lane, track)
            track.confirmed = track.next_window + track.dechirper.size // 2
            if track.confirmed - track.reported >= REPORT_S * lane.width_hz:
                self._report(lane, track, True)
                track.is_new = False

    @cython.cfunc
    def _report(self, lane: _LaneSearch, track: _FactorSearch, goes_on: cython.bint) -> cython.void:
        size = int(track.dechirper.size)
        chirp_power = max(track.peak - track.power / size, 0) / PEAK_SHARE
        times_s = track.reported / lane.width_hz, track.confirmed / lane.width_hz
        self._stretches.append(
            PacketStretch(
                lane.number, size.bit_length() - 1, *times_s, goes_on, track.power, chirp_power
            )
        )
        track.reported = track.confirmed


@cython.cfunc
def _hold(lane: _LaneSearch, track: _FactorSearch) -> cython.void:
    lane.holder, lane.energy = track, track.peak * track.symbol_s
    lane.rises = track.dechirper.rises
    lane.held_to_s = track.next_window / lane.width_hz + 1.5 * track.symbol_s


@cython.cfunc
def _is_ghost(lane: _LaneSearch, track: _FactorSearch, window: cython.longlong) -> cython.bint:
    """Whether a stronger packet accounts for the window just measured.

    It may be here at another spreading factor, spill over from next door, or be mirrored.
    """
    energy = (track.peak if track.is_on else track.dechirper.peak) * track.symbol_s
    rival: _LaneSearch
    spill: cython.double
    image: cython.double
    for rival, spill, image in lane.rivals:
        if rival.holder is track:
            continue
        share = max(spill, image if rival.rises != track.dechirper.rises else 0)
        if rival.held_to_s > window / lane.width_hz and energy < share * rival.energy:
            return True
    return False


@cython.cfunc
def _find_start(lane: _LaneSearch, track: _FactorSearch) -> cython.longlong:
    """The middle of the packet's first window, but not before the end of the track's last."""
    half = track.dechirper.size // 2
    oldest = max(lane.end - len(lane.ring) // 2, track.confirmed - half, 0)
    first = window = track.next_window
    against: cython.float = 0
    while window - half >= oldest and against < END_EVIDENCE:
        window -= half
        track.dechirper.measure(lane.ring, window, lane.quiet, lane.colour)
        against = max(against - track.weigh(), 0)
        if not against and track.is_inside():
            first = window
    return first + half if first else 0
