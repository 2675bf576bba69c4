/* Calls the follower in a random order with extreme values, and checks what it promises always. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "plw_follower.h"

static unsigned below(unsigned limit) { return (unsigned)rand() % limit; }

static uint16_t any(void) {
    static const uint16_t edges[] = {0, 1, 500, 999, 14000, 28999, 29000, 30000, 32768, 65535};
    return below(4) ? (uint16_t)below(40) : edges[below(10)];
}

static void feed_a_line(plw_follower *follower, uint32_t now_ms) {
    char line[160];
    int length = sprintf(line, "$PLWA,1,%u,1,TS,%u,%u,%u,9,%u,%s,%u,%u,%u,%u,%u,%u,%u,%u", below(3), any(), any(),
                         below(2) * below(1001), below(3), below(50) ? "OK" : "STALE", below(101),
                         below(300) ? 0 : any(), any(), any(), below(2) * below(1001), below(101), below(1001), any());
    unsigned sum = 0;
    for (int i = 1; i < length; i++) sum ^= (uint8_t)line[i];
    sprintf(line + length, "*%02X\r\n", sum);
    for (char *at = line; *at; at++) plw_follower_feed(follower, (uint8_t)*at, now_ms);
}

/* Returns how many exchanges it began. */
static int take_steps(plw_follower *follower, uint32_t now_ms) {
    plw_step step;
    int steps = 0, sent = 0;
    while (plw_follower_next(follower, now_ms, &step) != PLW_IDLE) {
        assert(++steps < 20);
        assert(step.action != PLW_SEND || plw_follower_queued(follower));
        sent += step.action == PLW_SEND;
    }
    assert(step.ms >= 1 && step.ms <= 1000);
    return sent;
}

int main(void) {
    int sent = 0;
    for (int run = 0; run < 300; run++) {
        plw_config config = {(plw_role)below(5), 0, any(), any(), below(3) ? 0 : any(),
                             (uint8_t)any(), !below(3), any(), any(), any()};
        plw_follower follower;
        uint32_t now_ms = UINT32_MAX - 20000;
        if (!plw_follower_init(&follower, &config, now_ms)) continue;
        for (int call = 0; call < 2000; call++, now_ms += below(100) ? below(4) : any()) {
            switch (below(12)) {
                case 0: plw_follower_offer(&follower, any(), any(), now_ms); break;
                case 1: plw_follower_checked(&follower, below(2), now_ms); break;
                case 2: plw_follower_sent(&follower, (plw_result)below(4), now_ms); break;
                case 3: if (!below(9)) plw_follower_drop(&follower); break;
                case 4: plw_follower_announced(&follower, any(), now_ms); break;
                case 5: plw_follower_keep_off(&follower, any(), any(), now_ms); break;
                case 6: if (!below(50)) plw_follower_resume(&follower, 60u * any(), any()); break;
                case 7: case 8: feed_a_line(&follower, now_ms - any()); break;
                default: sent += take_steps(&follower, now_ms);
            }
        }
    }
    printf("%d\n", sent);
    return 0;
}
