#ifdef ARDUINO // PlatformIO compiles this file for other frameworks too.

#include "LullwatchAnswering.h"

#include <string.h>

namespace lullwatch {

namespace {

enum : uint8_t { ID_AT, KIND_AT, NUMBER_AT, HEADER_BYTES = NUMBER_AT + 2 };
enum : uint8_t { KIND_DATA = 'D', KIND_MOVE = 'M', KIND_YES = 'Y', KIND_NO = 'N' };

// Before an answer, for the asker to start listening. It may have a TCXO even if we have none.
const uint32_t TURN_MS = 8;
const uint32_t PATIENCE_MS = 15; // For a late answer. Warming up a TCXO takes 5.
const uint32_t STUCK_MS = 100;   // After this a chip that has not obeyed is tried again.
const uint32_t SETTLE_US = 1500; // Until a receiver that has just started reads a true level.
// A receiver can stop without an interrupt. Restarting it this seldom cuts off few packets.
const uint32_t RESTART_EXCHANGES = 500;

uint16_t get16(const uint8_t *at) { return static_cast<uint16_t>(at[0] | unsigned{at[1]} << 8); }

void put16(uint8_t *at, uint16_t value) {
    at[0] = static_cast<uint8_t>(value);
    at[1] = static_cast<uint8_t>(value >> 8);
}

uint32_t wholeMs(uint32_t us) { return (us + 999) / 1000; }

} // namespace

volatile bool AnsweringRadio::interrupted_ = false;

#if defined(ESP8266) || defined(ESP32)
IRAM_ATTR
#endif
void AnsweringRadio::interrupt() { interrupted_ = true; }

uint16_t AnsweringRadio::exchangeMs(const plw_config &config, uint8_t length) {
    if (length > sizeof buffer_ - HEADER_BYTES) return 0;
    uint32_t packetUs = airUs(static_cast<uint8_t>(HEADER_BYTES + length));
    if (!packetUs) return 0;
    uint32_t ms = wholeMs(packetUs + airUs(HEADER_BYTES)) + TURN_MS + config.turnaround_ms + 1;
    return ms < UINT16_MAX ? static_cast<uint16_t>(ms) : uint16_t{UINT16_MAX};
}

void AnsweringRadio::enter(State state, uint32_t limitMs) {
    state_ = state;
    enteredMs_ = static_cast<uint32_t>(millis());
    limitMs_ = limitMs;
}

bool AnsweringRadio::listen(State state, uint32_t limitMs) {
    bool listening = tuned_ && startListening();
    listenedUs_ = static_cast<uint32_t>(micros());
    enter(listening ? state : OFF, listening ? limitMs : STUCK_MS);
    return listening;
}

bool AnsweringRadio::transmit(State state, uint8_t *bytes, uint8_t length) {
    enter(state, wholeMs(airUs(length)) + STUCK_MS);
    return startSending(bytes, length);
}

bool AnsweringRadio::tune(uint16_t channel) {
    if (!numbered_) {
        // At random, or the peer might take our first packet after a restart for a repeat.
        uint8_t bytes[] = {randomByte(), randomByte()};
        firstNumber_ = get16(bytes);
        numbered_ = true;
    }
    tuned_ = channel < channels_ && setChannel(channel);
    return rest();
}

bool AnsweringRadio::isClear() {
    if (state_ != LISTENING) return false;
    uint32_t listenedUs = static_cast<uint32_t>(micros()) - listenedUs_;
    if (listenedUs < SETTLE_US) delayMicroseconds(static_cast<unsigned>(SETTLE_US - listenedUs));
    return !interrupted_ && isQuiet();
}

void AnsweringRadio::check(Link &link) {
    bool clear = isClear();
    if (!clear || !canScan()) return link.checked(clear);
    enter(SCANNING, wholeMs(airUs(HEADER_BYTES)) + PATIENCE_MS); // No scan outlasts a packet.
    if (!startScan()) endScan(link, false);
}

// After a clear one the packet follows at once. If it doesn't, we soon listen again.
void AnsweringRadio::endScan(Link &link, bool clear) {
    if (clear) enter(OFF, TURN_MS);
    else rest();
    link.checked(clear);
}

// Our exchanges

void AnsweringRadio::send(Link &link, const uint8_t *packet, uint8_t length, uint16_t number) {
    ask(link, KIND_DATA, static_cast<uint16_t>(firstNumber_ + number), packet, length);
}

void AnsweringRadio::announce(Link &link, uint16_t channel) {
    if (channel >= channels_) return link.sent(PLW_REFUSED);
    uint8_t body[2];
    put16(body, channel);
    ask(link, KIND_MOVE, static_cast<uint16_t>(firstNumber_ - ++announcements_), body, sizeof body);
}

void AnsweringRadio::ask(Link &link, uint8_t kind, uint16_t number, const uint8_t *body,
                         uint8_t length) {
    buffer_[ID_AT] = linkId_;
    buffer_[KIND_AT] = kind;
    put16(buffer_ + NUMBER_AT, asked_ = number);
    memcpy(buffer_ + HEADER_BYTES, body, length);
    if (!transmit(ASKING, buffer_, static_cast<uint8_t>(HEADER_BYTES + length)))
        conclude(link, PLW_LOST);
}

void AnsweringRadio::conclude(Link &link, plw_result result) {
    rest();
    link.sent(result);
}

// The length of the packet that has come, or 0 if it is damaged or another link's.
uint8_t AnsweringRadio::readOurs() {
    uint8_t length = read(buffer_);
    return length >= HEADER_BYTES && buffer_[ID_AT] == linkId_ ? length : 0;
}

void AnsweringRadio::takeAnswer(Link &link) {
    bool ours = readOurs() == HEADER_BYTES && get16(buffer_ + NUMBER_AT) == asked_;
    if (ours && buffer_[KIND_AT] == KIND_YES) return conclude(link, PLW_DELIVERED);
    if (ours && buffer_[KIND_AT] == KIND_NO) return conclude(link, PLW_REFUSED);
    if (!startListening()) conclude(link, PLW_LOST);
}

// The other end's exchanges

void AnsweringRadio::takeQuestion(Link &link) {
    uint8_t length = readOurs();
    uint16_t number = get16(buffer_ + NUMBER_AT);
    bool yes = true;
    if (length && buffer_[KIND_AT] == KIND_DATA) {
        link.heard();
        if (!hasReceived_ || number != received_) undelivered_ = length;
        hasReceived_ = true;
        received_ = number;
    } else if (length == HEADER_BYTES + 2 && buffer_[KIND_AT] == KIND_MOVE) {
        uint16_t channel = get16(buffer_ + HEADER_BYTES);
        link.heard();
        yes = channel < channels_ && link.announced(channel);
    } else {
        rest();
        return;
    }
    answer_[ID_AT] = linkId_;
    answer_[KIND_AT] = yes ? KIND_YES : KIND_NO;
    put16(answer_ + NUMBER_AT, number);
    enter(TURNING, TURN_MS);
}

// This comes after the answer, which a slow handler would otherwise make late.
void AnsweringRadio::deliver() {
    rest();
    uint8_t length = undelivered_;
    undelivered_ = 0;
    if (length && onReceive_)
        onReceive_(buffer_ + HEADER_BYTES, static_cast<uint8_t>(length - HEADER_BYTES));
}

bool AnsweringRadio::poll(Link &link) {
    restartMs_ = RESTART_EXCHANGES * link.config().packet_ms;
    bool event = interrupted_ && state_ != OFF && state_ != TURNING;
    if (state_ == ASKING || state_ == ANSWERING) event = event || hasSent();
    if (!event && static_cast<uint32_t>(millis()) - enteredMs_ < limitMs_)
        return state_ > LISTENING;
    switch (state_) {
        case OFF:
        case LISTENING:
            if (event) takeQuestion(link);
            else rest();
            break;
        case SCANNING:
            endScan(link, event && foundNothing());
            break;
        case ASKING: {
            stopSending();
            uint32_t waitMs =
                TURN_MS + link.config().turnaround_ms + wholeMs(airUs(HEADER_BYTES)) + PATIENCE_MS;
            if (!event || !listen(AWAITING, waitMs)) conclude(link, PLW_LOST);
            break;
        }
        case AWAITING:
            if (event) takeAnswer(link);
            else conclude(link, PLW_LOST);
            break;
        case TURNING:
            if (link.isKeptOff() || !transmit(ANSWERING, answer_, HEADER_BYTES)) deliver();
            break;
        case ANSWERING:
            stopSending();
            deliver();
            break;
    }
    return state_ > LISTENING;
}

} // namespace lullwatch

#endif
