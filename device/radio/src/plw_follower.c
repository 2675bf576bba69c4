#include "plw_follower.h"

#include <string.h>

#include "plw_numbers.h"

/* The backoffs are those of IEEE 802.15.4's CSMA-CA, but scale with the exchange. */
#define UNITS_PER_PACKET 8
#define FIRST_WINDOW 8
#define LAST_WINDOW 32
#define INTO_TICK_US 500 /* On average, so much of the present millisecond has gone. */
#define CHECKS_PER_ROUND 5
#define LEAST_SPREAD_MS 2

#define MEMORY 32   /* Checks or packets, for the shares that were busy or missed. */
#define GRACE_MS 2  /* Rounding can bring us to a gap this much before it opens. */
#define COMPANY 100 /* With this permille of our checks busy, there may be other followers. */
#define CROWD_PERMILLE 120 /* For so many busy checks, it draws from an exchange more. */
#define MISSING_PERMILLE 35
#define JAM_PERMILLE 330
#define CLUSTER_PERMILLE 100
#define AFTER_LOSS_PACKETS 8
#define ANNOUNCEMENT_PACKETS 20 /* An announcement's deadline. */
#define REFUSED_S 60
#define KEEP_ALIVE_PERMILLE 5 /* Of the time on air; or 1, under a duty limit. */
#define LEAST_KEEP_ALIVE_S 2
#define NEW_ADVICE_MS 60 /* Besides a frame: from an order until the advice shows it. */

#define FORGOTTEN_MS UINT32_C(66000000) /* No timer runs for longer. */
#define SECOND_MS 1000
#define HALF_SECOND_MS 512 /* Near enough, and quick to divide by. */
#define NO_CHANNEL UINT16_MAX
#define AGENTS PLW_KEEP_OFFS /* The place of the keep-off that the agent reports. */

enum {
    FRESH,    /* The next try has not been looked at. */
    WAITING,  /* For a backoff, a safer frame or a limit. */
    TUNED,    /* To the channel of this try. Next, check. */
    CHECKING, /* For plw_follower_checked. */
    CLEAR,    /* Next, tell the agent. */
    TOLD,     /* Next, send. */
    SENDING   /* For plw_follower_sent. */
};
/* Bits of `to_tell`. The higher ones are for the radio's keep-offs. */
enum { TELL_RESULT = 1, TELL_PIN = 2, TELL_SUMMARY = 4, TELL_KEEP_OFF = 8 };

/* From 0 to `last`. The generator is linear congruential, with its output scrambled so that radios
 * whose seeds differ little don't keep in step. */
static uint16_t random_up_to(plw_follower *f, uint16_t last) {
    f->random = (uint16_t)(f->random * 25173u + 13849u);
    uint16_t scrambled = (uint16_t)((f->random ^ f->random >> 8) * 40503u);
    return (uint16_t)(((uint32_t)last * scrambled + scrambled) >> 16);
}

static void average(uint16_t *share, uint16_t permille) {
    *share = (uint16_t)(*share - *share / MEMORY + permille);
}

static uint16_t crowd(const plw_follower *f) { return less(f->busy, f->foreseen_busy) / MEMORY; }

bool plw_follower_is_kept_off(const plw_follower *f, uint16_t channel) {
    for (uint8_t i = 0; i <= AGENTS; i++)
        if (f->keep_offs[i].left_s && f->keep_offs[i].channel == channel) return true;
    return false;
}

/* Time. Everything counts down, so that the clock's wrap matters only here. */

/* A restarted agent has forgotten our orders, so they are repeated. */
static void every_second(plw_follower *f) {
    f->to_tell |= TELL_PIN;
    if (f->summary.in_time || f->summary.missed) f->to_tell |= TELL_SUMMARY;
    for (uint8_t i = 0, bit = TELL_KEEP_OFF; i <= AGENTS; i++, bit = (uint8_t)(bit << 1))
        if (f->keep_offs[i].left_s && --f->keep_offs[i].left_s && i != AGENTS) f->to_tell |= bit;
    if (f->agent_s) f->agent_s--;
    plw_move_second(&f->move);
    if (f->config.role == PLW_MOVE)
        plw_move_review(&f->move, f->timing.count && !plw_follower_is_kept_off(f, f->move.best));
}

