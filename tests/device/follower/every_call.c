/* Links every function of the follower, with inputs that the compiler can't foresee. */
#include <avr/io.h>

#include "plw_follower.h"

static plw_follower follower;

int main(void) {
    plw_config config = {.role = (plw_role)PINB, .packet_ms = PINB, .duty_permille = PINB};
    plw_step step;
    plw_follower_init(&follower, &config, 0);
    plw_follower_resume(&follower, TCNT1, TCNT1);
    for (uint32_t now_ms = 0;; now_ms += PINB) {
        plw_follower_feed(&follower, PINB, now_ms);
        plw_follower_offer(&follower, TCNT1, TCNT1, now_ms);
        plw_follower_drop(&follower);
        PORTB = plw_follower_next(&follower, now_ms, &step);
        PORTB = step.line[PINB];
        plw_follower_checked(&follower, PINB, now_ms);
        plw_follower_sent(&follower, (plw_result)PINB, now_ms);
        plw_follower_heard(&follower, now_ms);
        plw_follower_announced(&follower, TCNT1, now_ms);
        plw_follower_keep_off(&follower, TCNT1, TCNT1, now_ms);
    }
}
