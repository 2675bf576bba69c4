/* The follower turns advice into sending. It has no I/O, no allocation and no clock of its own.
 *
 * Feed it the agent's bytes, offer it packets, and do what plw_follower_next says until that is
 * PLW_IDLE. The packets themselves stay with you: they are sent and finished in the order offered.
 * Times are from any millisecond counter, which may wrap. No call may interrupt another.
 * docs/link.md says how it decides. */
#ifndef PLW_FOLLOWER_H
#define PLW_FOLLOWER_H

#include "plw.h"
#include "plw_access.h"
#include "plw_duty.h"
#include "plw_move.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PLW_QUEUE 12
#define PLW_KEEP_OFFS 4
#define PLW_LONGEST_PACKET_MS 30000u
#define PLW_LONGEST_TURNAROUND_MS 500u

typedef enum {
    PLW_STAY, /* The link stays on one channel. */
    PLW_MOVE, /* This end has the agent, and takes a PLW_PEER along to better channels. */
    PLW_PEER, /* The other end of such a link. It has no agent. */
    PLW_HOP,  /* Each exchange is on a channel advised. The peer hears them all. */
    PLW_ALONG /* Another radio on the same agent is a PLW_MOVE, and this one goes along. */
} plw_role;

/* Only `packet_ms` and `seed` need be set. */
typedef struct {
    plw_role role;
    uint16_t channel;       /* Its index in the agent's plan. A link that moves calls it home. */
    uint16_t packet_ms;     /* A typical exchange, reply included. An announcement takes as long. */
    uint16_t turnaround_ms; /* From PLW_CHECK until the packet is on the air, rounded down. */
    uint16_t duty_permille; /* The most of any hour to spend in exchanges. 0 for no limit. */
    uint8_t retries;        /* After PLW_LOST. */
    bool modem_checks;      /* The modem checks the channel and backs off, so we do neither. */
    uint16_t
        keep_alive_s;    /* The same at both ends. 0 works it out from `packet_ms` and the duty. */
    uint16_t seed;       /* For backoffs. Different on each radio, such as its serial number. */
    uint16_t backoff_us; /* The unit of CSMA-CA's backoffs. 0 is an eighth of `packet_ms`. */
} plw_config;

typedef enum {
    PLW_IDLE,     /* Nothing to do for `ms`, unless you call the follower meanwhile. */
    PLW_TELL,     /* Write `line` to the agent. */
    PLW_TUNE,     /* Tune to `channel`. This is the first step of all. */
    PLW_CHECK,    /* Check the channel, then call plw_follower_checked. */
    PLW_SEND,     /* Send the oldest packet. When its exchange is over, call plw_follower_sent. */
    PLW_ANNOUNCE, /* Likewise, but send the peer `channel`, for its plw_follower_announced. */
    PLW_DONE      /* The oldest packet is finished with, by `result`. */
} plw_action;

typedef enum {
    PLW_DELIVERED,   /* The peer answered. */
    PLW_LOST,        /* It did not. */
    PLW_UNCONFIRMED, /* It went out, on a link that has no answers. */
    PLW_REFUSED      /* The peer answered an announcement with no. */
} plw_result;

typedef struct {
    plw_action action;
    plw_result result;
    uint16_t ms; /* Of PLW_IDLE: 1 to 1000. Of PLW_SEND and PLW_ANNOUNCE: the exchange's length. */
    uint16_t channel;
    uint8_t length; /* Of `line`, without its NUL. */
    char line[PLW_ORDER_SIZE];
} plw_step;

/* All of this is private. Small fields come first, where an AVR reaches them in one instruction. */
typedef struct {
    uint8_t state, queued, tries, to_tell, result;
    uint8_t agent_s; /* Until the agent counts as dead, or as having no receiver. */
    bool announcing, finished, is_late;
    bool is_backlog;   /* The oldest packet has waited behind another. */
    bool has_deadline; /* The newest packet has. */
    uint16_t tuned;
    uint16_t advised;   /* The channel that we take advice for. */
    uint16_t second_ms; /* What is left of the second by which the slow timers count. */
    uint16_t pause_ms;  /* Nothing is sent, whatever the deadline. */
    struct {
        uint16_t in_time, missed;
        uint32_t delay_ms;
    } summary; /* Since the agent was last told. */
    uint32_t now_ms;
    plw_config config;
    plw_move move;
    struct {
        uint16_t channel, left_s;
    } keep_offs[PLW_KEEP_OFFS + 1]; /* The last is the one that the agent reports. */
    struct {
        uint16_t length_ms, left_ms;
    } queue[PLW_QUEUE];
    plw_access access;
    plw_parser parser;
    plw_duty duty;
} plw_follower;

