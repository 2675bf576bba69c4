/* Part of the follower: keeps both ends of a link on one channel. docs/protocol.md has the steps.
 */
#ifndef PLW_MOVE_H
#define PLW_MOVE_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PLW_LOST_INTERVALS 3 /* An end that hears nothing for this many keep-alives goes home. */

typedef struct {
    uint8_t tries_left;
    uint8_t home_loss; /* Of the recent tries at home, in 256ths. */
    bool searching;    /* The next try is on `other`. */
    uint16_t home, channel, keep_alive_s;
    uint16_t other;    /* Where else the peer may be. It is `channel` if there is no doubt. */
    uint16_t best;     /* The agent's, or the present channel if it names none. */
    uint16_t target;   /* What is being announced. A keep-alive announces the present channel. */
    uint16_t silent_s; /* Since the other end was heard. */
    uint16_t wait_s;   /* Until an announcement is given up, or else until a move may start. */
    uint16_t credit;   /* What moving has saved or may save, in 256ths of an exchange. */
} plw_move;

/* `move` must be all zeros. */
void plw_move_init(plw_move *move, uint16_t home, uint16_t keep_alive_s);

void plw_move_suggest(plw_move *move, uint16_t best);

/* At both ends, once a second. It may give up an announcement, or go home. */
void plw_move_second(plw_move *move);

/* After that, at the end that has the agent: starts an announcement if one is due and paid for. */
void plw_move_review(plw_move *move, bool best_is_usable);

/* A try of a packet earns credit, and that of an announcement spends it. */
void plw_move_earn(plw_move *move, bool lost);
void plw_move_spend(plw_move *move);

/* The other end was heard, and both are now on this channel. */
void plw_move_meet(plw_move *move, uint16_t channel);

/* Drops the announcement. The peer may be off, so the next move waits for a keep-alive interval. */
void plw_move_give_up(plw_move *move);

/* Whether the link is on its way home from a channel that did not pay. */
bool plw_move_is_retreating(const plw_move *move);

/* While it is in doubt where the peer is, tries take turns on the two channels. */
static inline void plw_move_unanswered(plw_move *move) { move->searching = !move->searching; }

static inline uint16_t plw_move_channel(const plw_move *move) {
    return move->searching ? move->other : move->channel;
}

#ifdef __cplusplus
}
#endif

#endif
