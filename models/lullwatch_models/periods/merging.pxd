from lullwatch_models.periods.track cimport Track


cdef bint in_step(Track one, Track other) noexcept
cdef bint absorbs(list[Track] tracks, double now, Track old, Track new) except? -1
