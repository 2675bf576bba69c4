#ifdef ARDUINO // PlatformIO compiles this file for other frameworks too.

#include "Lullwatch.h"

#include <string.h>

namespace lullwatch {

namespace {

const uint32_t US_PER_MS = 1000;
const uint32_t BYTE_BITS = 10;
const uint8_t ANNOUNCEMENT_BYTES = 2;
// A line's time may be out by a millisecond, or by an eighth of an exchange if that is more.
const uint32_t LEAST_DOUBT_US = 1000, DOUBT_US_PER_PACKET_MS = 125;
// A line that can't be timed is dated so far back that its frame is over. Its keep-off, its best
// channel and word of a fault still count.
const uint32_t LONG_AGO_MS = 60000;
// Nothing that the follower remembers lasts this long, so a longer sleep need not count in full.
const uint32_t LONGEST_SLEEP_MS = 20 * 3600000ul;
// The agent ignores this much after an exchange, so an announcement may overrun by as much.
const uint8_t GUARD_MS = 5;

} // namespace

void Radio::check(Link &link) { link.checked(isClear()); }

void Radio::announce(Link &link, uint16_t) { link.sent(PLW_REFUSED); }

bool Link::begin(const plw_config &config) {
    agent_ = nullptr;
    queueEnd_ = 0;
    tuned_ = true; // The follower's first step is to tune.
    channel_ = config.channel;
    begun_ = plw_follower_init(&follower_, &config, wake()) &&
             radio_.exchangeMs(config, ANNOUNCEMENT_BYTES) <= config.packet_ms + GUARD_MS;
    return begun_;
}

bool Link::begin(const plw_config &config, Stream &agent, uint32_t baud) {
    if (!baud || !begin(config)) return false;
    agent_ = &agent;
    byteUs_ = static_cast<uint16_t>(BYTE_BITS * 1000 * US_PER_MS / baud);
    // What came before now is of unknown age.
    for (int stale = agent.available(); stale > 0; stale--) agent.read();
    lookedUs_ = static_cast<uint32_t>(micros());
    return true;
}

// An AVR's millis() runs up to a millisecond behind, and then skips one. micros() is even,
// but wraps in 71 minutes, so millis() times a long sleep.
uint32_t Link::nowMs() {
    uint32_t sleptMs = static_cast<uint32_t>(millis()) - millis_;
    millis_ += sleptMs;
    if (sleptMs > LONG_AGO_MS) {
        clockUs_ = static_cast<uint32_t>(micros());
        lookedUs_ = clockUs_ - LONG_AGO_MS * US_PER_MS;
        return wakeMs_ = clockMs_ += sleptMs < LONGEST_SLEEP_MS ? sleptMs : LONGEST_SLEEP_MS;
    }
    uint32_t passedUs = static_cast<uint32_t>(micros()) - clockUs_;
    if (passedUs < US_PER_MS) return clockMs_;
    uint32_t passedMs = passedUs < 2 * US_PER_MS ? 1 : passedUs / US_PER_MS;
    clockUs_ += passedMs * US_PER_MS;
    return clockMs_ += passedMs;
}

// An Uno takes about a millisecond to decide. So the follower runs that far ahead: in each
// millisecond it works out what to do at the start of the next.
// This gives its time, for a call after which it may have something new to do.
uint32_t Link::wake() { return wakeMs_ = nowMs() + 1; }

void Link::waitUntil(uint32_t ms) {
    uint32_t intoUs = static_cast<uint32_t>(micros()) - clockUs_;
    if (clockMs_ + 1 == ms && intoUs < US_PER_MS)
        delayMicroseconds(static_cast<unsigned>(US_PER_MS - intoUs));
}

// `us` is no later than the last call of nowMs.
uint32_t Link::msAt(uint32_t us) const {
    uint32_t beforeUs = clockUs_ + (US_PER_MS - 1) - us;
    return clockMs_ - (beforeUs < US_PER_MS ? 0 : beforeUs / US_PER_MS);
}

// Advice counts from the arrival of its line's last byte, which a serial port doesn't record. But
// the waiting bytes came one after another, between the last look and this one. That leaves each
// the same room to have come sooner or later, and we take the middle.
void Link::readAgent() {
    uint32_t nowUs = static_cast<uint32_t>(micros()), sinceUs = nowUs - lookedUs_;
    int waiting = agent_->available();
    lookedUs_ = nowUs;
    for (int behind = waiting - 1; behind >= 0; behind--) {
        uint8_t byte = static_cast<uint8_t>(agent_->read());
        if (byte != '\n') {
            plw_follower_feed(&follower_, byte, clockMs_);
            continue;
        }
        uint32_t wireUs = static_cast<uint32_t>(waiting - 1) * byteUs_;
        uint32_t doubtUs = sinceUs > wireUs ? (sinceUs - wireUs) / 2 : 0;
        bool timed =
            doubtUs <= LEAST_DOUBT_US || doubtUs <= config().packet_ms * DOUBT_US_PER_PACKET_MS;
        untimedLines_ += !timed;
        wake();
        uint32_t endedMs = msAt(nowUs - static_cast<uint32_t>(behind) * byteUs_ - doubtUs);
        plw_follower_feed(&follower_, byte, timed ? endedMs : clockMs_ - LONG_AGO_MS);
    }
}

void Link::poll() {
    if (!begun_) return;
    nowMs();
    if (agent_) readAgent();
    if (radio_.poll(*this)) return;
    uint32_t stepMs = nowMs() + 1;
    if (static_cast<int32_t>(stepMs - wakeMs_) < 0) return;
    wakeMs_ = stepMs;
    if (!tuned_) tuned_ = radio_.tune(channel_);
    while (takeStep(stepMs)) {
    }
}

// False when it is time to look at the agent and the radio again.
bool Link::takeStep(uint32_t stepMs) {
    plw_step step;
    switch (plw_follower_next(&follower_, stepMs, &step)) {
        case PLW_IDLE:
            wakeMs_ = stepMs + step.ms;
            return false;
        case PLW_TELL:
            if (agent_) agent_->write(reinterpret_cast<const uint8_t *>(step.line), step.length);
            return true;
        case PLW_TUNE:
            channel_ = step.channel;
            tuned_ = radio_.tune(channel_);
            return true;
        case PLW_CHECK:
            waitUntil(stepMs);
            cleared_ = false;
            if (tuned_) radio_.check(*this);
            else checked(false);
            return cleared_;
        case PLW_SEND:
            waitUntil(stepMs);
            if (tuned_) radio_.send(*this, queue_ + 1, queue_[0], number_);
            else sent(PLW_LOST);
            return false;
        case PLW_ANNOUNCE:
            waitUntil(stepMs);
            if (tuned_) radio_.announce(*this, step.channel);
            else sent(PLW_LOST);
            return false;
        case PLW_DONE:
            finish(step.result);
            return false;
    }
    return false;
}

bool Link::send(const void *packet, size_t length, uint16_t deadlineMs) {
    if (!begun_ || length > UINT8_MAX || length >= QUEUE_BYTES - queueEnd_) return false;
    uint16_t exchangeMs = radio_.exchangeMs(config(), static_cast<uint8_t>(length));
    if (!plw_follower_offer(&follower_, exchangeMs, deadlineMs, wake())) return false;
    queue_[queueEnd_] = static_cast<uint8_t>(length);
    if (length) memcpy(queue_ + queueEnd_ + 1, packet, length);
    queueEnd_ += 1 + length;
    return true;
}

bool Link::drop() {
    if (finishing_ || !plw_follower_drop(&follower_)) return false;
    forgetOldest();
    wake();
    return true;
}

void Link::finish(plw_result result) {
    finishing_ = true;
    if (onDone_) onDone_(queue_ + 1, queue_[0], result);
    finishing_ = false;
    forgetOldest();
}

void Link::forgetOldest() {
    size_t size = 1u + queue_[0];
    queueEnd_ -= size;
    memmove(queue_, queue_ + size, queueEnd_);
    number_++;
}

bool Link::keepOff(uint16_t channel, uint16_t seconds) {
    return begun_ && plw_follower_keep_off(&follower_, channel, seconds, wake());
}

void Link::resume(uint32_t spentMs, uint16_t agoS) {
    if (begun_) plw_follower_resume(&follower_, spentMs, agoS);
    wake();
}

void Link::checked(bool clear) {
    cleared_ = clear;
    if (begun_) plw_follower_checked(&follower_, clear, wakeMs_ = nowMs());
}

void Link::sent(plw_result result) {
    if (begun_) plw_follower_sent(&follower_, result, wake());
}

void Link::heard() {
    if (begun_) plw_follower_heard(&follower_, wake());
}

bool Link::announced(uint16_t channel) {
    return begun_ && plw_follower_announced(&follower_, channel, wake());
}

} // namespace lullwatch

#endif
