#include "plw_follower.h"

#include <string.h>

#include "plw_numbers.h"

#define UNITS_PER_PACKET 8      /* So that backoffs scale with the exchange. */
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
        plw_move_review(&f->move,
                        f->access.timing.count && !plw_follower_is_kept_off(f, f->move.best));
}

static void elapse(plw_follower *f, uint16_t ms) {
    f->pause_ms = less(f->pause_ms, ms);
    f->summary.delay_ms += (uint16_t)(ms * f->queued);
    for (uint8_t i = 0; i < f->queued; i++) f->queue[i].left_ms = less(f->queue[i].left_ms, ms);
    plw_access_elapse(&f->access, ms);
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
    f->access.random = f->config.seed;
    f->second_ms = SECOND_MS;
    f->to_tell = TELL_PIN;
    f->tuned = NO_CHANNEL;
    f->advised = f->config.channel;
    plw_timing_init(&f->access.timing);
    plw_duty_init(&f->duty, f->config.duty_permille);

    uint16_t keep_alive_s = f->config.keep_alive_s;
    if (!keep_alive_s)
        keep_alive_s =
            f->duty.permille ? f->config.packet_ms : f->config.packet_ms / KEEP_ALIVE_PERMILLE;
    plw_move_init(&f->move, f->advised, most(keep_alive_s, LEAST_KEEP_ALIVE_S));
    return admit(f, f->config.packet_ms) && f->config.turnaround_ms <= PLW_LONGEST_TURNAROUND_MS;
}

/* Whether it goes to whichever channel the advice is for. */
static bool is_led(const plw_follower *f) { return f->config.role >= PLW_HOP; }

/* What the radio tells us */

