/* Part of the follower: the stopping rule. Is the moment that CSMA-CA has drawn the one to take,
 * or does another give the packet a better chance? Its times are milliseconds from now, and its
 * chances are permille. */
#ifndef PLW_TIMING_H
#define PLW_TIMING_H

#include "plw.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PLW_FRAMES 12         /* Of those that are not over. Advice past these is passed over. */
#define PLW_GRADES 7          /* Of danger, each twice the one before. */
#define PLW_FURTHEST_MS 29000 /* Advice for a frame that ends later than this is passed over. */

typedef struct {
    int16_t start_ms;
    uint16_t channel;
    plw_moment go;
} plw_frame;

/* The latest moment of one grade, which shows what waiting may bring. */
typedef struct {
    uint16_t age_ms, risk;
    uint16_t cycle_ms; /* For how long such moments were last missing. */
    uint8_t idle_percent;
} plw_record;

typedef struct {
    uint8_t count;
    uint16_t frame_ms;
    uint16_t mean;  /* The risk of a start at random. */
    uint16_t idle;  /* It is from these sums over recent frames: of the percent idle, */
    uint32_t risks; /* and of that times the risk. */
    plw_record records[PLW_GRADES]; /* The safest first. */
    plw_frame frames[PLW_FRAMES];   /* The soonest first. */
} plw_timing;

/* The next try. */
typedef struct {
    uint8_t behind;     /* The packets that wait for this one. */
    uint8_t retry;      /* 0 for a first try. */
    bool follows;       /* An exchange of ours has just ended. */
    bool is_last;       /* There will be no retry. */
    uint16_t offset_ms; /* From our decision until a modem's packet is on the air. */
    uint16_t length_ms; /* Of the exchange. */
    uint16_t last_ms;   /* Any later, and this packet is too late. UINT16_MAX if it already is. */
    uint16_t spare_ms;  /* Any later, and it or one behind it is too late. */
    uint32_t unit_us;   /* Of a backoff. 0 if the modem backs off for itself. */

    /* For the rule. */
    uint8_t grace_ms;    /* A good moment may be over by this much, as it began late. */
    uint16_t backoff_ms; /* The moment that CSMA-CA has drawn. */
    uint16_t crowd;      /* Busy checks over those foreseen: the agent can't see other followers. */
    uint16_t missed;     /* Of our recent packets. */
    uint16_t danger;     /* Filled in by plw_timing_wait, for the moment that it chose. */
} plw_attempt;

/* `timing` must be all zeros. */
static inline void plw_timing_init(plw_timing *timing) {
    for (uint8_t i = 0; i < PLW_GRADES; i++) timing->records[i].age_ms = UINT16_MAX;
}

/* Takes advice that plw_is_ok, whose line ended `age_ms` ago. */
void plw_timing_add(plw_timing *timing, const plw_advice *advice, uint16_t age_ms);

static inline void plw_timing_cancel(plw_timing *timing) { timing->count = 0; }

void plw_timing_elapse(plw_timing *timing, uint16_t ms);

/* NULL if no advice covers that time. */
const plw_frame *plw_timing_at(const plw_timing *timing, uint16_t ms);

/* The chance that the channel is busy now. UINT16_MAX unless this is a frame's best moment. */
uint16_t plw_timing_busy(const plw_timing *timing);

/* Whether recent moments differed enough for the choice among them to matter. */
bool plw_timing_varies(const plw_timing *timing);

/* How long to wait before asking again, or 0 to go now. If that leaves CSMA-CA's moment for a
 * better one, it clears the attempt's `backoff_ms`. */
uint16_t plw_timing_wait(const plw_timing *timing, plw_attempt *attempt);

/* For how long from now, up to `most_ms`, a start is about as good as the one chosen. */
uint16_t plw_timing_room(const plw_timing *timing, const plw_attempt *attempt, uint16_t most_ms);

#ifdef __cplusplus
}
#endif

#endif
