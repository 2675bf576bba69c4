#include "plw_control.h"

#include "plw_numbers.h"

/* Counts are halved at either of these, so a rate is known equally well on any band. */
#define MEMORY_LOST 64
#define MEMORY_TRIES 4096
#define LEAST_LOST 6   /* Of the advised tries, before the advice is blamed. */
#define FIRST_TRIES 4 /* Of the control. Until then, nothing is plain. */
#define DOUBT 24 /* It gets the benefit of so many eighths, over the control's losses. */
/* At first the agent's forecast stands in for so many control tries, and one less for each so many
 * advised ones. */
#define SUPPOSED_TRIES 32
#define SUPPOSED_PARTS 32

/* In 256ths of the tries. */
#define PLAIN_GAIN_SHARE 2   /* The control, while advised tries lose under five eighths as many. */
#define LIKELY_GAIN_SHARE 6  /* Under three quarters. */
#define DOUBTFUL_SHARE 16    /* Under seven eighths. */
#define IGNORING_SHARE 248   /* The rest find out when the advice is good again. */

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

plw_try plw_control_draw(plw_control *control, uint16_t mean, bool is_missing, uint8_t luck) {
    uint8_t advised_lost = control->kinds[PLW_ADVISED].lost;
    uint16_t advised_tries = control->kinds[PLW_ADVISED].tries;
    uint16_t supposed = less(SUPPOSED_TRIES, advised_tries / SUPPOSED_PARTS);
    uint16_t tries = (uint16_t)(control->kinds[PLW_CONTROL].tries + supposed + 1);
    uint8_t lost = control->kinds[PLW_CONTROL].lost;
    /* In eighths: the losses that CSMA-CA would have had, and those of the advice against them. */
    uint16_t expected = scaled((uint16_t)(8 * lost + scaled(supposed, mean, 125)), advised_tries, tries);
    uint16_t eighths = scaled(advised_lost, 64, most(expected, 8));

    if (eighths < (is_missing ? 4 : 6)) {
        control->ignoring = false;
    } else if (eighths >= (is_missing ? 5 : 7 + DOUBT / (lost + 1)) && advised_lost >= LEAST_LOST && !control->ignoring) {
        control->ignoring = true;
    }
    /* So that a few good tries can bring the advice back. */
    if (control->ignoring && expected > 8 * LEAST_LOST) halve(control, PLW_ADVISED);
    uint8_t share = DOUBTFUL_SHARE;
    if (eighths < 6) share = LIKELY_GAIN_SHARE;
    if (eighths < 5 || advised_lost < LEAST_LOST) share = PLAIN_GAIN_SHARE;
    if (control->kinds[PLW_CONTROL].tries < FIRST_TRIES) share = DOUBTFUL_SHARE;
    return luck < (control->ignoring ? IGNORING_SHARE : share) ? PLW_CONTROL : PLW_ADVISED;
}
