#include "plw.h"

#include <string.h>

static const char HEX_DIGITS[] = "0123456789ABCDEF";

static uint8_t checksum(const char *text, const char *end) {
    uint8_t sum = 0;
    while (text < end) sum ^= (uint8_t)*text++;
    return sum;
}

/* Reading */

typedef struct {
    const char *at, *end;
    bool ok;
} cursor;

/* Steps over the next field and its comma. Returns the field's length. */
static size_t next_field(cursor *c, const char **field) {
    if (c->at > c->end) {
        c->ok = false;
        *field = c->end;
        return 0;
    }
    *field = c->at;
    while (c->at < c->end && *c->at != ',') c->at++;
    return (size_t)(c->at++ - *field);
}

static int64_t whole(cursor *c, const char *digits, size_t length, int64_t most) {
    int64_t value = 0;
    for (size_t i = 0; i < length && c->ok; i++) {
        value = 10 * value + (digits[i] - '0');
        c->ok = digits[i] >= '0' && digits[i] <= '9' && value <= most;
    }
    return c->ok ? value : 0;
}

static int32_t number(cursor *c, int32_t most) {
    const char *field;
    size_t length = next_field(c, &field);
    return length ? (int32_t)whole(c, field, length, most) : PLW_NULL;
}

static int64_t frequency(cursor *c) {
    const int64_t most = INT64_C(1000000000000);
    const char *field;
    size_t length = next_field(c, &field);
    if (length > 1 && *field == '-') return -whole(c, field + 1, length - 1, most);
    return whole(c, field, length, most);
}

/* A word that is too long is cut short: a later version's status is still not "OK". */
static void word(cursor *c, char *text, size_t size) {
    const char *field;
    size_t length = next_field(c, &field);
    if (length >= size) length = size - 1;
    memcpy(text, field, length);
    text[length] = '\0';
}

static bool parse(const char *line, size_t length, plw_advice *out) {
    if (line[length - 1] == '\r') length--;
    if (length < sizeof "$PLWA,*00" - 1 || memcmp(line, "$PLWA,", 6) != 0) return false;
    const char *star = line + length - 3;
    uint8_t sum = checksum(line + 1, star);
    if (*star != '*' || star[1] != HEX_DIGITS[sum >> 4] || star[2] != HEX_DIGITS[sum & 15])
        return false;

    cursor c = {line + 6, star, true};
    plw_advice advice;
    char mode[6];
    int32_t seq = number(&c, UINT16_MAX);
    advice.seq = (uint16_t)seq;
    advice.channel = number(&c, UINT16_MAX);
    advice.hz = frequency(&c);
    word(&c, mode, sizeof mode);
    advice.start_ms = number(&c, INT32_MAX);
    advice.frame_ms = number(&c, INT32_MAX);
    advice.risk_permille = number(&c, 1000);
    advice.idle_ms = number(&c, INT32_MAX);
    advice.best = number(&c, UINT16_MAX);
    word(&c, advice.status, sizeof advice.status);
    if (!c.ok || seq == PLW_NULL) return false;

    /* Whatever we don't fully understand is no leave to transmit. */
    bool usable = strcmp(advice.status, "OK") == 0 && advice.channel != PLW_NULL &&
                  advice.start_ms != PLW_NULL && advice.frame_ms != PLW_NULL;
    advice.mode = PLW_WAIT;
    if (usable && strcmp(mode, "TR") == 0) advice.mode = PLW_TR;
    if (usable && strcmp(mode, "TS") == 0) advice.mode = PLW_TS;
    *out = advice;
    return true;
}

bool plw_feed(plw_parser *parser, uint8_t byte, plw_advice *advice) {
    if (byte == '$') parser->length = 0;
    else if (parser->length == 0) return false;

    size_t length = parser->length;
    parser->length = 0;
    if (byte == '\n') return parse(parser->line, length, advice);
    /* A NUL would slip past the XOR checksum. */
    if (length < PLW_MAX_LINE - 1 && (byte == '\r' || (byte >= ' ' && byte <= '~'))) {
        parser->line[length] = (char)byte;
        parser->length = (uint8_t)(length + 1);
    }
    return false;
}

/* Timing */

void plw_schedule_add(plw_schedule *schedule, const plw_advice *advice, uint32_t now_ms) {
    if (advice->start_ms == PLW_NULL || advice->frame_ms == PLW_NULL) {
        memset(schedule, 0, sizeof *schedule);
        return;
    }
    schedule->advice[schedule->next] = *advice;
    schedule->received_ms[schedule->next] = now_ms;
    schedule->next = (uint8_t)((schedule->next + 1) % PLW_PENDING);
}

const plw_advice *plw_schedule_at(plw_schedule *schedule, uint32_t now_ms, uint32_t length_ms) {
    const plw_advice *found = NULL;
    for (int i = 0; i < PLW_PENDING; i++) {
        plw_advice *advice = &schedule->advice[i];
        uint32_t age_ms = now_ms - schedule->received_ms[i];
        if (advice->frame_ms == 0 || age_ms < (uint32_t)advice->start_ms) continue;
        uint32_t into_ms = age_ms - (uint32_t)advice->start_ms;
        if (into_ms >= (uint32_t)advice->frame_ms) advice->frame_ms = 0;
        else if (length_ms <= (uint32_t)advice->frame_ms - into_ms) {
            /* Rounding can make two frames overlap by a millisecond. Take the more careful. */
            if (!found || advice->mode < found->mode) found = advice;
        }
    }
    return found;
}

/* Writing */

static char *put_number(char *at, uint32_t value) {
    if (value >= 10) at = put_number(at, value / 10);
    *at = (char)('0' + value % 10);
    return at + 1;
}

static char *begin(char *line, char kind) {
    memcpy(line, "$PLW?,", 6);
    line[4] = kind;
    return line + 6;
}

static size_t finish(char *line, char *at) {
    uint8_t sum = checksum(line + 1, at);
    const char tail[] = {'*', HEX_DIGITS[sum >> 4], HEX_DIGITS[sum & 15], '\r', '\n', '\0'};
    memcpy(at, tail, sizeof tail);
    return (size_t)(at - line) + sizeof tail - 1;
}

size_t plw_on_air(char line[PLW_ORDER_SIZE], uint32_t ms) {
    return finish(line, put_number(begin(line, 'T'), ms));
}

size_t plw_pin(char line[PLW_ORDER_SIZE], int32_t channel) {
    char *at = begin(line, 'C');
    return finish(line, channel < 0 ? at : put_number(at, (uint32_t)channel));
}

size_t plw_keep_off(char line[PLW_ORDER_SIZE], uint16_t channel, uint32_t ms) {
    char *at = put_number(begin(line, 'V'), channel);
    *at++ = ',';
    return finish(line, put_number(at, ms));
}
