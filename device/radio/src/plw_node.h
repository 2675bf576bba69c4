/* A node that sleeps between reports, and the base that books its times. docs/booking.md is the
 * guide. C99, no allocation, no I/O and no clock of its own.
 *
 * A report starts with a header, and the base answers each with a reply. Both start with the node's
 * id. Numbers are stored low byte first:
 *
 *   header: id (2), ms until its next window (3), its length in 10 ms (2), clock tolerance, ppm (2)
 *   reply:  id (2), and if the agent answered: its clock, ms (2),
 *           and if it booked: ms until the next report (3), channel (1)
 *
 * All times count from the start of that report, so it doesn't matter how late the reply comes. */
#ifndef PLW_NODE_H
#define PLW_NODE_H

#include "plw.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PLW_HEADER_SIZE 9
#define PLW_REPLY_SIZE 8

/* The node. Times are from a millisecond counter that goes on during sleep, and may wrap. */

typedef struct {
    uint32_t period_ms;   /* Up to an hour. */
    uint32_t window_ms;   /* Up to the period, and to 10 minutes. Every try starts inside it. */
    uint16_t id;          /* Different for each node. It also seeds the jitter. */
    uint16_t exchange_ms; /* The report, the wait for the agent, and the reply. */
    uint16_t clock_ppm;   /* The most that its timer is out: 20 for a crystal, 20000 for an RC. */
    uint8_t check_ms;     /* From waking until the channel check is over. */
    uint8_t channel;      /* In the agent's plan. It is used when there is no booking. */
    uint8_t retries;
} plw_node_config;

typedef struct {
    plw_node_config config;
    uint32_t due_ms;  /* When the present report's window opens. */
    uint32_t try_ms;  /* When to try next, or when the try in hand began. */
    uint32_t sync_ms; /* When the agent's clock read `sync_clock`. */
    uint32_t random;
    int32_t error_ppm;      /* Positive if its timer runs fast. */
    uint16_t tolerance_ppm; /* How far that may be wrong. */
    uint16_t sync_clock;
    uint8_t syncs, channel, tries, backoffs;
    bool is_booked; /* Whether the next try is at a booked time. */
} plw_node;

/* The first window opens at `first_ms`. False if the configuration is out of range. */
bool plw_node_init(plw_node *node, const plw_node_config *config, uint32_t first_ms);

/* How long to sleep. At 0, tune to `node->channel`, check it, and call one of the next two. */
uint32_t plw_node_sleep_ms(plw_node *node, uint32_t now_ms);

void plw_node_busy(plw_node *node, uint32_t now_ms);

/* Send the report at once, with this header in front. Then call one of the next two. */
void plw_node_send(plw_node *node, uint32_t now_ms, uint8_t header[PLW_HEADER_SIZE]);

/* True if this is the reply, so that the report is delivered. If not, go on listening. */
bool plw_node_reply(plw_node *node, const uint8_t *packet, size_t length);

void plw_node_no_reply(plw_node *node, uint32_t now_ms);

/* The base. It keeps nothing for each node: the agent does that. */

/* Fills in the id, window and tolerance of `request` from a report. False if that is too short. */
bool plw_base_read(plw_request *request, const uint8_t *packet, size_t length);

/* Returns the reply's length. `answer` is NULL if the agent gave none in time. */
size_t plw_base_reply(uint8_t reply[PLW_REPLY_SIZE], uint16_t id, const plw_booking *answer);

#ifdef __cplusplus
}
#endif

#endif
