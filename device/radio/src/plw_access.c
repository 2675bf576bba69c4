#include "plw_access.h"

#include "plw_numbers.h"

/* IEEE 802.15.4's backoffs, in units. */
#define FIRST_WINDOW 8 /* It doubles twice. */
#define CHECKS_PER_ROUND 5
#define LATE_US 3000 /* A late backoff spreads over this much more. */
#define GRACE_MS 2   /* Rounding can bring a check to a gap this much before it opens. */

/* Permille of the recent tries or packets, of which about MEMORY are remembered. */
#define MEMORY 32
#define MISSING 35             /* Missed: more than one of them. */
#define RARELY_LOST 100        /* Lost: another loss may then be the start of a cluster. */
#define OFTEN_LOST 330         /* Lost: radios in haste may be the cause. */
#define LEAN 30                /* Lost more after early backoffs than after late ones. */
#define COMPANY 100            /* Found busy and not foreseen: there may be other followers. */
#define CROWD_PER_EXCHANGE 120 /* Likewise: each so many widen the draw by an exchange's time. */

#define CLUSTER_EXCHANGES 8 /* How long a cluster is sat out, up to half of the time left. */

/* From 0 to `last`. The generator is linear congruential, with its output scrambled so that radios
 * whose seeds differ little don't keep in step. */
static uint16_t random_up_to(plw_access *access, uint16_t last) {
    access->random = (uint16_t)(access->random * 25173u + 13849u);
    uint16_t scrambled = (uint16_t)((access->random ^ access->random >> 8) * 40503u);
    return (uint16_t)(((uint32_t)last * scrambled + scrambled) >> 16);
}

static void average(uint16_t *share, uint16_t permille) {
    *share = (uint16_t)(*share - *share / MEMORY + permille);
}

static uint16_t crowd(const plw_access *access) {
    return less(access->busy, access->foreseen_busy) / MEMORY;
}

void plw_access_elapse(plw_access *access, uint16_t ms) {
    access->opening_ms = (uint8_t)less(access->opening_ms, ms);
    access->backoff_ms = less(access->backoff_ms, ms);
    access->wait_ms = less(access->wait_ms, ms);
    plw_timing_elapse(&access->timing, ms);
}

/* For the backoff that follows our own exchange. An early one saves time, and does better beside a
 * periodic sender. A late one does beside a repeater, or a radio whose clock ticks with ours. So it
 * leans to the half of the window that has done better. */
static bool leans_late(plw_access *access) {
    uint16_t early = access->halves_lost[0], late = access->halves_lost[1];
    uint8_t quarters = late + LEAN * MEMORY < early ? 3 : 1;
    /* Haste may be the cause of many losses, so then it must be the better by far. */
    if (quarters == 1 && early > OFTEN_LOST * MEMORY && early + early / 4 > late) quarters = 2;
    return random_up_to(access, 3) < quarters;
}

static void back_off(plw_access *access, const plw_attempt *attempt) {
    uint8_t checks = access->busy_checks;
    uint16_t units = random_up_to(access, (uint16_t)((FIRST_WINDOW << least(checks, 2)) - 1));
    /* Rounding at random keeps the mean right for an exchange of a few milliseconds. */
    uint16_t us = random_up_to(access, 999);
    if (attempt->follows && !access->has_checked) {
        bool is_late = leans_late(access);
        access->half = (uint8_t)(1 + is_late);
        units = (uint16_t)(units / 2 + is_late * FIRST_WINDOW / 2);
        if (is_late) us = random_up_to(access, LATE_US);
    }
    access->backoff_ms = attempt->unit_us ? capped((attempt->unit_us * units + us) / 1000) : 0;
    if (access->backoff_ms > attempt->last_ms && access->lost < OFTEN_LOST * MEMORY)
        access->backoff_ms = random_up_to(access, attempt->last_ms);
    access->wait_ms = 0;
    access->has_place = true;
}

static uint8_t draw_kind(plw_access *access, uint8_t retry) {
    if (!access->has_replies) return PLW_ADVISED;
    /* A first retry is part of how the first try's kind does. */
    if (retry == 1 && access->kind != PLW_UNADVISED && !access->control.ignoring)
        return access->kind;
    return (uint8_t)plw_control_draw(&access->control, access->timing.mean,
                                     access->missed > MISSING * MEMORY,
                                     (uint8_t)random_up_to(access, UINT8_MAX));
}

