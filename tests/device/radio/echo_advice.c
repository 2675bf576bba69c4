/* Prints each piece of advice on standard input, then the three orders. */
#include <inttypes.h>
#include <stdio.h>

#include "plw.h"

int main(void) {
    static const char *const modes[] = {"WAIT", "TS", "TR"};
    plw_parser parser = {{0}, 0};
    plw_advice a;
    for (int byte; (byte = getchar()) != EOF;) {
        if (!plw_feed(&parser, (uint8_t)byte, &a)) continue;
        printf("%d %d %" PRId64 " %s %d %d %d %d %d %s\n", a.seq, a.channel, a.hz, modes[a.mode],
               a.start_ms, a.frame_ms, a.risk_permille, a.idle_ms, a.best, a.status);
    }

    char line[PLW_ORDER_SIZE];
    fwrite(line, 1, plw_on_air(line, 400), stderr);
    fwrite(line, 1, plw_pin(line, 0), stderr);
    fwrite(line, 1, plw_pin(line, PLW_NULL), stderr);
    fwrite(line, 1, plw_keep_off(line, UINT16_MAX, UINT32_MAX), stderr);
    return 0;
}
