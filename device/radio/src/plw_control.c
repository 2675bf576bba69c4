#include "plw_control.h"

#include "plw_numbers.h"

/* Counts are halved at either of these, so a rate is known equally well on any band. */
#define MEMORY_LOST 32
#define MEMORY_TRIES 4096
#define LEAST_LOST 8   /* Of the advised tries, before the advice is blamed. */
#define FIRST_TRIES 32 /* The agent's forecast stands in for control tries until there are these. */

/* In 256ths of the tries. */
#define PLAIN_GAIN_SHARE 2   /* The control, while advised tries lose under half as many. */
#define LIKELY_GAIN_SHARE 8  /* Under three quarters. */
#define DOUBTFUL_SHARE 32    /* Under seven eighths. */
#define IGNORING_SHARE 208   /* The rest find out when the advice is good again. */

static void halve(plw_control *control, plw_try kind) {
    control->kinds[kind].tries /= 2;
    control->kinds[kind].lost /= 2;
}

void plw_control_count(plw_control *control, plw_try kind, bool lost) {
    if (kind == PLW_UNADVISED) return;
    control->kinds[kind].lost = (uint8_t)(control->kinds[kind].lost + lost);
    if (++control->kinds[kind].tries == MEMORY_TRIES || control->kinds[kind].lost == MEMORY_LOST)
        halve(control, kind);
}

plw_try plw_control_draw(plw_control *control, uint16_t mean, uint8_t luck) {
    uint8_t lost = control->kinds[PLW_ADVISED].lost;
    uint16_t tries = control->kinds[PLW_CONTROL].tries;
    /* In thousandths of a try. One more loss gives the advice the benefit of the doubt. */
    uint16_t control_lost =
        capped(1000u * (control->kinds[PLW_CONTROL].lost + UINT32_C(1)) + mean * less(FIRST_TRIES, tries));
    /* In eighths: what as many tries as were advised would have lost by CSMA-CA. */
    uint16_t expected = scaled(control_lost / 125, control->kinds[PLW_ADVISED].tries,
                               most(tries, FIRST_TRIES));
    uint16_t eighths = scaled(lost, 64, most(expected, 8));

    if (eighths < 6) {
        control->ignoring = false;
    } else if (eighths >= 7 && lost >= LEAST_LOST && !control->ignoring) {
        control->ignoring = true;
        halve(control, PLW_ADVISED);
    }
    uint8_t share = control->ignoring ? IGNORING_SHARE
                    : eighths < 4     ? PLAIN_GAIN_SHARE
                    : eighths < 6     ? LIKELY_GAIN_SHARE
                                      : DOUBTFUL_SHARE;
    return luck < share ? PLW_CONTROL : PLW_ADVISED;
}
