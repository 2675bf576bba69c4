#include "plw_timing.h"

#include <string.h>

#include "plw_numbers.h"

#define CERTAIN 1000
#define ROUNDING_MS 2
#define MEAN_FRAMES 512
#define VARYING_FRAMES 64 /* Advice varies if one of so many frames had half the mean risk. */
#define SAFEST_PERMILLE 8 /* Where the first grade ends. */
#define GAP_FRAMES 5      /* Lines come in bursts, so a shorter gap in a grade may be none. */
#define CYCLE_ODDS 3      /* That a moment comes back after as long as it did last time. */
/* A moment is safer than another only by this fraction and this many permille. Less is noise. */
#define SAFER_PARTS 4
#define SAFER_PERMILLE 2
#define BUSY_PARTS 4 /* A busy check wastes less than a collision does. */

/* The prices, in collisions. */
#define MISS_PRICE 4    /* Of a packet that is not delivered in time. */
#define DELAY_PARTS 64  /* An exchange's time of waiting costs this fraction of the mean risk. */
#define QUEUE_PRICE 200 /* In thousandths: of using up all the time of one packet behind. */

typedef struct {
    uint16_t risk, busy;
} chances;

static uint16_t danger(chances of) { return (uint16_t)(of.risk + of.busy / BUSY_PARTS); }

static bool is_safer(uint16_t one, uint16_t other) {
    return one + other / SAFER_PARTS + SAFER_PERMILLE < other;
}

static chances chances_of(uint16_t risk, uint8_t idle_percent, uint16_t crowd) {
    chances result = {risk, least((uint16_t)(CERTAIN - 10 * idle_percent + crowd), CERTAIN)};
    return result;
}

/* What has been advised */

void plw_timing_elapse(plw_timing *timing, uint16_t ms) {
    for (uint8_t i = 0; i < PLW_GRADES; i++)
        timing->records[i].age_ms = capped((uint32_t)timing->records[i].age_ms + ms);
    plw_frame *kept = timing->frames;
    const plw_frame *frame = kept;
    for (uint8_t left = timing->count; left; left--, frame++) {
        if ((uint16_t)(frame->start_ms + (int16_t)timing->frame_ms + ROUNDING_MS) < ms) {
            timing->count--;
            continue;
        }
        *kept = *frame;
        kept->start_ms = (int16_t)(kept->start_ms - (int16_t)ms);
        kept++;
    }
}

static void remember(plw_timing *timing, const plw_moment *go) {
    uint16_t go_ms = least(go->for_ms, timing->frame_ms);
    uint16_t risk = (uint16_t)(plw_scaled(go->risk_permille, go_ms, timing->frame_ms) +
                               plw_scaled(go->other_permille, (uint16_t)(timing->frame_ms - go_ms),
                                          timing->frame_ms));
    /* A radio that checks the channel seldom starts in a frame that is busy. */
    if (timing->idle > 100u * MEAN_FRAMES) timing->idle /= 2, timing->risks /= 2;
    timing->idle = (uint16_t)(timing->idle + go->idle_percent + 1);
    timing->risks += (uint32_t)risk * (go->idle_percent + 1u);
    timing->mean = (uint16_t)(timing->risks / timing->idle);

    plw_record *record = timing->records;
    uint16_t grade = danger(chances_of(go->risk_permille, go->idle_percent, 0)) / SAFEST_PERMILLE;
    for (; grade; grade /= 2)
        if (++record == timing->records + PLW_GRADES) return;
    if (record->age_ms / GAP_FRAMES > timing->frame_ms) record->cycle_ms = record->age_ms;
    record->age_ms = 0;
    record->risk = go->risk_permille;
    record->idle_percent = go->idle_percent;
}

void plw_timing_add(plw_timing *timing, const plw_advice *advice, uint16_t age_ms) {
    if ((uint32_t)advice->start_ms + (uint32_t)advice->frame_ms > PLW_FURTHEST_MS ||
        !(uint16_t)advice->frame_ms || age_ms > advice->start_ms + advice->frame_ms)
        return;
    if (timing->frame_ms != (uint16_t)advice->frame_ms) timing->count = 0;
    timing->frame_ms = (uint16_t)advice->frame_ms;
    remember(timing, &advice->go);

    /* An agent that has restarted, or shortened its lead, takes back what it said. */
    int16_t start_ms = (int16_t)((int16_t)advice->start_ms - (int16_t)age_ms);
    plw_frame *frame = timing->frames + timing->count;
    while (timing->count && frame[-1].start_ms >= start_ms) timing->count--, frame--;
    /* With only the frames' own risks to go by, a late start takes on that of the next frame. */
    if (timing->count && frame[-1].go.other_permille == frame[-1].go.risk_permille)
        frame[-1].go.other_permille = most(frame[-1].go.risk_permille, advice->go.risk_permille);
    if (timing->count == PLW_FRAMES) return;
    timing->count++;
    frame->start_ms = start_ms;
    frame->channel = (uint16_t)advice->channel;
    frame->go = advice->go;
}

