/* Four nodes and their base in real time, with an agent on standard input and output.
 * Prints each report's node, its true start and whether that was booked, then each node's error. */
#define _POSIX_C_SOURCE 200809L
#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "plw_node.h"

enum { NODES = 4, REPORTS = 32, EXCHANGE_MS = 40, PATIENCE_MS = 300 };
static const double PACES[NODES] = {0.99, 1, 1.005, 1.01};

static double true_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Reads the agent's lines until then, or until one answers a booking. */
static bool listen_until(double end_ms, plw_booking *answer) {
    static plw_parser parser;
    struct pollfd port = {0, POLLIN, 0};
    uint8_t byte;
    while (true_ms() < end_ms)
        if (poll(&port, 1, 1) > 0 && read(0, &byte, 1) == 1 &&
            plw_feed_booking(&parser, byte, answer))
            return true;
    return false;
}

static size_t base(const uint8_t *report, double began_ms, uint8_t *reply) {
    plw_request request = {.length_ms = EXCHANGE_MS, .first_channel = 4};
    plw_booking answer;
    char line[PLW_MAX_LINE + 1];
    plw_base_read(&request, report, PLW_HEADER_SIZE);
    request.heard_ms = (int16_t)(true_ms() - began_ms);
    bool has_answer = write(1, line, plw_book(line, &request)) > 0 &&
                      listen_until(true_ms() + PATIENCE_MS, &answer);
    return plw_base_reply(reply, (uint16_t)request.id, has_answer ? &answer : NULL);
}

int main(void) {
    plw_node nodes[NODES];
    uint32_t wake_ms[NODES];
    double origin_ms = true_ms();
    for (uint16_t n = 0; n < NODES; n++) {
        plw_node_config config = {.period_ms = 1000, .window_ms = 1000, .id = n, .channel = 4,
                                  .exchange_ms = EXCHANGE_MS, .clock_ppm = 20000};
        if (!plw_node_init(&nodes[n], &config, 0)) return 1;
        wake_ms[n] = plw_node_sleep_ms(&nodes[n], 0);
    }
    for (int count = 0; count < REPORTS; count++) {
        int next = 0;
        for (int n = 1; n < NODES; n++)
            if (wake_ms[n] / PACES[n] < wake_ms[next] / PACES[next]) next = n;
        plw_node *node = &nodes[next];
        double start_ms = wake_ms[next] / PACES[next];
        plw_booking late;
        while (listen_until(origin_ms + start_ms, &late)) continue;

        uint8_t report[PLW_HEADER_SIZE], reply[PLW_REPLY_SIZE];
        fprintf(stderr, "%d %.1f %d\n", next, start_ms, node->is_booked);
        plw_node_send(node, wake_ms[next], report);
        if (!plw_node_reply(node, reply, base(report, origin_ms + start_ms, reply))) return 2;
        wake_ms[next] += plw_node_sleep_ms(node, wake_ms[next]);
    }
    for (int n = 0; n < NODES; n++) fprintf(stderr, "%d ", nodes[n].error_ppm);
    return 0;
}
