# What node.py uses of the C library.
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

cdef extern from "plw_node.h":
    enum: PLW_NULL

    ctypedef struct plw_request:
        uint32_t id, opens_ms, within_ms
        uint16_t clock_ppm

    ctypedef struct plw_booking:
        uint32_t id
        int32_t start_ms, channel, clock_ms
        bint is_booked

    ctypedef struct plw_node_config:
        uint32_t period_ms, window_ms
        uint16_t id, exchange_ms, clock_ppm
        uint8_t check_ms, channel, retries

    ctypedef struct plw_node:
        uint32_t due_ms
        int32_t error_ppm
        bint is_booked

    bint plw_node_init(plw_node *, const plw_node_config *, uint32_t now_ms)
    uint32_t plw_node_sleep_ms(plw_node *, uint32_t now_ms)
    void plw_node_busy(plw_node *, uint32_t now_ms)
    void plw_node_send(plw_node *, uint32_t now_ms, uint8_t *header)
    bint plw_node_reply(plw_node *, const uint8_t *packet, size_t length)
    void plw_node_no_reply(plw_node *, uint32_t now_ms)
    bint plw_base_read(plw_request *, const uint8_t *packet, size_t length)
    size_t plw_base_reply(uint8_t *reply, uint16_t id, const plw_booking *answer)