const plw_frame *plw_timing_at(const plw_timing *timing, uint16_t ms) {
    if (ms > PLW_FURTHEST_MS) return NULL;
    const plw_frame *frame = timing->frames + timing->count;
    while (frame-- != timing->frames)
        if (frame->start_ms <= (int16_t)ms)
            return (uint16_t)(ms - (uint16_t)frame->start_ms) < timing->frame_ms + ROUNDING_MS
                       ? frame
                       : NULL;
    return NULL;
}

static bool is_go(const plw_timing *timing, const plw_frame *frame, uint16_t ms) {
    uint16_t into_ms = (uint16_t)(ms - (uint16_t)frame->start_ms - frame->go.at_ms);
    return into_ms < frame->go.for_ms || frame->go.for_ms == timing->frame_ms;
}

uint16_t plw_timing_busy(const plw_timing *timing) {
    const plw_frame *frame = plw_timing_at(timing, 0);
    return frame && is_go(timing, frame, 0) ? chances_of(0, frame->go.idle_percent, 0).busy
                                            : UINT16_MAX;
}

bool plw_timing_varies(const plw_timing *timing) {
    if (!timing->count) return false;
    uint16_t recent_ms = plw_scaled(timing->frame_ms, VARYING_FRAMES, 1);
    for (uint8_t i = 0; i < PLW_GRADES; i++) {
        const plw_record *record = &timing->records[i];
        if (record->age_ms < recent_ms && 2 * record->risk + SAFER_PERMILLE < timing->mean)
            return true;
    }
    return false;
}

/* How long until the last advised frame is over. */
static int16_t advised_ms(const plw_timing *timing, const plw_attempt *attempt) {
    return (int16_t)(timing->frames[timing->count - 1].start_ms + (int16_t)timing->frame_ms -
                     (int16_t)attempt->offset_ms);
}

/* Those of a start after this wait. Past the advice, they are taken to stay as they were. */
static chances chances_at(const plw_timing *timing, const plw_attempt *attempt, uint16_t wait_ms) {
    uint16_t ms = (uint16_t)(least(wait_ms, (uint16_t)(advised_ms(timing, attempt) - 1)) +
                             attempt->offset_ms);
    const plw_frame *frame = plw_timing_at(timing, ms);
    if (!frame) return chances_of(timing->mean, 100, attempt->crowd);
    return chances_of(is_go(timing, frame, ms) ? frame->go.risk_permille : frame->go.other_permille,
                      frame->go.idle_percent, attempt->crowd);
}

/* The rule */

/* What a try after this wait is expected to cost, in thousandths of a collision. */
static uint16_t cost(const plw_timing *timing, const plw_attempt *attempt, uint16_t wait_ms,
                     chances of) {
    /* If it fails, the less time is left, the likelier that the packet is missed. */
    uint16_t length_ms = attempt->length_ms, mean = timing->mean, missed = CERTAIN;
    uint16_t then_ms = less(attempt->spare_ms, wait_ms);
    uint16_t fails = least((uint16_t)(of.risk + of.busy), CERTAIN);
    if (!attempt->is_last && then_ms >= length_ms)
        missed = most(plw_scaled(most(fails, mean), length_ms, then_ms), attempt->missed);

    /* Waiting uses up the time of the packets behind. A busy check brings a wait of its own. */
    uint16_t price = mean, all_ms = capped((uint32_t)attempt->spare_ms + length_ms);
    if (attempt->behind)
        price = capped(price + (uint32_t)attempt->behind *
                                   plw_scaled(QUEUE_PRICE * DELAY_PARTS, length_ms, all_ms));
    uint32_t waits = (uint32_t)price * of.busy / 512;
    if (wait_ms) waits += (uint32_t)price * wait_ms / length_ms;
    return capped(of.risk + (uint32_t)fails * missed * MISS_PRICE / 1024 + waits / DELAY_PARTS);
}

/* Of the moments beyond the advice. One may keep its cycle. If not, it is likelier to come back
 * soon, the more lately that it was seen. */
