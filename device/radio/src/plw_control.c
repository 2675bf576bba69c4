#include "plw_control.h"

#include "plw_numbers.h"

/* Counts are halved at either of these, so a rate is known equally well on any band. */
#define MEMORY_LOST 32
#define MEMORY_TRIES 4096
#define LEAST_LOST 12  /* Of the advised tries, before the advice is blamed. */
/* At first the agent's forecast stands in for so many control tries, and one less for each so many
 * advised ones. */
#define SUPPOSED_TRIES 32
#define SUPPOSED_PARTS 32

/* In 256ths of the tries. */
#define PLAIN_GAIN_SHARE 2   /* The control, while advised tries lose under five eighths as many. */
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

/* The advised tries' rate of loss, in eighths of this one. */
static uint16_t eighths_of(const plw_control *control, uint16_t lost_eighths, uint16_t tries) {
    uint16_t expected = scaled(lost_eighths, control->kinds[PLW_ADVISED].tries, tries);
    return scaled(control->kinds[PLW_ADVISED].lost, 64, most(expected, 8));
}

plw_try plw_control_draw(plw_control *control, uint16_t mean, uint8_t luck) {
    uint16_t supposed = less(SUPPOSED_TRIES, control->kinds[PLW_ADVISED].tries / SUPPOSED_PARTS);
    uint16_t tries = (uint16_t)(control->kinds[PLW_CONTROL].tries + supposed + 1);
    uint16_t lost = (uint16_t)(8u * control->kinds[PLW_CONTROL].lost + scaled(supposed, mean, 125));

    /* One more loss gives the advice the benefit of the doubt. */
    uint16_t eighths = eighths_of(control, lost + 8u, tries);
    if (eighths < 6) {
        control->ignoring = false;
    } else if (eighths >= 7 && control->kinds[PLW_ADVISED].lost >= LEAST_LOST && !control->ignoring) {
        control->ignoring = true;
        halve(control, PLW_ADVISED);
    }
    eighths = eighths_of(control, lost, tries);
    uint8_t share = control->ignoring                                 ? IGNORING_SHARE
                    : eighths < 5 || control->kinds[PLW_ADVISED].lost < LEAST_LOST / 2 ? PLAIN_GAIN_SHARE
                    : eighths < 6                                     ? LIKELY_GAIN_SHARE
                                                                      : DOUBTFUL_SHARE;
    return luck < share ? PLW_CONTROL : PLW_ADVISED;
}
