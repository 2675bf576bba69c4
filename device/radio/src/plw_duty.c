#include "plw_duty.h"

#include "plw_numbers.h"

#define MINUTE_MS 60000u
#define HOUR_S 3600u

static uint32_t allowance_ms(const plw_duty *duty) { return (uint32_t)HOUR_S * duty->permille; }

void plw_duty_init(plw_duty *duty, uint16_t permille) {
    duty->permille = permille < 1000 ? permille : 0;
}

bool plw_duty_admit(plw_duty *duty, uint16_t length_ms) {
    if (duty->permille && length_ms > allowance_ms(duty) / 2) return false;
    duty->longest_ms = most(duty->longest_ms, length_ms);
    return true;
}

/* Puts as much as fits into a minute, and returns how much that was. */
static uint16_t fill(uint16_t *minute_ms, uint16_t ms) {
    ms = least(ms, (uint16_t)(MINUTE_MS - *minute_ms));
    *minute_ms = (uint16_t)(*minute_ms + ms);
    return ms;
}

void plw_duty_resume(plw_duty *duty, uint32_t spent_ms, uint16_t ago_s) {
    duty->resumed = true;
    /* The later that it is taken to have been sent, the longer it counts. */
    for (uint16_t ago = ago_s / 60; ago < PLW_DUTY_MINUTES; ago++) {
        uint16_t place = (uint16_t)(duty->minute + PLW_DUTY_MINUTES - ago) % PLW_DUTY_MINUTES;
        uint16_t ms = fill(&duty->minutes_ms[place], capped(spent_ms));
        duty->spent_ms += ms;
        spent_ms -= ms;
    }
}

void plw_duty_elapse(plw_duty *duty, uint16_t ms) {
    if (duty->saved_ms < UINT32_MAX / 2) duty->saved_ms += ms;
    while (ms) {
        uint16_t passed_ms = fill(&duty->into_ms, ms);
        ms = (uint16_t)(ms - passed_ms);
        duty->on_air_ms = (uint16_t)(duty->on_air_ms - fill(&duty->minutes_ms[duty->minute],
                                                            least(passed_ms, duty->on_air_ms)));
        if (duty->into_ms < MINUTE_MS) return;
        if (++duty->minute == PLW_DUTY_MINUTES) duty->minute = 0;
        duty->spent_ms -= duty->minutes_ms[duty->minute];
        duty->minutes_ms[duty->minute] = duty->into_ms = 0;
    }
}

/* The time that it takes to earn an exchange at an even pace. Up to a minute and one exchange can
 * be saved, so the pace leaves room for those in every hour. */
static uint32_t price_ms(const plw_duty *duty, uint16_t length_ms) {
    uint32_t earned_ms = (uint32_t)(HOUR_S - 60) * duty->permille - duty->longest_ms;
    return length_ms * (UINT32_C(256000) * HOUR_S / earned_ms + 1) / 256 + 1;
}

uint16_t plw_duty_wait(const plw_duty *duty, uint16_t length_ms) {
    if (!duty->permille) return 0;
    if (duty->spent_ms + length_ms > allowance_ms(duty))
        return (uint16_t)(MINUTE_MS - duty->into_ms);
    if (duty->resumed) return 0;
    uint32_t price = price_ms(duty, length_ms);
    return price > duty->saved_ms ? capped(price - duty->saved_ms) : 0;
}

void plw_duty_spend(plw_duty *duty, uint16_t length_ms) {
    if (!duty->permille) return;
    fill(&duty->on_air_ms, length_ms);
    duty->spent_ms += length_ms;
    if (!duty->resumed)
        duty->saved_ms = least(capped(duty->saved_ms - price_ms(duty, length_ms)), MINUTE_MS);
}
