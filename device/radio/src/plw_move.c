#include "plw_move.h"

#include "plw_numbers.h"

#define SETTLE_S 2 /* So that a new `best` stands for at least one whole second. */
#define TRIES 6

#define EXCHANGE 256
#define FIRST_CREDIT (8 * EXCHANGE)
#define MOST_CREDIT (32 * EXCHANGE)
#define MOVE_CREDIT (4 * EXCHANGE) /* It takes this much to start a move. */
#define LOSS_CREDIT (EXCHANGE / 8) /* A move may be tried for this share of what is lost. */
#define FIRST_HOME_LOSS (EXCHANGE / 8)
#define HOME_LOSS_TRIES 16

void plw_move_init(plw_move *move, uint16_t home, uint16_t keep_alive_s) {
    move->home = move->channel = move->other = move->best = home;
    move->keep_alive_s = least(keep_alive_s, UINT16_MAX / PLW_LOST_INTERVALS - 1);
    move->credit = FIRST_CREDIT;
    move->home_loss = FIRST_HOME_LOSS;
}

void plw_move_suggest(plw_move *move, uint16_t best) {
    if (best != move->best && !move->tries_left && move->wait_s < SETTLE_S) move->wait_s = SETTLE_S;
    move->best = best;
}

void plw_move_give_up(plw_move *move) {
    move->tries_left = 0;
    move->searching = false;
    move->wait_s = move->keep_alive_s;
}

void plw_move_second(plw_move *move) {
    if (move->wait_s && !--move->wait_s && move->tries_left) plw_move_give_up(move);
    if (move->channel != move->home && ++move->silent_s > PLW_LOST_INTERVALS * move->keep_alive_s) {
        move->other = move->channel; /* The peer's seconds are not ours. */
        move->channel = move->home;
        plw_move_give_up(move);
    }
}

void plw_move_review(plw_move *move, bool best_is_usable) {
    if (move->tries_left) return;
    bool is_paid = move->credit >= EXCHANGE, in_doubt = move->other != move->channel;
    bool is_away = move->channel != move->home && !move->wait_s;
    bool is_called = best_is_usable && move->best != move->channel && !move->wait_s;
    bool is_silent = move->silent_s > move->keep_alive_s;
    if (is_paid && (in_doubt || (is_away && is_silent && !is_called))) move->target = move->channel;
    else if (is_called && move->credit >= MOVE_CREDIT) move->target = move->best;
    else if (is_away && (is_called || !is_paid)) move->target = move->home;
    else return;
    if (!in_doubt) move->other = move->target;
    move->searching = false;
    move->tries_left = TRIES;
    move->wait_s = move->keep_alive_s;
}

void plw_move_earn(plw_move *move, bool lost) {
    uint8_t loss = move->home_loss;
    if (move->channel == move->home)
        move->home_loss =
            (uint8_t)(loss - loss / HOME_LOSS_TRIES + (lost ? UINT8_MAX / HOME_LOSS_TRIES : 0));
    else /* Away, a try saves what it would have lost at home, less what it does lose. */
        move->credit = less((uint16_t)(move->credit + loss), lost ? EXCHANGE : 0);
    move->credit = least((uint16_t)(move->credit + (lost ? LOSS_CREDIT : 0)), MOST_CREDIT);
}

void plw_move_spend(plw_move *move) { move->credit = less(move->credit, EXCHANGE); }

bool plw_move_is_retreating(const plw_move *move) {
    return move->channel != move->home && move->target == move->home && move->credit < EXCHANGE;
}

void plw_move_meet(plw_move *move, uint16_t channel) {
    move->channel = channel;
    move->searching = false;
    move->silent_s = 0;
    if (channel == move->target) move->tries_left = 0;
    move->other = move->tries_left ? move->target : channel;
}