static void elapse(plw_follower *f, uint16_t ms) {
    f->wait_ms = less(f->wait_ms, ms);
    f->pause_ms = less(f->pause_ms, ms);
    f->opening_ms = (uint8_t)less(f->opening_ms, ms);
    f->backoff_ms = less(f->backoff_ms, ms);
    f->summary.delay_ms += (uint16_t)(ms * f->queued);
    for (uint8_t i = 0; i < f->queued; i++) f->queue[i].left_ms = less(f->queue[i].left_ms, ms);
    plw_timing_elapse(&f->timing, ms);
    plw_duty_elapse(&f->duty, ms);
    f->now_ms += ms;
    f->second_ms = (uint16_t)(f->second_ms - ms);
    if (f->second_ms) return;
    f->second_ms = SECOND_MS;
    every_second(f);
}

/* Returns how long ago `now_ms` was, if it is before the last call's. */
static uint16_t advance(plw_follower *f, uint32_t now_ms) {
    uint32_t passed_ms = now_ms - f->now_ms;
    if (0 - passed_ms <= UINT16_MAX) return (uint16_t)(0 - passed_ms);
    if (passed_ms > FORGOTTEN_MS) f->now_ms = now_ms - FORGOTTEN_MS;
    while (f->now_ms != now_ms) elapse(f, least(capped(now_ms - f->now_ms), f->second_ms));
    return 0;
}

static bool admit(plw_follower *f, uint16_t length_ms) {
    return length_ms && length_ms <= PLW_LONGEST_PACKET_MS && plw_duty_admit(&f->duty, length_ms);
}

bool plw_follower_init(plw_follower *f, const plw_config *config, uint32_t now_ms) {
    memset(f, 0, sizeof *f);
    f->now_ms = now_ms;
    f->config = *config;
    f->random = f->config.seed;
    f->second_ms = SECOND_MS;
    f->to_tell = TELL_PIN;
    f->tuned = NO_CHANNEL;
    f->advised = f->config.channel;
    plw_timing_init(&f->timing);
    plw_duty_init(&f->duty, f->config.duty_permille);

    uint16_t keep_alive_s = f->config.keep_alive_s;
    if (!keep_alive_s)
        keep_alive_s =
            f->duty.permille ? f->config.packet_ms : f->config.packet_ms / KEEP_ALIVE_PERMILLE;
    plw_move_init(&f->move, f->advised, most(keep_alive_s, LEAST_KEEP_ALIVE_S));
    return admit(f, f->config.packet_ms) && f->config.turnaround_ms <= PLW_LONGEST_TURNAROUND_MS;
}

static bool is_led(const plw_follower *f) { return f->config.role >= PLW_HOP; }

/* What the radio tells us */

static void take_advice(plw_follower *f, const plw_advice *advice, uint16_t age_ms) {
    bool ok = plw_is_ok(advice);
    if (ok && is_led(f)) f->advised = (uint16_t)advice->channel;
    /* If the agent has not had our order yet, or has restarted, it speaks of another channel. */
    bool ours = !ok || (uint16_t)advice->channel == f->advised;
    if (ok && ours) plw_timing_add(&f->timing, advice, age_ms);
    else plw_timing_cancel(&f->timing);
    if (!ours) return;

    /* A keep-off counts from the line's frame, and so does its lifting. */
    uint16_t ahead_ms = ok ? capped((uint32_t)advice->start_ms) : 0;
    if (advice->keep_off_s) {
        f->keep_offs[AGENTS].channel = f->advised;
        f->keep_offs[AGENTS].left_s =
            (uint16_t)(least(advice->keep_off_s, INT16_MAX) + ahead_ms / HALF_SECOND_MS + 2);
    } else if (ok && f->keep_offs[AGENTS].left_s && f->keep_offs[AGENTS].channel == f->advised) {
        f->keep_offs[AGENTS].left_s = 0;
        f->pause_ms = ahead_ms;
    }
    plw_move_suggest(&f->move, ok && advice->best >= 0 ? (uint16_t)advice->best : f->advised);
    if (ok || strcmp(advice->status, "STALE") == 0)
        f->agent_s = (uint8_t)(2 + f->timing.frame_ms / HALF_SECOND_MS);
}

void plw_follower_feed(plw_follower *f, uint8_t byte, uint32_t now_ms) {
    plw_advice advice;
    if (!plw_feed_without_hz(&f->parser, byte, &advice)) return;
    take_advice(f, &advice, advance(f, now_ms));
}

