#include "plw.h"

#include <string.h>

static char hex_digit(uint8_t value) { return (char)(value + (value < 10 ? '0' : 'A' - 10)); }

/* Writes the '*' and two digits for the line that ends at `end`. */
static void put_checksum(const char *line, const char *end, char *out) {
    uint8_t sum = 0;
    while (++line < end) sum ^= (uint8_t)*line;
    out[0] = '*';
    out[1] = hex_digit(sum >> 4);
    out[2] = hex_digit(sum & 15);
}

/* Reading */

enum {
    SEQ,
    CHANNEL,
    HZ,
    MODE,
    START,
    FRAME,
    RISK,
    IDLE,
    BEST,
    STATUS,
    IDLE_PERCENT,
    KEEP_OFF,
    GO,
    GO_FOR,
    GO_RISK,
    GO_IDLE,
    OTHER_RISK,
    ALSO,
    FIELDS
};

#define UNREADABLE (-2)
#define GIGA_DIGITS 9

/* It keeps to 32 bits, since an 8-bit processor is slow at more. */
static int32_t number(const char *digits) {
    uint32_t value = 0;
    if (!*digits) return PLW_NULL;
    for (; *digits; digits++) {
        uint8_t digit = (uint8_t)(*digits - '0');
        if (digit > 9 || value > INT32_MAX / 10) return UNREADABLE;
        value = 10 * value + digit;
    }
    return value > INT32_MAX ? UNREADABLE : (int32_t)value;
}

static bool within(const char *digits, uint16_t most, int32_t *value) {
    *value = number(digits);
    return *value >= PLW_NULL && *value <= most;
}

static bool frequency(char *digits, int64_t *hz) {
    bool negative = digits[0] == '-' && digits[1];
    digits += negative;
    size_t length = strlen(digits);
    char *last = length > GIGA_DIGITS ? digits + length - GIGA_DIGITS : digits;
    int32_t rest = number(last), giga;
    *last = '\0';
    if (rest == UNREADABLE || !within(digits, 1000, &giga)) return false;
    *hz = rest == PLW_NULL ? 0 : rest;
    for (; giga > 0; giga--) *hz += INT32_C(1000000000);
    if (negative) *hz = -*hz;
    return true;
}

/* Returns the length of the line that this byte ends, or 0. */
static uint8_t take_byte(plw_parser *parser, uint8_t byte) {
    if (byte == '$') parser->length = 0;
    else if (parser->length == 0) return 0;

    uint8_t length = parser->length;
    parser->length = 0;
    /* A NUL would slip past the XOR checksum. */
    if (length < PLW_MAX_LINE - 1 && (byte == '\r' || (byte >= ' ' && byte <= '~'))) {
        parser->line[length] = (char)byte;
        parser->length = (uint8_t)(length + 1);
    }
    return byte == '\n' ? length : 0;
}

/* Cuts a line that begins with `head` into `count` fields. Those after the first `needed` may be
 * left off, and are then empty. */
static bool split(char *line, uint8_t length, const char *head, uint8_t needed, uint8_t count,
                  char **fields) {
    if (length && line[length - 1] == '\r') length--;
    if (length < sizeof "$PLWA,*00" - 1 || memcmp(line, head, 6) != 0) return false;
    char *at = line + 5, *star = line + length - 3, tail[3];
    put_checksum(line, star, tail);
    if (memcmp(star, tail, sizeof tail) != 0) return false;

    *star = '\0';
    for (uint8_t i = 0; i < count; i++) {
        if (at != star) at++;
        else if (i < needed) return false;
        fields[i] = at;
        while (*at && *at != ',') at++;
        *at = '\0';
    }
    return true;
}

static uint16_t up_to(const char *digits, uint16_t most, uint16_t otherwise) {
    int32_t value;
    return within(digits, most, &value) && value != PLW_NULL ? (uint16_t)value : otherwise;
}

static void read_moment(char *fields[FIELDS], plw_advice *advice) {
    plw_moment *go = &advice->go;
    uint16_t frame_ms = advice->frame_ms < INT16_MAX ? (uint16_t)advice->frame_ms : INT16_MAX;
    go->at_ms = up_to(fields[GO], frame_ms, 0);
    go->for_ms = up_to(fields[GO_FOR], frame_ms, frame_ms / 8 + 1);
    go->risk_permille = up_to(fields[GO_RISK], 1000, up_to(fields[RISK], 1000, 1000));
    go->idle_percent = (uint8_t)up_to(fields[GO_IDLE], 100, up_to(fields[IDLE_PERCENT], 100, 0));
    go->other_permille = up_to(fields[OTHER_RISK], 1000, go->risk_permille);
    go->also = up_to(fields[ALSO], UINT16_MAX, 0);
}

/* Returns the frequency's digits, or NULL if this byte ends no valid line. */
static char *read_advice(plw_parser *parser, uint8_t byte, plw_advice *advice) {
    char *fields[FIELDS];
    uint8_t length = take_byte(parser, byte);
    if (!length || !split(parser->line, length, "$PLWA,", STATUS + 1, FIELDS, fields)) return NULL;

    int32_t value;
    if (!within(fields[SEQ], UINT16_MAX, &value) || value == PLW_NULL) return NULL;
    advice->seq = (uint16_t)value;
    if (!within(fields[CHANNEL], UINT16_MAX, &advice->channel) ||
        !within(fields[RISK], 1000, &advice->risk_permille) ||
        !within(fields[BEST], UINT16_MAX, &advice->best) ||
        (advice->start_ms = number(fields[START])) == UNREADABLE ||
        (advice->frame_ms = number(fields[FRAME])) == UNREADABLE ||
        (advice->idle_ms = number(fields[IDLE])) == UNREADABLE)
        return NULL;
    /* A word that is too long is cut short: a later version's status is still not "OK". */
    strncpy(advice->status, fields[STATUS], sizeof advice->status - 1);
    advice->status[sizeof advice->status - 1] = '\0';
    advice->idle_percent = within(fields[IDLE_PERCENT], 100, &value) ? (int8_t)value : PLW_NULL;
    read_moment(fields, advice);

    /* Whatever we don't fully understand is no leave to transmit. */
    if (!within(fields[KEEP_OFF], UINT16_MAX, &value)) value = 1;
    advice->keep_off_s = value < 0 ? 0 : (uint16_t)value;
    advice->mode = PLW_WAIT;
    if (plw_is_ok(advice) && strcmp(fields[MODE], "TR") == 0) advice->mode = PLW_TR;
    if (plw_is_ok(advice) && strcmp(fields[MODE], "TS") == 0) advice->mode = PLW_TS;
    return fields[HZ];
}