static void take_advice(plw_follower *f, const plw_advice *advice, uint16_t age_ms) {
    bool ok = plw_is_ok(advice);
    if (ok && is_led(f)) f->advised = (uint16_t)advice->channel;
    /* If the agent has not had our order yet, or has restarted, it speaks of another channel. */
    bool ours = !ok || (uint16_t)advice->channel == f->advised;
    if (ok && ours) plw_timing_add(&f->access.timing, advice, age_ms);
    else plw_timing_cancel(&f->access.timing);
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
        f->agent_s = (uint8_t)(2 + f->access.timing.frame_ms / HALF_SECOND_MS);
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

static void describe_try(const plw_follower *f, plw_attempt *attempt) {
    const plw_config *config = &f->config;
    attempt->behind = (uint8_t)less(f->queued, !f->announcing);
    attempt->retry = f->announcing ? f->result == PLW_LOST : f->tries;
    attempt->follows = attempt->retry || f->is_backlog;
    attempt->is_last = !f->announcing && f->tries >= config->retries;
    attempt->length_ms = next_length_ms(f);
    attempt->offset_ms = config->modem_checks ? config->turnaround_ms : 0;
    attempt->unit_us = config->modem_checks ? 0
                       : config->backoff_us
                           ? config->backoff_us
                           : (uint32_t)config->packet_ms * (1000 / UNITS_PER_PACKET);

    attempt->last_ms = attempt->spare_ms = plw_scaled(config->packet_ms, ANNOUNCEMENT_PACKETS, 1);
    uint16_t needed_ms = f->announcing ? config->packet_ms : 0;
    for (uint8_t i = 0; i < f->queued; i++) {
        /* The millisecond that has begun doesn't count. */
        needed_ms = capped(needed_ms + (uint32_t)f->queue[i].length_ms + config->turnaround_ms + 1);
        uint16_t spare_ms = less(f->queue[i].left_ms, needed_ms);
        attempt->spare_ms = i ? least(attempt->spare_ms, spare_ms) : spare_ms;
        if (!i) attempt->last_ms = f->queue[0].left_ms < attempt->length_ms ? UINT16_MAX : spare_ms;
    }
}

void plw_follower_checked(plw_follower *f, bool clear, uint32_t now_ms) {
    advance(f, now_ms);
    if (f->state != CHECKING) return;
    f->state = clear ? CLEAR : WAITING;
    plw_attempt attempt;
    describe_try(f, &attempt);
    plw_access_checked(&f->access, &attempt, clear);
}

static void count_try(plw_follower *f, bool lost) {
    if (!f->access.has_replies) return;
    plw_access_tried(&f->access, lost);
    plw_move_earn(&f->move, lost);
}

static void forget_oldest(plw_follower *f, bool in_time) {
    plw_access_finished(&f->access, in_time);
    if (in_time) f->summary.in_time++;
    else f->summary.missed++;
    f->is_backlog = --f->queued != 0;
    memmove(f->queue, f->queue + 1, sizeof f->queue - sizeof *f->queue);
    f->tries = 0;
    if (!f->announcing) f->state = FRESH;
}

bool plw_follower_drop(plw_follower *f) {
    if (!f->queued || f->finished || (f->state > WAITING && !f->announcing)) return false;
    /* A try that waited until its time ran out has failed too. */
    bool is_too_late = f->queue[0].left_ms <= f->queue[0].length_ms + f->config.turnaround_ms + 1;
    if (f->state == WAITING && !f->announcing && is_too_late) count_try(f, true);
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
    f->access.has_replies = result != PLW_UNCONFIRMED;
    if (f->access.has_replies) f->to_tell |= TELL_RESULT;
    if (result == PLW_LOST) plw_move_unanswered(&f->move);

    if (!f->announcing) {
        count_try(f, result == PLW_LOST);
        f->finished = result != PLW_LOST || f->tries++ >= f->config.retries;
    } else {
        plw_move_spend(&f->move);
        if (result != PLW_DELIVERED) announcement_failed(f);
        else if (plw_move_is_retreating(&f->move)) keep_off(f, f->move.channel, REFUSED_S);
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
        return plw_report_try(line, f->tuned, got_through(f), (plw_try)f->access.kind);
    if (orders & TELL_PIN) return plw_pin(line, is_led(f) ? PLW_NULL : (int32_t)f->advised);
    if (orders & TELL_SUMMARY) {
        size_t length =
            plw_summary(line, f->summary.in_time, f->summary.missed, f->summary.delay_ms,
                        f->access.timing.count && !f->access.control.ignoring);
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

/* The channel is the right one, and the moment has come. */
static uint8_t check(plw_follower *f, plw_step *step) {
    f->state = f->config.modem_checks ? CLEAR : CHECKING;
    return f->config.modem_checks ? send(f, step) : PLW_CHECK;
}

/* Between exchanges: the next may begin. */
static uint8_t between(plw_follower *f, plw_step *step) {
    f->announcing = f->move.tries_left != 0;
    if (!f->queued && !f->announcing) return PLW_IDLE;
    uint16_t wait_ms = most(f->pause_ms, plw_duty_wait(&f->duty, next_length_ms(f)));
    if (wait_ms) {
        f->state = FRESH;
        return idle(step, wait_ms);
    }
    plw_attempt attempt;
    describe_try(f, &attempt);
    if (f->state == FRESH)
        plw_access_begin(&f->access, &attempt, is_led(f) || f->tuned == f->advised);
    f->state = WAITING;
    wait_ms = plw_access_wait(&f->access, &attempt);
    if (wait_ms) return idle(step, wait_ms);

    uint16_t channel = is_led(f) ? plw_access_channel(&f->access, &attempt, f->advised) : f->tuned;
    if (plw_follower_is_kept_off(f, channel)) return PLW_IDLE;
    if (channel == f->tuned) return check(f, step);
    f->state = TUNED;
    step->channel = f->tuned = channel;
    return PLW_TUNE;
}

/* Advice for the new channel takes a moment. Unless the agent chose it, that may bring a keep-off.
 */
static void note_move(plw_follower *f) {
    f->advised = f->move.channel;
    f->to_tell |= TELL_PIN;
    plw_timing_cancel(&f->access.timing);
    if (f->agent_s && f->advised != f->move.best)
        f->pause_ms = (uint16_t)(f->access.timing.frame_ms + NEW_ADVICE_MS);
}

static uint8_t next(plw_follower *f, plw_step *step) {
    step->ms = f->second_ms;
    step->channel = f->tuned;
    if ((f->state == TUNED || f->state == CLEAR) && plw_follower_is_kept_off(f, f->tuned))
        f->state = WAITING;
    if (f->state == TUNED) return check(f, step);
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
