/* The radio's end of a lullwatch link. C99, no allocation, no I/O and no clock of its own.
 * This file reads and writes the lines of docs/protocol.md. Most radios want plw_follower.h, which
 * also decides when to send. */
#ifndef PLW_H
#define PLW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PLW_MAX_LINE 82 /* From the '$' to the line feed. */
#define PLW_NULL (-1)   /* The value of an empty field. */

typedef enum { PLW_WAIT, PLW_TS, PLW_TR } plw_mode;

/* The best time in a frame to start an exchange. From a line that names none, it is the start. */
typedef struct {
    uint16_t at_ms, for_ms;  /* From the frame's start, and for how long a start is as good. */
    uint16_t risk_permille;  /* Of an exchange that starts then, if the channel is idle. */
    uint16_t other_permille; /* Of one that starts at another time in the frame. */
    uint16_t also;           /* Channels that are as good: bit n is channel / 16 * 16 + n. */
    uint8_t idle_percent;
} plw_moment;

typedef struct {
    int64_t hz; /* 0 if empty, since an offset can be negative. */
    int32_t channel, start_ms, frame_ms, risk_permille, idle_ms, best;
    uint16_t seq;
    plw_mode mode; /* Always PLW_WAIT unless the status is "OK". */
    char status[12];
    int8_t idle_percent; /* PLW_NULL from an agent that doesn't send it. */
    uint16_t keep_off_s; /* 0 if the channel is free to use. */
    plw_moment go;
} plw_advice;

/* Reading. Start with a parser that is all zeros. */

typedef struct {
    char line[PLW_MAX_LINE];
    uint8_t length;
} plw_parser;

/* Returns true, and fills `advice`, when `byte` ends a valid $PLWA line. Skips all else. */
bool plw_feed(plw_parser *parser, uint8_t byte, plw_advice *advice);

/* Smaller and quicker on an 8-bit processor. It leaves `hz` alone, and a bad line may spoil the
 * rest. */
bool plw_feed_without_hz(plw_parser *parser, uint8_t byte, plw_advice *advice);

/* Whether the status is "OK", and the line names a channel and a frame. */
bool plw_is_ok(const plw_advice *advice);

/* Timing. Advice comes some frames ahead, so several lines are pending at once. Start with a
 * schedule that is all zeros. Times are from any millisecond counter, which may wrap. */

#ifndef PLW_PENDING
#define PLW_PENDING 16 /* At least the lead divided by the frame, plus two. */
#endif

typedef struct {
    plw_advice advice[PLW_PENDING];
    uint32_t received_ms[PLW_PENDING];
    uint8_t next;
} plw_schedule;

/* `now_ms` is when the line's last byte arrived. Word of a fault cancels all that is pending. */
void plw_schedule_add(plw_schedule *schedule, const plw_advice *advice, uint32_t now_ms);

/* The advice whose frame covers `length_ms` from now. NULL if there is none: the band is unknown.
 * Call it at least once in 49 days, so that it can forget old frames before the counter wraps. */
const plw_advice *plw_schedule_at(plw_schedule *schedule, uint32_t now_ms, uint32_t length_ms);

/* Writing. Each fills `line` with a whole line and a final NUL, and returns the line's length. */

#define PLW_ORDER_SIZE 36

/* $PLWT: our link is on the air from now, for this long. */
size_t plw_on_air(char line[PLW_ORDER_SIZE], uint32_t ms);

/* The same for a modem that takes part of that time to start: its packet is the last `packet_ms`. */
size_t plw_on_air_after(char line[PLW_ORDER_SIZE], uint16_t ms, uint16_t packet_ms);

/* $PLWR: whether the exchange of the last $PLWT, on this channel, got through. */
size_t plw_report(char line[PLW_ORDER_SIZE], uint16_t channel, bool got_through);

/* The same from a radio that says how it chose the moment. */
typedef enum { PLW_ADVISED, PLW_CONTROL, PLW_UNADVISED } plw_try;
size_t plw_report_try(char line[PLW_ORDER_SIZE], uint16_t channel, bool got_through, plw_try kind);

/* $PLWS: the packets since the last such line, their summed delay, and whether we follow advice. */
size_t plw_summary(char line[PLW_ORDER_SIZE], uint16_t in_time, uint16_t missed, uint32_t delay_ms,
                   bool following);

/* $PLWC: our link is on this channel. PLW_NULL lets go. */
size_t plw_pin(char line[PLW_ORDER_SIZE], int32_t channel);

/* $PLWV: keep off this channel for this long. */
size_t plw_keep_off(char line[PLW_ORDER_SIZE], uint16_t channel, uint32_t ms);

/* Booking a time up to an hour ahead. plw_node.h has a sleeping node and a base that use this. */

typedef struct {
    uint32_t id; /* Under 2^31. It replaces any booking with the same id. */
    uint32_t opens_ms, within_ms;
    uint16_t length_ms, clock_ppm;
    int16_t first_channel;  /* PLW_NULL allows every channel. */
    uint32_t more_channels; /* Bit n also allows first_channel + 1 + n. */
    /* Times count from the line's last byte if this is PLW_NULL. A base gives how long before that
     * a node's report began, and they then count from there. */
    int16_t heard_ms;
} plw_request;

typedef struct {
    uint32_t id;
    int32_t start_ms, channel, risk_permille, clock_ms;
    bool is_booked; /* If not, `status` says why. */
    char status[12];
} plw_booking;

/* $PLWB */
size_t plw_book(char line[PLW_MAX_LINE + 1], const plw_request *request);

/* $PLWX */
size_t plw_cancel(char line[PLW_ORDER_SIZE], uint32_t id);

/* Like plw_feed, for $PLWK, which answers both. To read advice too, give each its own parser. */
bool plw_feed_booking(plw_parser *parser, uint8_t byte, plw_booking *booking);

#ifdef __cplusplus
}
#endif

#endif