bool plw_is_ok(const plw_advice *advice) {
    return strcmp(advice->status, "OK") == 0 && advice->channel >= 0 && advice->start_ms >= 0 &&
           advice->frame_ms >= 0;
}

bool plw_feed(plw_parser *parser, uint8_t byte, plw_advice *advice) {
    plw_advice read;
    char *hz = read_advice(parser, byte, &read);
    if (!hz || !frequency(hz, &read.hz)) return false;
    *advice = read;
    return true;
}

bool plw_feed_without_hz(plw_parser *parser, uint8_t byte, plw_advice *advice) {
    return read_advice(parser, byte, advice) != NULL;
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
    /* Most numbers are small, and an 8-bit processor is slow to divide 32 bits. */
    uint32_t tens = value > UINT16_MAX ? value / 10 : (uint16_t)value / 10u;
    if (tens) at = put_number(at, tens);
    *at = (char)('0' + (value - 10 * tens));
    return at + 1;
}

/* A negative `channel` leaves that field out. */
static char *begin(char *line, char kind, int32_t channel) {
    memcpy(line, "$PLWA,", 6);
    line[4] = kind;
    return channel < 0 ? line + 6 : put_number(line + 6, (uint32_t)channel);
}

static size_t finish(char *line, char *at) {
    put_checksum(line, at, at);
    strcpy(at + 3, "\r\n");
    return (size_t)(at + 5 - line);
}

static char *put_field(char *at, uint32_t value) {
    *at = ',';
    return put_number(at + 1, value);
}

size_t plw_on_air(char line[PLW_ORDER_SIZE], uint32_t ms) {
    return finish(line, put_number(begin(line, 'T', PLW_NULL), ms));
}

size_t plw_on_air_after(char line[PLW_ORDER_SIZE], uint16_t ms, uint16_t packet_ms) {
    char *at = begin(line, 'T', ms);
    return finish(line, packet_ms == ms ? at : put_field(at, packet_ms));
}

size_t plw_report(char line[PLW_ORDER_SIZE], uint16_t channel, bool got_through) {
    return plw_report_try(line, channel, got_through, PLW_UNADVISED);
}

size_t plw_report_try(char line[PLW_ORDER_SIZE], uint16_t channel, bool got_through, plw_try kind) {
    char *at = put_field(begin(line, 'R', channel), got_through);
    if (kind != PLW_UNADVISED) *at++ = ',', *at++ = kind == PLW_ADVISED ? 'A' : 'C';
    return finish(line, at);
}

size_t plw_summary(char line[PLW_ORDER_SIZE], uint16_t in_time, uint16_t missed, uint32_t delay_ms,
                   bool following) {
    char *at = put_field(put_field(begin(line, 'S', in_time), missed), delay_ms);
    return finish(line, put_field(at, following));
}

size_t plw_pin(char line[PLW_ORDER_SIZE], int32_t channel) {
    return finish(line, begin(line, 'C', channel));
}

size_t plw_keep_off(char line[PLW_ORDER_SIZE], uint16_t channel, uint32_t ms) {
    return finish(line, put_field(begin(line, 'V', channel), ms));
}

/* Booking */

static char *put_optional(char *at, int32_t value) {
    if (value >= 0) return put_field(at, (uint32_t)value);
    *at = ',';
    return at + 1;
}

size_t plw_book(char line[PLW_MAX_LINE + 1], const plw_request *request) {
    char *at = put_number(begin(line, 'B', PLW_NULL), request->id);
    at = put_field(put_field(at, request->opens_ms), request->within_ms);
    at = put_field(put_field(at, request->length_ms), request->clock_ppm);
    at = put_optional(at, request->first_channel);
    return finish(line, put_optional(put_field(at, request->more_channels), request->heard_ms));
}

size_t plw_cancel(char line[PLW_ORDER_SIZE], uint32_t id) {
    return finish(line, put_number(begin(line, 'X', PLW_NULL), id));
}

bool plw_feed_booking(plw_parser *parser, uint8_t byte, plw_booking *booking) {
    char *fields[6];
    plw_booking read = {0};
    if (!split(parser->line, take_byte(parser, byte), "$PLWK,", 2, 6, fields)) return false;
    int32_t id = number(fields[0]);
    if (id < 0 || (read.start_ms = number(fields[2])) == UNREADABLE ||
        !within(fields[3], UINT16_MAX, &read.channel) ||
        !within(fields[4], 1000, &read.risk_permille) ||
        !within(fields[5], UINT16_MAX, &read.clock_ms))
        return false;
    read.id = (uint32_t)id;
    strncpy(read.status, fields[1], sizeof read.status - 1);
    read.is_booked = strcmp(read.status, "OK") == 0 && read.start_ms >= 0 && read.channel >= 0;
    *booking = read;
    return true;
}