void plw_access_begin(plw_access *access, plw_attempt *attempt, bool is_advised) {
    access->kind =
        is_advised && access->timing.count ? draw_kind(access, attempt->retry) : PLW_UNADVISED;
    access->busy_checks = access->half = 0;
    access->has_checked = access->has_waited = false;
    back_off(access, attempt);
    if (access->kind != PLW_ADVISED) return;

    uint8_t retry = attempt->retry;
    if (!retry && plw_timing_varies(&access->timing)) {
        access->backoff_ms = 0;
        access->has_place = false;
    }
    /* The advice in hand is older than our loss, and would not show a cluster that began with it.
     */
    if (retry && crowd(access) < COMPANY &&
        less(access->lost, plw_scaled(retry, 1000, 1)) < RARELY_LOST * MEMORY) {
        access->wait_ms = least(
            plw_scaled(attempt->length_ms, CLUSTER_EXCHANGES, (uint16_t)(attempt->behind + 1)),
            attempt->spare_ms / 2);
        access->backoff_ms = capped((uint32_t)access->backoff_ms + access->wait_ms);
    }
}

/* Other followers have had the same advice, so each draws its own place among the good moments. The
 * more often that it has found them there, the wider it draws. A narrow gap is then left to others
 * now and again. */
static uint16_t draw_place(plw_access *access, const plw_attempt *attempt) {
    uint16_t crowd_ms =
        access->has_waited ? plw_scaled(attempt->length_ms, attempt->crowd, CROWD_PER_EXCHANGE) : 0;
    uint16_t wanted_ms = most(attempt->behind ? 0 : attempt->length_ms / 2, crowd_ms);
    uint16_t room_ms = plw_timing_room(&access->timing, attempt, wanted_ms);
    room_ms = most(room_ms, least(crowd_ms / 2, capped(room_ms + room_ms / 2 + UINT32_C(2))));
    return random_up_to(access, least(room_ms, attempt->spare_ms / 4));
}

uint16_t plw_access_wait(plw_access *access, plw_attempt *attempt) {
    if (access->wait_ms) return access->wait_ms;
    if (access->kind != PLW_ADVISED) return access->backoff_ms;

    attempt->grace_ms = access->has_checked && access->opening_ms ? GRACE_MS : 0;
    attempt->backoff_ms = access->backoff_ms;
    attempt->crowd = crowd(access);
    attempt->missed = access->missed / MEMORY;
    access->wait_ms = plw_timing_wait(&access->timing, attempt);
    if (!attempt->backoff_ms && (access->wait_ms || access->backoff_ms)) {
        access->has_place = false;
        access->has_waited = true;
    }
    access->backoff_ms = attempt->backoff_ms;
    if (access->wait_ms || access->has_place) return access->wait_ms;
    access->has_place = true;
    return access->wait_ms = access->backoff_ms = draw_place(access, attempt);
}

uint16_t plw_access_channel(plw_access *access, const plw_attempt *attempt, uint16_t otherwise) {
    const plw_frame *frame = plw_timing_at(&access->timing, attempt->offset_ms);
    if (!frame) return otherwise;
    uint16_t channel = frame->channel;
    if (!access->busy_checks && !attempt->retry && crowd(access) < COMPANY) return channel;
    /* There may be company, so draw from the channels that are as good. */
    uint16_t good = (uint16_t)(frame->go.also | 1u << channel % 16);
    do channel = (uint16_t)(channel / 16 * 16 + random_up_to(access, 15));
    while (!(good >> channel % 16 & 1));
    return channel;
}

void plw_access_checked(plw_access *access, plw_attempt *attempt, bool clear) {
    if (!access->has_checked) {
        access->has_checked = true;
        access->foreseen = plw_timing_busy(&access->timing);
        access->opening_ms = GRACE_MS + 1;
    }
    if (clear) {
        if (access->foreseen == UINT16_MAX) return;
        average(&access->busy, access->opening_ms ? 0 : 1000);
        average(&access->foreseen_busy, access->foreseen);
        return;
    }
    if (++access->busy_checks == CHECKS_PER_ROUND) {
        access->busy_checks = 0;
        /* Bad advice may lead to a busy moment every time, so on trial it gets only one round. */
        if (access->control.ignoring && access->kind == PLW_ADVISED) {
            plw_control_count(&access->control, PLW_ADVISED, true);
            access->kind = PLW_CONTROL;
        }
    }
    back_off(access, attempt);
    access->wait_ms = 1;
    access->backoff_ms = most(access->backoff_ms, 1);
}

void plw_access_tried(plw_access *access, bool lost) {
    plw_control_count(&access->control, (plw_try)access->kind, lost);
    average(&access->lost, lost ? 1000 : 0);
    if (access->half) average(&access->halves_lost[access->half - 1], lost ? 1000 : 0);
}

void plw_access_finished(plw_access *access, bool in_time) {
    average(&access->missed, in_time ? 0 : 1000);
}
