/* Part of the follower: when a try checks the channel. CSMA-CA draws a moment. An advised try then
 * asks the stopping rule for a better one, and draws its own place there. */
#ifndef PLW_ACCESS_H
#define PLW_ACCESS_H

#include "plw_control.h"
#include "plw_timing.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    /* The present try. */
    uint8_t kind; /* A plw_try. */
    uint8_t busy_checks;
    uint8_t half; /* 1 or 2, of the window that its first backoff fell in. 0 if it did not lean. */
    uint8_t opening_ms; /* A gap that its first check was just too early for may yet open. */
    bool has_checked, has_waited;
    bool has_place;      /* It has drawn its moment, by a backoff or among the good ones. */
    uint16_t backoff_ms; /* Until that moment. */
    uint16_t wait_ms;    /* Until the next decision. */
    uint16_t foreseen;   /* plw_timing_busy, at its first check. */

    /* The recent tries and packets. Shares are in 32nds of a permille. */
    bool has_replies;
    uint16_t busy, foreseen_busy, lost, missed;
    uint16_t halves_lost[2]; /* By that half. */
    uint16_t random;
    plw_control control;
    plw_timing timing;
} plw_access;

void plw_access_elapse(plw_access *access, uint16_t ms);

/* `is_advised` is whether the advice in hand is for the try's channel. */
void plw_access_begin(plw_access *access, plw_attempt *attempt, bool is_advised);

/* 0 to check the channel now, or how long to wait before asking again. */
uint16_t plw_access_wait(plw_access *access, plw_attempt *attempt);

/* For a link that hops. `otherwise` is the channel to take if no advice covers this moment. */
uint16_t plw_access_channel(plw_access *access, const plw_attempt *attempt, uint16_t otherwise);

void plw_access_checked(plw_access *access, plw_attempt *attempt, bool clear);

/* How a packet's try ended on a link with replies, and how the packet did. */
void plw_access_tried(plw_access *access, bool lost);
void plw_access_finished(plw_access *access, bool in_time);

#ifdef __cplusplus
}
#endif

#endif