static bool is_worth_hoping(const plw_timing *timing, const plw_attempt *attempt, chances now) {
    chances sent = {now.risk, attempt->crowd};
    uint16_t known_ms = (uint16_t)advised_ms(timing, attempt);
    if (known_ms >= attempt->spare_ms) return false;
    for (uint8_t i = 0; i < PLW_GRADES; i++) {
        const plw_record *record = &timing->records[i];
        chances past = chances_of(record->risk, record->idle_percent, attempt->crowd);
        if (record->age_ms == UINT16_MAX || !is_safer(danger(past), danger(now))) continue;
        /* The odds that it comes within `more_ms` are that to `against`. */
        uint16_t left_ms = (uint16_t)(attempt->spare_ms - known_ms);
        uint16_t more_ms = less(record->cycle_ms, record->age_ms), against = more_ms / CYCLE_ODDS;
        if (!more_ms || more_ms > left_ms) {
            against = (uint16_t)(record->age_ms / 2 + timing->frame_ms / 2 + 1);
            more_ms = least(against, left_ms / 3);
        }
        uint16_t wait_ms = (uint16_t)(known_ms + more_ms);
        uint16_t now_cost = cost(timing, attempt, 0, sent);
        uint16_t gain = less(now_cost, cost(timing, attempt, wait_ms, past));
        uint16_t loss = less(cost(timing, attempt, wait_ms, sent), now_cost);
        if ((uint32_t)gain * more_ms > (uint32_t)loss * against) return true;
    }
    return false;
}

/* Whether an advised moment beats the one that was drawn. If so, it sets `best_ms` to the best. */
static bool find_better(const plw_timing *timing, plw_attempt *attempt, chances drawn,
                        uint16_t *best_ms) {
    /* A check is free. So a moment that may be busy is worth coming before, but not passing up. */
    uint16_t backoff_ms = attempt->backoff_ms;
    uint16_t best_cost = UINT16_MAX;
    const plw_frame *frame = timing->frames;
    for (uint8_t left = timing->count; left; left--, frame++) {
        int16_t go_ms =
            (int16_t)(frame->start_ms + (int16_t)frame->go.at_ms - (int16_t)attempt->offset_ms);
        uint16_t wait_ms = go_ms > 0 ? (uint16_t)go_ms : 0;
        chances go = chances_of(frame->go.risk_permille, frame->go.idle_percent, attempt->crowd);
        bool is_over = go_ms <= -(int16_t)frame->go.for_ms - attempt->grace_ms;
        if (is_over || wait_ms > attempt->spare_ms || !is_safer(danger(go), attempt->danger))
            continue;
        uint16_t go_cost = cost(timing, attempt, wait_ms, go);
        chances instead = {drawn.risk, wait_ms < backoff_ms ? drawn.busy : 0};
        if (go_cost >= best_cost || go_cost >= cost(timing, attempt, backoff_ms, instead)) continue;
        best_cost = go_cost;
        attempt->danger = danger(go);
        *best_ms = wait_ms;
    }
    return attempt->danger < danger(drawn);
}

/* Until the first frame after the drawn moment begins, or else until the advice ends. */
static uint16_t next_frame_ms(const plw_timing *timing, const plw_attempt *attempt) {
    for (uint8_t i = 0; i < timing->count; i++) {
        int16_t start_ms = (int16_t)(timing->frames[i].start_ms - (int16_t)attempt->offset_ms);
        if (start_ms > 0 && (uint16_t)start_ms > attempt->backoff_ms) return (uint16_t)start_ms;
    }
    return (uint16_t)advised_ms(timing, attempt);
}

uint16_t plw_timing_wait(const plw_timing *timing, plw_attempt *attempt) {
    uint16_t wait_ms = attempt->backoff_ms;
    /* If advice is overdue, the agent may be dead. */
    if (!timing->count || advised_ms(timing, attempt) <= 0) return wait_ms;
    uint16_t next_ms = next_frame_ms(timing, attempt);
    chances drawn = chances_at(timing, attempt, wait_ms);
    attempt->danger = danger(drawn);
    if (drawn.risk >= 2 * timing->mean || plw_timing_varies(timing)) {
        if (find_better(timing, attempt, drawn, &wait_ms)) attempt->backoff_ms = 0;
        else if (!wait_ms && is_worth_hoping(timing, attempt, drawn)) wait_ms = next_ms;
    }
    return least(wait_ms, next_ms);
}

uint16_t plw_timing_room(const plw_timing *timing, const plw_attempt *attempt, uint16_t most_ms) {
    if (!timing->count || advised_ms(timing, attempt) <= 0) return most_ms;
    while (most_ms && is_safer(attempt->danger, danger(chances_at(timing, attempt, most_ms))))
        most_ms = (uint16_t)(most_ms - 1 - most_ms / 4);
    return most_ms;
}
