cimport cython

cdef double ROUNDING, MAX_EVIDENCE, RECALL_EVIDENCE, NEVER


@cython.final
cdef class Track:
    cdef readonly double period
    cdef readonly double due
    cdef readonly double length
    cdef readonly double variance  # Of a start, one turn ahead.
    cdef readonly double sent  # The share of its turns it uses.
    cdef readonly bint sure
    cdef readonly double evidence  # The log-odds that it exists.
    cdef double length_spread
    cdef double gain  # The filter's alpha: low for jitter about a steady clock, 1 for wander.
    cdef double last_error
    cdef double halves  # The log-odds that it also sends halfway between its turns.
    cdef int coasted  # Turns since a start was last measured.
    cdef int missed  # The turns among `coasted` at which we could hear.
    cdef int recalled  # For a sender from before a restart, the turns left to prove itself.
    cdef double doubt  # The variance of its first `due`, until it has been heard.

    # The whole record, for reports.
    cdef readonly double first
    cdef readonly double last
    cdef readonly double turns
    cdef readonly double heard
    cdef readonly double spread  # Of one interval.
    cdef double kept  # The turns that it has used since it was found.
    cdef double skipped  # Those that it has not, up to the last that it used.

    # The present turn.
    cdef double reach  # How far from `due` its burst may start.
    cdef double onset
    cdef double end
    cdef double by_end  # The start that the end of a burst implies, if the start was hidden.
    cdef bint hidden

    cdef double _known_turns(self) noexcept
    cdef double variance_at(self, double turns) noexcept
    cdef void next_turn(self) noexcept
    cdef void catch_up(self, double now) noexcept
    cdef double turn_end(self) noexcept
    cdef double claim(self, double start, double end) noexcept
    cdef void hear(self, double start, double end, bint start_seen, bint end_seen) noexcept
    cdef void end_turn(self, double rate) noexcept
    cdef void measure(self, double start) noexcept
    cdef void restart_at(self, double start) noexcept
    cdef bint is_lost(self) noexcept
    cdef double period_error(self) noexcept
    cdef void paint(self, double now, float[::1] curve, double weight) noexcept


cdef bint alike_length(double length, double other) noexcept
cdef double wrapped(double time, double period) noexcept
