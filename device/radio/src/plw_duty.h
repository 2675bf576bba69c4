/* Part of the follower: a duty limit that holds over every hour.
 *
 * It counts the time on the air in each of the last 60 minutes, and anything that fits in the rest
 * of the allowance goes at once. That is safe only if a restart doesn't forget the count. So until
 * plw_duty_resume says what was sent before, it also spreads the exchanges evenly over the hour. */
#ifndef PLW_DUTY_H
#define PLW_DUTY_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PLW_DUTY_MINUTES 61 /* An hour, and the minute that has begun. */

typedef struct {
    bool resumed;
    uint8_t minute;     /* The present one's place in `minutes_ms`. */
    uint16_t permille;  /* 0 for no limit. */
    uint16_t into_ms;   /* The present minute. */
    uint16_t on_air_ms; /* What is left of the last exchange. */
    uint16_t longest_ms;
    uint32_t spent_ms; /* The sum of that and `minutes_ms`. */
    uint32_t saved_ms; /* At an even pace: the time that has passed, and has not been spent. */
    uint16_t minutes_ms[PLW_DUTY_MINUTES];
} plw_duty;

/* `duty` must be all zeros. */
void plw_duty_init(plw_duty *duty, uint16_t permille);

/* Call it before the first exchange of a length. False if that is over half an hour's allowance. */
bool plw_duty_admit(plw_duty *duty, uint16_t length_ms);

/* So much was sent before the start, and it ended at least so long ago. Call it once or more. */
void plw_duty_resume(plw_duty *duty, uint32_t spent_ms, uint16_t ago_s);

void plw_duty_elapse(plw_duty *duty, uint16_t ms);

/* 0 if the exchange may start now, or else how long to wait before asking again. */
uint16_t plw_duty_wait(const plw_duty *duty, uint16_t length_ms);

void plw_duty_spend(plw_duty *duty, uint16_t length_ms);

#ifdef __cplusplus
}
#endif

#endif
