# distutils: include_dirs = device/radio/src
# distutils: sources = device/radio/src/plw.c device/radio/src/plw_numbers.c device/radio/src/plw_access.c device/radio/src/plw_control.c device/radio/src/plw_follower.c device/radio/src/plw_duty.c device/radio/src/plw_move.c device/radio/src/plw_timing.c
# distutils: depends = device/radio/src/plw.h device/radio/src/plw_access.h device/radio/src/plw_control.h device/radio/src/plw_numbers.h device/radio/src/plw_follower.h device/radio/src/plw_duty.h device/radio/src/plw_move.h device/radio/src/plw_timing.h
# ruff: noqa: E501
"""The C follower as a Python class. plw_follower.h documents each call.

Times are whole milliseconds on any clock. Use a follower from one thread at a time.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t
from cython.cimports.lullwatch_device.follower import plw

from lullwatch_device.follower import steps
from lullwatch_models.errors import InputError

QUEUE: int = plw.PLW_QUEUE
"""How many packets a follower holds."""
_MOST = 2**16 - 1
_LONGEST_STEP_MS = cython.declare(cython.longlong, 2**30)
"""Every timer has run out by then. A longer step might look like none to a 32-bit clock."""


def _too_long(length_ms: int) -> InputError:
    return InputError(
        f"An exchange of {length_ms} ms can't be sent.",
        "It must take from 1 ms to 30 s, and at most half of what the duty limit allows in an hour.",
    )


@cython.cclass
class Follower:
    _state: plw.plw_follower
    _latest_ms: cython.longlong
    _skipped_ms: cython.longlong

    def __init__(self, settings: steps.Settings, now_ms: int) -> None:
        if not 0 < settings.packet_ms <= steps.LONGEST_PACKET_MS:
            raise _too_long(settings.packet_ms)
        self._latest_ms = now_ms
        config = cython.declare(plw.plw_config)
        config.role = steps.Role(settings.role)
        config.channel = settings.channel
        config.packet_ms = settings.packet_ms
        config.turnaround_ms = settings.turnaround_ms
        config.duty_permille = settings.duty_permille
        config.retries = settings.retries
        config.modem_checks = settings.modem_checks
        config.keep_alive_s = settings.keep_alive_s
        config.backoff_us = settings.backoff_us
        config.seed = settings.seed % 65521  # A prime, so that every bit of a long seed counts.
        if not plw.plw_follower_init(
            cython.address(self._state), cython.address(config), self._clock(now_ms)
        ):
            raise _too_long(settings.packet_ms)

    @cython.cfunc
    def _clock(self, now_ms: cython.longlong) -> uint32_t:
        self._skipped_ms += max(now_ms - self._latest_ms - _LONGEST_STEP_MS, 0)
        self._latest_ms = max(self._latest_ms, now_ms)
        return (now_ms - self._skipped_ms) & 0xFFFFFFFF

    def resume(self, spent_ms: int, ago_s: int) -> None:
        """So much was sent before this start, and ended at least so long ago. Once told, even that
        it was nothing, the follower lets a burst within the hour's allowance go at once.
        """
        spent, ago = min(max(spent_ms, 0), 0xFFFFFFFF), min(max(ago_s, 0), _MOST)
        plw.plw_follower_resume(cython.address(self._state), spent, ago)

    @property
    def spent_ms(self) -> int:
        """What counts against the duty limit, as of the last step."""
        return int(plw.plw_follower_spent_ms(cython.address(self._state)))

    @property
    def queued(self) -> int:
        return int(plw.plw_follower_queued(cython.address(self._state)))

    def feed(self, data: bytes, now_ms: int) -> None:
        """Takes bytes from the agent, which arrived at `now_ms`."""
        now: uint32_t = self._clock(now_ms)
        byte: uint8_t
        for byte in data:
            plw.plw_follower_feed(cython.address(self._state), byte, now)

    def offer(self, length_ms: int, deadline_ms: int, now_ms: int) -> bool:
        """Queues an exchange that should be over within `deadline_ms`. False if the queue is full.

        A deadline over 65 s counts as 65 s. A packet that misses it still goes, unless dropped.
        """
        if self.queued == QUEUE:
            return False
        length, deadline = min(max(length_ms, 0), _MOST), min(max(deadline_ms, 0), _MOST)
        if not plw.plw_follower_offer(
            cython.address(self._state), length, deadline, self._clock(now_ms)
        ):
            raise _too_long(length_ms)
        return True

    def drop(self) -> bool:
        """Forgets the oldest packet. False if there is none, or its exchange has begun."""
        return bool(plw.plw_follower_drop(cython.address(self._state)))

    def set_modem(self, turnaround_ms: int, modem_checks: bool) -> None:
        """Changes these two settings from the next step on."""
        turnaround = min(max(turnaround_ms, 0), steps.LONGEST_TURNAROUND_MS)
        plw.plw_follower_set_modem(cython.address(self._state), turnaround, modem_checks)

    def next(self, now_ms: int) -> steps.Step:
        step = cython.declare(plw.plw_step)
        action = plw.plw_follower_next(
            cython.address(self._state), self._clock(now_ms), cython.address(step)
        )
        if action == plw.PLW_IDLE:
            return steps.Idle(step.ms)
        if action == plw.PLW_TELL:
            return steps.Tell(cython.cast(cython.p_char, step.line))
        if action == plw.PLW_TUNE:
            return steps.Tune(step.channel)
        if action == plw.PLW_CHECK:
            return steps.Check()
        if action == plw.PLW_SEND:
            return steps.Send(step.ms)
        if action == plw.PLW_ANNOUNCE:
            return steps.Announce(step.channel, step.ms)
        return steps.Done(steps.Outcome(cython.cast(cython.int, step.result)))

    def checked(self, clear: bool, now_ms: int) -> None:
        plw.plw_follower_checked(cython.address(self._state), clear, self._clock(now_ms))

    def sent(self, outcome: steps.Outcome, now_ms: int) -> None:
        plw.plw_follower_sent(
            cython.address(self._state), steps.Outcome(outcome), self._clock(now_ms)
        )

    def heard(self, now_ms: int) -> None:
        """On a link that moves: a packet came from the other end."""
        plw.plw_follower_heard(cython.address(self._state), self._clock(now_ms))

    def announced(self, channel: int, now_ms: int) -> bool:
        """At a peer: whether to answer an announcement with yes. Answer before the next step."""
        return bool(
            plw.plw_follower_announced(cython.address(self._state), channel, self._clock(now_ms))
        )

    def keep_off(self, channel: int, seconds: int, now_ms: int) -> bool:
        """0 lifts it. False if four other channels are being kept off."""
        length = min(max(seconds, 0), _MOST)
        return bool(
            plw.plw_follower_keep_off(
                cython.address(self._state), channel, length, self._clock(now_ms)
            )
        )


@cython.cclass
class DutyLimit:
    """The follower's duty limit by itself, for a radio that has no follower."""

    _state: plw.plw_duty
    _length_ms: cython.ushort

    def __init__(self, permille: int, length_ms: int) -> None:
        self._length_ms = length_ms
        plw.plw_duty_init(cython.address(self._state), permille)
        plw.plw_duty_resume(cython.address(self._state), 0, 0)

    def wait_ms(self, elapsed_ms: int) -> int:
        """0 if an exchange may start, or else how long to wait before asking again. It takes the
        time since it was last asked.
        """
        for passed_ms in range(0, min(elapsed_ms, 64 * _MOST), _MOST):
            plw.plw_duty_elapse(cython.address(self._state), min(elapsed_ms - passed_ms, _MOST))
        return int(plw.plw_duty_wait(cython.address(self._state), self._length_ms))

    def spend(self) -> None:
        plw.plw_duty_spend(cython.address(self._state), self._length_ms)
