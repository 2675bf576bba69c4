from posix.time cimport itimerspec, timespec

cdef extern from "<poll.h>" nogil:
    enum: POLLIN

    struct pollfd:
        int fd
        short events
        short revents

    int ppoll(pollfd *fds, unsigned long count, const timespec *timeout, const void *mask)

cdef extern from "<sys/eventfd.h>" nogil:
    ctypedef unsigned long long eventfd_t

    int eventfd_read(int fd, eventfd_t *value)
    int eventfd_write(int fd, eventfd_t value)

cdef extern from "<sys/timerfd.h>" nogil:
    enum: TFD_CLOEXEC, TFD_NONBLOCK

    int timerfd_create(int clock, int flags)
    int timerfd_settime(int fd, int flags, const itimerspec *new, itimerspec *old)

cdef extern from "<sys/ioctl.h>" nogil:
    enum: TIOCOUTQ

    int ioctl(int fd, unsigned long request, int *value)
