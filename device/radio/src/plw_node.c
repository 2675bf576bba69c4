#include "plw_node.h"

#define HOUR_MS UINT32_C(3600000)
#define LONGEST_MS (5 * HOUR_MS)
#define MOST_WINDOW_MS UINT32_C(600000)
#define WINDOW_UNIT_MS 10
#define MOST_PPM 50000
#define LEAST_PPM 20      /* No timer is steadier than a crystal. */
#define RETRY_EXCHANGES 8 /* The end of a window is kept for retries: this, or a quarter of it. */
#define MOST_EXPONENT 5   /* A backoff is up to 2 exchanges at first, and doubles up to 32. */
#define CLOCK_REPLY_SIZE 4

static void put(uint8_t *at, uint32_t value, uint8_t bytes) {
    for (; bytes--; value >>= 8) *at++ = (uint8_t)value;
}

static uint32_t get(const uint8_t *at, uint8_t bytes) {
    uint32_t value = 0;
    while (bytes--) value = value << 8 | at[bytes];
    return value;
}

/* These two keep to 32 bits, for times up to LONGEST_MS. */

static int32_t parts_of(uint32_t ms, int32_t ppm) {
    int32_t us = (int32_t)(ms / 1000) * ppm + (int32_t)(ms % 1000) * ppm / 1000;
    return (us + (us < 0 ? -500 : 500)) / 1000;
}

/* `part` must be smaller than `whole`. */
static int32_t ppm_of(int32_t part, int32_t whole) {
    int32_t ppm = 0;
    for (uint8_t digit = 0; digit < 6; digit++) {
        ppm = 10 * ppm + 10 * part / whole;
        part = 10 * part % whole;
    }
    return ppm;
}

static int32_t size_of(int32_t value) { return value < 0 ? -value : value; }

/* From 0 to `most`, by Marsaglia's xorshift. */
static uint32_t draw(plw_node *node, uint32_t most) {
    node->random ^= node->random << 13;
    node->random ^= node->random >> 17;
    node->random ^= node->random << 5;
    return node->random % (most + 1);
}

/* The part of a window in which a first try is made. */
static uint32_t first_part_ms(const plw_node_config *config) {
    uint32_t kept_ms = (uint32_t)RETRY_EXCHANGES * config->exchange_ms;
    return config->window_ms - (kept_ms < config->window_ms / 4 ? kept_ms : config->window_ms / 4);
}

static void begin_report(plw_node *node, uint32_t due_ms) {
    uint32_t part_ms = first_part_ms(&node->config), exchange_ms = node->config.exchange_ms;
    node->due_ms = due_ms;
    node->try_ms = due_ms + draw(node, part_ms > exchange_ms ? part_ms - exchange_ms : 0);
    node->channel = node->config.channel;
    node->tries = node->backoffs = 0;
    node->is_booked = false;
}

static void next_report(plw_node *node) {
    begin_report(node, node->due_ms + node->config.period_ms);
}

static void back_off(plw_node *node, uint32_t now_ms) {
    uint32_t gone_ms = now_ms - node->due_ms, exchange_ms = node->config.exchange_ms;
    int32_t left_ms = (int32_t)(node->config.window_ms - gone_ms - exchange_ms);
    if (left_ms <= 0) {
        next_report(node);
        return;
    }
    if (node->backoffs < MOST_EXPONENT) node->backoffs++;
    uint32_t most_ms = exchange_ms << node->backoffs, half_ms = (uint32_t)left_ms / 2;
    node->try_ms = now_ms + 1 + draw(node, most_ms < half_ms ? most_ms : half_ms);
    node->channel = node->config.channel;
    node->is_booked = false;
}

/* Compares the time since the last reply by both clocks, and returns the new tolerance. */
static int32_t learn_error(plw_node *node, uint16_t clock) {
    uint32_t own_ms = node->try_ms - node->sync_ms;
    int32_t most_ppm = node->config.clock_ppm;
    /* The agent's clock wraps, so it can only settle a doubt of under half its turn. */
    if (!node->syncs || own_ms > LONGEST_MS || parts_of(own_ms, most_ppm) > INT16_MAX)
        return most_ppm;
    int32_t gained_ms = (int16_t)(uint16_t)(own_ms - (uint16_t)(clock - node->sync_clock));
    /* More than the timer can be out means that the agent has restarted. */
    if (size_of(gained_ms) > parts_of(own_ms, most_ppm + most_ppm / 16)) return most_ppm;

    int32_t surprise = gained_ms ? ppm_of(gained_ms, (int32_t)own_ms - gained_ms) : 0;
    surprise -= node->error_ppm;
    if (node->syncs == 1) {
        node->syncs = 2;
        node->error_ppm += surprise;
        return most_ppm / 8;
    }
    /* A timer that wanders with the temperature keeps a wide tolerance. */
    int32_t narrowed_ppm = node->tolerance_ppm - node->tolerance_ppm / 4;
    node->error_ppm += surprise / 2;
    return 3 * size_of(surprise) > narrowed_ppm ? 3 * size_of(surprise) : narrowed_ppm;
}