bool plw_follower_offer(plw_follower *f, uint16_t length_ms, uint16_t deadline_ms,
                        uint32_t now_ms) {
    advance(f, now_ms);
    if (f->queued == PLW_QUEUE || !admit(f, length_ms)) return false;
    f->has_deadline = deadline_ms != 0;
    f->queue[f->queued].left_ms = deadline_ms;
    f->queue[f->queued++].length_ms = length_ms;
    return true;
}

static uint16_t next_length_ms(const plw_follower *f) {
    return f->announcing ? f->config.packet_ms : f->queue[0].length_ms;
}

/* How much later the next exchange can start, with it and `most` of the packets still in time. */
static uint16_t spare_ms(const plw_follower *f, uint8_t most_packets) {
    uint16_t spare = capped((uint32_t)ANNOUNCEMENT_PACKETS * f->config.packet_ms);
    uint32_t needed_ms = f->announcing ? f->config.packet_ms : 0;
    for (uint8_t i = 0; i < f->queued && i < most_packets; i++) {
        /* The millisecond that has begun doesn't count. */
        needed_ms += f->queue[i].length_ms + f->config.turnaround_ms + 1u;
        uint16_t own_ms = less(f->queue[i].left_ms, capped(needed_ms));
        spare = i ? least(spare, own_ms) : own_ms;
    }
    return spare;
}

/* No backoff outlasts a packet that can still be in time, unless so many tries are lost that haste
 * may be the cause. */
static void back_off(plw_follower *f) {
    uint8_t units = (uint8_t)(f->busy_checks > 1 ? LAST_WINDOW : FIRST_WINDOW << f->busy_checks);
    uint32_t unit_us = f->config.backoff_us;
    if (!unit_us) unit_us = (uint32_t)f->config.packet_ms * (1000 / UNITS_PER_PACKET);
    uint32_t backoff_us = unit_us * random_up_to(f, (uint16_t)(units - 1)) + INTO_TICK_US;
    /* Rounding at random keeps the mean right for an exchange of a few milliseconds. */
    f->backoff_ms = f->config.modem_checks ? 0 : capped((backoff_us + random_up_to(f, 999)) / 1000);
    uint16_t last_ms = spare_ms(f, 1);
    if (f->backoff_ms > last_ms && f->lost < JAM_PERMILLE * MEMORY &&
        (!f->queued || f->queue[0].left_ms >= next_length_ms(f)))
        f->backoff_ms = random_up_to(f, last_ms);
    f->wait_ms = 0;
    f->has_parted = true;
    f->state = WAITING;
}

/* Such a try gets only one round of checks. Bad advice may lead to a busy moment every time, and
 * the home channel of a link that hops may be jammed. */
static bool is_on_trial(const plw_follower *f) {
    return f->control.ignoring ? f->kind == PLW_ADVISED
                               : f->kind == PLW_CONTROL && f->config.role == PLW_HOP;
}

void plw_follower_checked(plw_follower *f, bool clear, uint32_t now_ms) {
    advance(f, now_ms);
    if (f->state != CHECKING) return;
    if (!f->has_checked) {
        f->foreseen = plw_timing_busy(&f->timing);
        f->has_checked = true;
        f->opening_ms = GRACE_MS + 1;
    }
    if (clear && f->foreseen < UINT16_MAX) {
        average(&f->busy, f->opening_ms ? 0 : 1000);
        average(&f->foreseen_busy, f->foreseen);
    }
    if (++f->busy_checks == CHECKS_PER_ROUND || clear) f->busy_checks = 0;
    f->state = CLEAR;
    if (clear) return;
    if (!f->busy_checks && is_on_trial(f)) {
        plw_control_count(&f->control, (plw_try)f->kind, true);
        f->kind = f->kind == PLW_ADVISED ? PLW_CONTROL : PLW_ADVISED;
    }
    back_off(f);
    f->backoff_ms = most(f->backoff_ms, f->wait_ms = 1);
}

static void count_try(plw_follower *f, bool lost) {
    plw_control_count(&f->control, (plw_try)f->kind, lost);
    plw_move_earn(&f->move, lost);
}

