#include "plw_control.h"

#include "plw_numbers.h"

/* Counts are halved at either of these, so a rate is known equally well on any band. */
#define MEMORY_LOST 64
#define MEMORY_TRIES 4096
#define LEAST_LOST 6 /* Of the advised tries, before the advice is blamed. */
#define LEAST_TRIES \
    4 /* Of the control, before a gain is plain. Twice this, before there is none. */
/* The agent's forecast stands in for so many control tries, and one less for each so many advised.
 */
#define SUPPOSED_TRIES 32
#define SUPPOSED_PARTS 32

/* The advised tries' rate of loss, in eighths of the control's. */
#define PLAIN_GAIN 5
#define LIKELY_GAIN 6
#define NO_GAIN 7
#define DOUBT 24 /* The advice gets the benefit of this many more, over the control's losses. */

/* The control's share of the tries, in 256ths. */
#define PLAIN_SHARE 2
#define LIKELY_SHARE 6
#define DOUBTFUL_SHARE 16
#define URGENT_SHARE 64

/* While the advice is ignored, it is tried again after CSMA-CA has lost about so many. The trial
 * runs until a try is lost, and is won if CSMA-CA would have lost so many by then. */
#define TRIAL_GAP_LOST 12
#define TRIAL_LOST 3

void plw_control_count(plw_control *control, plw_try kind, bool lost) {
    if (kind == PLW_UNADVISED) return;
    plw_tries *tries = &control->kinds[kind];
    tries->lost = (uint8_t)(tries->lost + lost);
    if (++tries->tries == MEMORY_TRIES || tries->lost == MEMORY_LOST)
        tries->tries /= 2, tries->lost /= 2;
    if (kind == PLW_ADVISED)
        control->run = lost || !control->ignoring ? 0 : (uint16_t)(control->run + 1);
}

static plw_try draw_while_ignoring(plw_control *control, uint8_t luck) {
    const plw_tries *plain = &control->kinds[PLW_CONTROL];
    if (plw_scaled(control->run, plain->lost, plain->tries) >= TRIAL_LOST) {
        control->kinds[PLW_ADVISED] = (plw_tries){control->run, 0};
        control->ignoring = false;
    }
    bool is_trial =
        control->run || luck <= plw_scaled(plain->lost, 256 / TRIAL_GAP_LOST, plain->tries);
    return is_trial ? PLW_ADVISED : PLW_CONTROL;
}

plw_try plw_control_draw(plw_control *control, uint16_t mean, bool is_missing, uint8_t luck) {
    const plw_tries *advised = &control->kinds[PLW_ADVISED], *plain = &control->kinds[PLW_CONTROL];
    uint16_t supposed = less(SUPPOSED_TRIES, advised->tries / SUPPOSED_PARTS);
    if (is_missing || control->ignoring) supposed = 0;
    /* In eighths: what the advised tries would have lost by CSMA-CA, and what they did against it.
     */
    uint16_t expected = plw_scaled((uint16_t)(8 * plain->lost + plw_scaled(supposed, mean, 125)),
                                   advised->tries, most((uint16_t)(plain->tries + supposed), 1));
    uint16_t rate = plw_scaled(advised->lost, 64, most(expected, 8));
    bool is_blamed = advised->lost >= LEAST_LOST, is_known = plain->tries >= 2 * LEAST_TRIES;

    if (rate < (is_missing ? PLAIN_GAIN - 1 : LIKELY_GAIN)) control->ignoring = false;
    else if (is_blamed && is_known &&
             rate >= (is_missing ? PLAIN_GAIN : NO_GAIN + DOUBT / (plain->lost + 1u)))
        control->ignoring = true;
    if (control->ignoring) return draw_while_ignoring(control, luck);

    uint8_t share = rate < LIKELY_GAIN ? LIKELY_SHARE : DOUBTFUL_SHARE;
    if (rate < PLAIN_GAIN || !is_blamed) share = PLAIN_SHARE;
    if (plain->tries < LEAST_TRIES) share = DOUBTFUL_SHARE;
    if (is_missing && !is_known) share = URGENT_SHARE;
    return luck < share ? PLW_CONTROL : PLW_ADVISED;
}
