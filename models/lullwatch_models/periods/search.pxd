cimport cython

cdef int CAPACITY, MAX_TURNS, STEP_COST
cdef double PRIOR_ODDS


@cython.final
cdef class PeriodSearch:
    cdef double sure_odds
    cdef bint whole_band

    # The bursts that are like the newest: their times, and their rows in the backlog.
    cdef double[::1] times
    cdef int[::1] rows
    cdef int count
    cdef double idle_share
    cdef double work

    # The chain last walked: for each burst, its place in `times` and how many turns back it is.
    cdef int[::1] places
    cdef int[::1] turns
    cdef int links
    cdef double period
    cdef double variance

    cdef double best(self)
    cdef double walk(self, double period, double odds, bint patient)
    cdef int nearest(self, double time, int end) noexcept
    cdef double rate(self, int place) noexcept
    cdef bint divides(self, int parts)
    cdef double luck(self)
    cdef double luck_in_a_crowd(self)