static void forget_oldest(plw_follower *f, bool in_time) {
    average(&f->missed, in_time ? 0 : 1000);
    if (in_time) f->summary.in_time++;
    else f->summary.missed++;
    f->queued--;
    memmove(f->queue, f->queue + 1, sizeof f->queue - sizeof *f->queue);
    f->tries = 0;
    if (!f->announcing) f->state = FRESH;
}

bool plw_follower_drop(plw_follower *f) {
    if (!f->queued || f->finished || (f->state > WAITING && !f->announcing)) return false;
    /* A try that waited until its time ran out has failed too. */
    if (f->state == WAITING && !f->announcing && f->has_replies && !spare_ms(f, 1))
        count_try(f, true);
    forget_oldest(f, false);
    return true;
}

static bool keep_off(plw_follower *f, uint16_t channel, uint16_t seconds) {
    uint8_t place = AGENTS;
    for (uint8_t i = 0; i < AGENTS; i++) {
        if (f->keep_offs[i].left_s && f->keep_offs[i].channel != channel) continue;
        place = i;
        if (f->keep_offs[i].left_s) break;
    }
    if (place == AGENTS) return false;
    f->keep_offs[place].channel = channel;
    /* The second that has begun doesn't count. */
    f->keep_offs[place].left_s =
        seconds && seconds < UINT16_MAX ? (uint16_t)(seconds + 1) : seconds;
    f->to_tell |= (uint8_t)(TELL_KEEP_OFF << place);
    return true;
}

static bool got_through(const plw_follower *f) {
    return f->result == PLW_DELIVERED || f->result == PLW_REFUSED;
}

static void announcement_failed(plw_follower *f) {
    if (f->result == PLW_REFUSED) keep_off(f, f->move.target, REFUSED_S);
    if (f->result == PLW_REFUSED || f->move.tries_left <= 1) plw_move_give_up(&f->move);
    else f->move.tries_left--;
}

void plw_follower_sent(plw_follower *f, plw_result result, uint32_t now_ms) {
    advance(f, now_ms);
    if (f->state != SENDING) return;
    f->state = FRESH;
    f->result = (uint8_t)result;
    f->has_replies = result != PLW_UNCONFIRMED;
    if (f->has_replies) f->to_tell |= TELL_RESULT;
    if (result == PLW_LOST) plw_move_unanswered(&f->move);

    if (!f->announcing) {
        if (f->has_replies) count_try(f, result == PLW_LOST);
        average(&f->lost, result == PLW_LOST ? 1000 : 0);
        f->finished = result != PLW_LOST || f->tries++ >= f->config.retries;
    } else {
        plw_move_spend(&f->move);
        if (result != PLW_DELIVERED) announcement_failed(f);
    }
    if (got_through(f))
        plw_move_meet(&f->move,
                      f->announcing && result == PLW_DELIVERED ? f->move.target : f->tuned);
}

void plw_follower_heard(plw_follower *f, uint32_t now_ms) {
    advance(f, now_ms);
    if (f->tuned != NO_CHANNEL) plw_move_meet(&f->move, f->tuned);
}

bool plw_follower_announced(plw_follower *f, uint16_t channel, uint32_t now_ms) {
    plw_follower_heard(f, now_ms);
    if (f->config.role != PLW_PEER || channel == NO_CHANNEL || plw_follower_is_kept_off(f, channel))
        return false;
    plw_move_meet(&f->move, channel);
    return true;
}

bool plw_follower_keep_off(plw_follower *f, uint16_t channel, uint16_t seconds, uint32_t now_ms) {
    advance(f, now_ms);
    return keep_off(f, channel, seconds);
}

/* What we tell the radio */

static size_t next_order(plw_follower *f, char *line) {
    uint8_t orders = f->to_tell, place = 0;
    f->to_tell &= (uint8_t)(orders - 1);
    if (orders & TELL_RESULT)
        return plw_report_try(line, f->tuned, got_through(f), (plw_try)f->kind);
    if (orders & TELL_PIN) return plw_pin(line, is_led(f) ? PLW_NULL : (int32_t)f->advised);
    if (orders & TELL_SUMMARY) {
        size_t length = plw_summary(line, f->summary.in_time, f->summary.missed,
                                    f->summary.delay_ms, f->timing.count && !f->control.ignoring);
        memset(&f->summary, 0, sizeof f->summary);
        return length;
    }
    for (; !(orders & TELL_KEEP_OFF); orders >>= 1) place++;
    return plw_keep_off(line, f->keep_offs[place].channel,
                        (uint32_t)SECOND_MS * f->keep_offs[place].left_s);
}