static void synchronise(plw_node *node, uint16_t clock) {
    int32_t ppm = learn_error(node, clock), most_ppm = node->config.clock_ppm;
    if (ppm < LEAST_PPM) ppm = LEAST_PPM;
    node->tolerance_ppm = (uint16_t)(ppm < most_ppm ? ppm : most_ppm);
    if (!node->syncs) node->syncs = 1;
    node->sync_ms = node->try_ms;
    node->sync_clock = clock;
}

bool plw_node_init(plw_node *node, const plw_node_config *config, uint32_t first_ms) {
    if (!config->exchange_ms || config->window_ms < config->exchange_ms ||
        config->window_ms > MOST_WINDOW_MS || config->window_ms > config->period_ms ||
        config->period_ms > HOUR_MS || config->clock_ppm > MOST_PPM)
        return false;
    plw_node fresh = {0};
    *node = fresh;
    node->config = *config;
    node->tolerance_ppm = config->clock_ppm;
    /* The factor is Knuth's, and takes neighbouring ids far apart. A state of 0 would stay 0. */
    node->random = ((first_ms << 16 ^ config->id) + 1) * UINT32_C(2654435761) | UINT32_C(1) << 31;
    begin_report(node, first_ms);
    return true;
}

uint32_t plw_node_sleep_ms(plw_node *node, uint32_t now_ms) {
    /* A node that overslept a whole window has missed that report. */
    while ((int32_t)(now_ms - node->due_ms) > (int32_t)node->config.window_ms) next_report(node);
    int32_t left_ms = (int32_t)(node->try_ms - now_ms);
    return left_ms > 0 ? (uint32_t)left_ms : 0;
}

void plw_node_busy(plw_node *node, uint32_t now_ms) { back_off(node, now_ms); }

void plw_node_send(plw_node *node, uint32_t now_ms, uint8_t header[PLW_HEADER_SIZE]) {
    int32_t ahead_ms = (int32_t)(node->due_ms + node->config.period_ms - now_ms);
    uint32_t own_ms = ahead_ms > 0 ? (uint32_t)ahead_ms : 0;
    /* In the agent's time, to the first order of the error. */
    uint32_t opens_ms = own_ms - (uint32_t)parts_of(own_ms, node->error_ppm);
    node->try_ms = now_ms;
    put(header, node->config.id, 2);
    put(header + 2, opens_ms < HOUR_MS ? opens_ms : HOUR_MS, 3);
    put(header + 5, first_part_ms(&node->config) / WINDOW_UNIT_MS, 2);
    put(header + 7, node->tolerance_ppm, 2);
}

bool plw_node_reply(plw_node *node, const uint8_t *packet, size_t length) {
    bool fits = length == 2 || length == CLOCK_REPLY_SIZE || length == PLW_REPLY_SIZE;
    if (!fits || get(packet, 2) != node->config.id) return false;
    uint32_t began_ms = node->try_ms;
    if (length >= CLOCK_REPLY_SIZE) synchronise(node, (uint16_t)get(packet + 2, 2));
    next_report(node);
    if (length < PLW_REPLY_SIZE) return true;

    uint32_t ahead_ms = get(packet + 4, 3);
    uint32_t booked_ms = began_ms + ahead_ms + (uint32_t)parts_of(ahead_ms, node->error_ppm);
    /* It asked before it had learnt from this reply, so the time may lie outside its window by as
     * much as the timer can be out. The window then moves. Anything further is not believed. */
    int32_t into_ms = (int32_t)(booked_ms - node->due_ms);
    int32_t slack_ms = 2 * parts_of(ahead_ms, node->config.clock_ppm) + 2;
    int32_t over_ms = into_ms - (int32_t)(node->config.window_ms - node->config.exchange_ms);
    if (into_ms < -slack_ms || over_ms > slack_ms) return true;
    node->due_ms += (uint32_t)(into_ms < 0 ? into_ms : over_ms > 0 ? over_ms : 0);
    node->try_ms = booked_ms - node->config.check_ms;
    node->channel = packet[7];
    node->is_booked = true;
    return true;
}

void plw_node_no_reply(plw_node *node, uint32_t now_ms) {
    /* What it met may be a node that it can't hear, so the two must part widely. */
    node->backoffs = MOST_EXPONENT;
    if (node->tries++ < node->config.retries) back_off(node, now_ms);
    else next_report(node);
}

bool plw_base_read(plw_request *request, const uint8_t *packet, size_t length) {
    if (length < PLW_HEADER_SIZE) return false;
    request->id = get(packet, 2);
    request->opens_ms = get(packet + 2, 3);
    request->within_ms = get(packet + 5, 2) * WINDOW_UNIT_MS;
    request->clock_ppm = (uint16_t)get(packet + 7, 2);
    return true;
}

size_t plw_base_reply(uint8_t reply[PLW_REPLY_SIZE], uint16_t id, const plw_booking *answer) {
    put(reply, id, 2);
    if (!answer || answer->id != id || answer->clock_ms == PLW_NULL) return 2;
    put(reply + 2, (uint32_t)answer->clock_ms, 2);
    if (!answer->is_booked || answer->channel > UINT8_MAX) return CLOCK_REPLY_SIZE;
    put(reply + 4, (uint32_t)answer->start_ms, 3);
    reply[7] = (uint8_t)answer->channel;
    return PLW_REPLY_SIZE;
}