/* False, and the follower is not to be used, if it would refuse `packet_ms` or the turnaround. */
bool plw_follower_init(plw_follower *follower, const plw_config *config, uint32_t now_ms);

/* With a duty limit, call this after plw_follower_init: so much was sent before this start, and it
 * ended at least so long ago. Give 0 if you can't tell when, and call it again for each such part.
 * Whatever fits in the hour's allowance then goes at once. A radio that can't remember must leave
 * it out, and its exchanges are then spread over the hour, so that a restart gains nothing. */
static inline void plw_follower_resume(plw_follower *follower, uint32_t spent_ms, uint16_t ago_s) {
    plw_duty_resume(&follower->duty, spent_ms, ago_s);
}

/* What counts against the duty limit now, from PLW_SEND on. Store it, or more, before you send. */
static inline uint32_t plw_follower_spent_ms(const plw_follower *follower) {
    return follower->duty.spent_ms;
}

/* Takes a byte from the agent. `now_ms` is when it arrived, which may be up to a minute ago. */
void plw_follower_feed(plw_follower *follower, uint8_t byte, uint32_t now_ms);

/* Queues an exchange that should be over within `deadline_ms`. With 0 it doesn't wait for advice.
 * A packet that misses its deadline still goes, unless you drop it.
 * False if the queue is full, or if the exchange is over 30 s or half an hour's duty. */
bool plw_follower_offer(plw_follower *follower, uint16_t length_ms, uint16_t deadline_ms,
                        uint32_t now_ms);

/* Forgets the oldest packet, with no PLW_DONE. False if there is none, or its exchange has begun.
 */
bool plw_follower_drop(plw_follower *follower);

static inline uint8_t plw_follower_queued(const plw_follower *follower) { return follower->queued; }

/* Whether advice was pending at the last call. */
static inline bool plw_follower_has_advice(const plw_follower *follower) {
    return follower->access.timing.count != 0;
}

/* Changes two settings from the next step on. A modem on a serial line takes longer to start a
 * longer packet. `turnaround_ms` must be at most PLW_LONGEST_TURNAROUND_MS. */
static inline void plw_follower_set_modem(plw_follower *follower, uint16_t turnaround_ms,
                                          bool modem_checks) {
    follower->config.turnaround_ms = turnaround_ms;
    follower->config.modem_checks = modem_checks;
    if (modem_checks && follower->access.backoff_ms)
        follower->access.backoff_ms = follower->access.wait_ms = 0;
}

/* Fills `step`, and returns its action. Asking more often than PLW_IDLE says changes nothing. */
plw_action plw_follower_next(plw_follower *follower, uint32_t now_ms, plw_step *step);

/* The answers to PLW_CHECK, and to PLW_SEND or PLW_ANNOUNCE. They may come at once or later. */
void plw_follower_checked(plw_follower *follower, bool clear, uint32_t now_ms);
void plw_follower_sent(plw_follower *follower, plw_result result, uint32_t now_ms);

/* On a link that moves: a packet came from the other end. */
void plw_follower_heard(plw_follower *follower, uint32_t now_ms);

/* At a PLW_PEER: an announcement came. Answer it yes or no, as this returns, before the next step,
 * which may be PLW_TUNE. The answer is no for a channel that this end keeps off. */
bool plw_follower_announced(plw_follower *follower, uint16_t channel, uint32_t now_ms);

/* Sends nothing on a channel for so long, or up to a second more, and tells the agent. 0 lifts it.
 * False if PLW_KEEP_OFFS other channels are being kept off. */
bool plw_follower_keep_off(plw_follower *follower, uint16_t channel, uint16_t seconds,
                           uint32_t now_ms);

/* By our own order or the agent's. A radio should not answer the other end there either. */
bool plw_follower_is_kept_off(const plw_follower *follower, uint16_t channel);

#ifdef __cplusplus
}
#endif

#endif
