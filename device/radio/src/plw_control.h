/* Part of the follower: checks that the advice helps. A random share of tries goes by plain
 * CSMA-CA, as a control, and the advice is followed only while the other tries do better. */
#ifndef PLW_CONTROL_H
#define PLW_CONTROL_H

#include "plw.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    uint16_t tries;
    uint8_t lost;
} plw_tries;

typedef struct {
    bool ignoring;      /* The advice. */
    uint16_t run;       /* Meanwhile, the advised tries in a row that got through. */
    plw_tries kinds[2]; /* The recent ones of PLW_ADVISED and PLW_CONTROL. */
} plw_control;

/* Draws the kind of the next try. `mean` is the permille that the agent expects CSMA-CA to lose,
 * and `luck` is a random byte. While packets are being missed, the advice must prove its worth. */
plw_try plw_control_draw(plw_control *control, uint16_t mean, bool is_missing, uint8_t luck);

void plw_control_count(plw_control *control, plw_try kind, bool lost);

#ifdef __cplusplus
}
#endif

#endif
