cimport cython

from lullwatch_models.periods.track cimport Track


@cython.final
cdef class Hopper:
    cdef readonly Track track
    cdef float[::1] _visits  # For each channel, the turns in which it was heard there.
    cdef double _turns  # Those in which it was heard at all.
    cdef double _most_visits
    cdef double _unforeseen  # The share of its bursts that no channel's own tracker expects.

    cdef bint _hops(self)
    cdef void _visit(self, Py_ssize_t channel)
    cdef void _hear(self, double start, double end, Py_ssize_t channel, bint foreseen)


@cython.final
cdef class Hoppers:
    cdef readonly list hoppers
    cdef readonly double explained_share  # Of the latest strays, those of likely hoppers.
    cdef list _sure
    cdef list _crowds  # A track from each crowd of senders that share a period, largest first.
    cdef list _reported
    cdef object _backlog
    cdef object _on_lost  # Is called with each listed hopper that ends.
    cdef double _soonest  # No track's turn ends before this.
    cdef float[::1] _visits  # Of all the likely hoppers, to each channel.
    cdef double _total_visits
    cdef double _bursts, _silence  # Fading sums, of the bursts and of the time between them.
    cdef double _last_end
    cdef long long _strays

    cdef void report(self, double start, double end, int channel, double period)
    cdef double _rate(self)
    cdef void _take(self, double start, double end, int channel, double period)
    cdef void _search(self, double start, double end, int channel, bint likely)
    cdef Track _crowd_like(self, double length)
    cdef bint _in_a_crowd(self, Track track)
    cdef void _admit(self, Hopper new)
    cdef void _end_turns(self, double now)
    cdef void _drop(self, Hopper one)
    cdef void _remove(self, Hopper one)
    cdef void _find_crowds(self)
