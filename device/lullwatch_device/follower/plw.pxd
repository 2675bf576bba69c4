# What binding.py uses of the C library.
from libc.stdint cimport uint8_t, uint16_t, uint32_t

cdef extern from "plw_follower.h":
    enum: PLW_QUEUE
    ctypedef enum plw_role: pass
    ctypedef enum plw_result: pass
    ctypedef enum plw_action:
        PLW_IDLE, PLW_TELL, PLW_TUNE, PLW_CHECK, PLW_SEND, PLW_ANNOUNCE, PLW_DONE

    ctypedef struct plw_config:
        plw_role role
        uint16_t channel, packet_ms, turnaround_ms, duty_permille, keep_alive_s, seed, backoff_us
        uint8_t retries
        bint modem_checks

    ctypedef struct plw_step:
        plw_result result
        uint16_t ms, channel
        char line[1]

    ctypedef struct plw_follower: pass
    ctypedef struct plw_duty: pass

    bint plw_follower_init(plw_follower *, const plw_config *, uint32_t)
    void plw_follower_feed(plw_follower *, uint8_t, uint32_t)
    void plw_follower_resume(plw_follower *, uint32_t, uint16_t)
    uint32_t plw_follower_spent_ms(const plw_follower *)
    bint plw_follower_offer(plw_follower *, uint16_t, uint16_t, uint32_t)
    bint plw_follower_drop(plw_follower *)
    uint8_t plw_follower_queued(const plw_follower *)
    void plw_follower_set_modem(plw_follower *, uint16_t, bint)
    plw_action plw_follower_next(plw_follower *, uint32_t, plw_step *)
    void plw_follower_checked(plw_follower *, bint, uint32_t)
    void plw_follower_sent(plw_follower *, plw_result, uint32_t)
    void plw_follower_heard(plw_follower *, uint32_t)
    bint plw_follower_announced(plw_follower *, uint16_t, uint32_t)
    bint plw_follower_keep_off(plw_follower *, uint16_t, uint16_t, uint32_t)

    void plw_duty_init(plw_duty *, uint16_t)
    void plw_duty_resume(plw_duty *, uint32_t, uint16_t)
    void plw_duty_elapse(plw_duty *, uint16_t)
    uint16_t plw_duty_wait(const plw_duty *, uint16_t)
    void plw_duty_spend(plw_duty *, uint16_t)