static uint8_t idle(plw_step *step, uint16_t ms) {
    if (ms < step->ms) step->ms = ms;
    return PLW_IDLE;
}

/* The channel is clear. The agent is told first, so that it never takes us for a neighbour. */
static uint8_t send(plw_follower *f, plw_step *step) {
    step->ms = next_length_ms(f);
    if (f->state == CLEAR && f->config.role != PLW_PEER) {
        uint16_t ms = (uint16_t)(step->ms + f->config.turnaround_ms);
        f->state = TOLD;
        step->length =
            (uint8_t)plw_on_air_after(step->line, ms, f->config.modem_checks ? step->ms : ms);
        return PLW_TELL;
    }
    f->state = SENDING;
    f->is_late = f->has_deadline && f->queue[0].left_ms < step->ms;
    plw_duty_spend(&f->duty, step->ms);
    if (!f->announcing) return PLW_SEND;
    step->channel = f->move.target;
    return PLW_ANNOUNCE;
}

static void begin_try(plw_follower *f) {
    /* A first retry is of the first try's kind, since it is part of how each scheme does. */
    bool is_retry = f->result == PLW_LOST && (f->tries || f->announcing);
    if (!f->timing.count || (!is_led(f) && f->tuned != f->advised)) f->kind = PLW_UNADVISED;
    else if (!f->has_replies) f->kind = PLW_ADVISED;
    else if (!is_retry || f->tries > 1 || f->control.ignoring || f->kind == PLW_UNADVISED)
        f->kind = (uint8_t)plw_control_draw(&f->control, f->timing.mean,
                                            f->missed > MISSING_PERMILLE * MEMORY,
                                            (uint8_t)random_up_to(f, UINT8_MAX));
    f->busy_checks = 0;
    f->has_checked = f->has_waited = false;
    back_off(f);
    if (f->kind != PLW_ADVISED) return;
    bool varies = plw_timing_varies(&f->timing);
    if (!is_retry && varies) {
        f->backoff_ms = 0;
        f->has_parted = false;
    } else if (is_retry && (varies || f->tries > 1) && crowd(f) < COMPANY &&
               f->lost < CLUSTER_PERMILLE * MEMORY + 1000u * f->tries) {
        /* A loss where they are rare may be the start of a cluster, which the advice has yet to
         * show. */
        f->wait_ms = least(scaled(f->config.packet_ms, AFTER_LOSS_PACKETS, most(f->queued, 1)),
                           spare_ms(f, PLW_QUEUE) / 3);
        f->backoff_ms = capped((uint32_t)f->backoff_ms + f->wait_ms);
    }
}

/* 0 to go now, or how long to wait before asking again. */
static uint16_t advised_wait_ms(plw_follower *f) {
    plw_attempt attempt;
    attempt.behind = (uint8_t)less(f->queued, !f->announcing);
    attempt.grace_ms = f->has_checked && f->opening_ms ? GRACE_MS : 0;
    attempt.is_last = !f->announcing && f->tries >= f->config.retries;
    attempt.offset_ms = f->config.modem_checks ? f->config.turnaround_ms : 0;
    attempt.length_ms = next_length_ms(f);
    attempt.spare_ms = spare_ms(f, PLW_QUEUE);
    attempt.backoff_ms = f->backoff_ms;
    attempt.crowd = crowd(f);
    attempt.missed = f->missed / MEMORY;
    uint16_t wait_ms = plw_timing_wait(&f->timing, &attempt);
    if (!attempt.backoff_ms && (wait_ms || f->backoff_ms))
        f->has_parted = false, f->has_waited = true;
    f->backoff_ms = attempt.backoff_ms;
    if (wait_ms || f->has_parted) return wait_ms;

    /* Other followers have had the same advice, so each draws its own place among the good moments.
     * The more often that it has found them there, the wider it draws. */
    f->has_parted = true;
    uint16_t crowd_ms =
        f->has_waited ? scaled(attempt.length_ms, attempt.crowd, CROWD_PERMILLE) : 0;
    uint16_t room_ms = plw_timing_room(&f->timing, &attempt,
                                       most(attempt.behind ? 0 : attempt.length_ms / 2, crowd_ms));
    room_ms =
        most(room_ms, least(crowd_ms / 2, (uint16_t)(room_ms + room_ms / 2 + LEAST_SPREAD_MS)));
    return f->backoff_ms = random_up_to(f, least(room_ms, attempt.spare_ms / 4));
}

/* The advised channel. In company, it is drawn from those that are as good. CSMA-CA stays home. */
static uint16_t hop(plw_follower *f) {
    const plw_frame *frame =
        plw_timing_at(&f->timing, f->config.modem_checks ? f->config.turnaround_ms : 0);
    if (f->kind == PLW_CONTROL && f->config.role == PLW_HOP &&
        !plw_follower_is_kept_off(f, f->config.channel))
        return f->config.channel;
    if (!frame) return f->advised;
    uint16_t channel = frame->channel;
    if (!f->busy_checks && !f->tries && crowd(f) < COMPANY) return channel;
    uint16_t good = (uint16_t)(frame->go.also | 1u << channel % 16);
    do channel = (uint16_t)(channel / 16 * 16 + random_up_to(f, 15));
    while (!(good >> channel % 16 & 1));
    return channel;
}

/* Between exchanges: the next may begin. */
static uint8_t between(plw_follower *f, plw_step *step) {
    if (f->state != TUNED) {
        f->announcing = f->move.tries_left != 0;
        if (!f->queued && !f->announcing) return PLW_IDLE;
        uint16_t wait_ms = most(f->pause_ms, plw_duty_wait(&f->duty, next_length_ms(f)));
        if (wait_ms) {
            f->state = FRESH;
            return idle(step, wait_ms);
        }
        if (f->state == FRESH) begin_try(f);
        if (!f->wait_ms) f->wait_ms = f->kind == PLW_ADVISED ? advised_wait_ms(f) : f->backoff_ms;
        if (f->wait_ms) return idle(step, f->wait_ms);
        uint16_t channel = is_led(f) ? hop(f) : f->tuned;
        if (plw_follower_is_kept_off(f, channel)) return PLW_IDLE;
        if (channel != f->tuned) {
            f->state = TUNED;
            step->channel = f->tuned = channel;
            return PLW_TUNE;
        }
    }
    f->state = f->config.modem_checks ? CLEAR : CHECKING;
    return f->config.modem_checks ? send(f, step) : PLW_CHECK;
}

/* Advice for the new channel takes a moment, and may bring word of a keep-off. */
static void note_move(plw_follower *f) {
    f->advised = f->move.channel;
    f->to_tell |= TELL_PIN;
    plw_timing_cancel(&f->timing);
    if (f->agent_s) f->pause_ms = (uint16_t)(f->timing.frame_ms + NEW_ADVICE_MS);
}

static uint8_t next(plw_follower *f, plw_step *step) {
    step->ms = f->second_ms;
    step->channel = f->tuned;
    if ((f->state == TUNED || f->state == CLEAR) && plw_follower_is_kept_off(f, f->tuned))
        f->state = WAITING;
    if (f->state == TUNED) return between(f, step);
    if (f->state == CLEAR || f->state == TOLD) return send(f, step);
    if (f->state > WAITING) return PLW_IDLE;
    if (!is_led(f) && f->advised != f->move.channel) note_move(f);
    if (f->config.role == PLW_ALONG) f->to_tell &= (uint8_t)~TELL_PIN;
    if (f->to_tell && f->config.role != PLW_PEER && f->tuned != NO_CHANNEL) {
        step->length = (uint8_t)next_order(f, step->line);
        return PLW_TELL;
    }
    if (f->finished) {
        f->finished = false;
        forget_oldest(f, f->result != PLW_LOST && !f->is_late);
        step->result = (plw_result)f->result;
        return PLW_DONE;
    }
    if (is_led(f) && f->tuned != NO_CHANNEL) return between(f, step);
    if (plw_follower_is_kept_off(f, f->move.other)) f->move.searching = false;
    if (plw_move_channel(&f->move) == f->tuned) return between(f, step);
    step->channel = f->tuned = plw_move_channel(&f->move);
    return PLW_TUNE;
}

plw_action plw_follower_next(plw_follower *f, uint32_t now_ms, plw_step *step) {
    advance(f, now_ms);
    return step->action = (plw_action)next(f, step);
}
