// The follower for Arduino: give it a radio and the agent's serial port, and hand it packets.
// Nothing here may be called from an interrupt. docs/radios.md is the guide.
#ifndef LULLWATCH_H
#define LULLWATCH_H

#include <Arduino.h>

#include "plw_follower.h"

namespace lullwatch {

class Link;

// The callbacks. A link that stays on one channel needs only isClear and send.
class Radio {
   public:
    // Checks the channel. False if it is busy, or if the radio can't tell.
    virtual bool isClear() = 0;

    // For a check that takes time. When it is over, here or in poll, call link.checked.
    virtual void check(Link &link);

    // Starts an exchange. When that is over, here or in poll, call link.sent.
    // `number` goes up with each packet, and is the same for a retry.
    virtual void send(Link &link, const uint8_t *packet, uint8_t length, uint16_t number) = 0;

    // Tunes to this index of the agent's plan. After false, nothing is sent until it succeeds.
    virtual bool tune(uint16_t /* channel */) { return true; }

    // For PLW_MOVE. Like send, but carries a channel to the peer's link.announced.
    virtual void announce(Link &link, uint16_t channel);

    // The driver's own work. While it returns true, the link neither tunes nor sends.
    virtual bool poll(Link & /* link */) { return false; }

    // How long the exchange of such a packet takes, reply included. 0 refuses the packet.
    virtual uint16_t exchangeMs(const plw_config &config, uint8_t /* length */) {
        return config.packet_ms;
    }

   protected:
    ~Radio() = default;
};

class Link {
   public:
    typedef void (*DoneHandler)(const uint8_t *packet, uint8_t length, plw_result result);

#if defined(__AVR__) && RAMEND < 0x1000
    static const size_t QUEUE_BYTES = 128; // A packet takes its length and one more.
#else
    static const size_t QUEUE_BYTES = 1024;
#endif

    explicit Link(Radio &radio) : radio_(radio) {}

    // Begin `agent` at `baud` first. False if the follower refuses `config`, or if `packet_ms` is
    // too short for the radio's shortest packets. Such a link sends nothing.
    bool begin(const plw_config &config, Stream &agent, uint32_t baud = 115200);

    // For the end that has no agent.
    bool begin(const plw_config &config);

    // Does all the work. Call it as often as you can, and keep delay() out of loop(). Just before
    // an exchange, it waits for up to a millisecond.
    void poll();

    // Copies a packet into the queue, to be through within `deadlineMs`. One that misses it still
    // goes, unless dropped. False if there is no room, or the packet is too long.
    bool send(const void *packet, size_t length, uint16_t deadlineMs);

    // Forgets the oldest packet. False if there is none, or its exchange has begun.
    bool drop();

    // The handler hears how each packet ended, in the order sent. It may send.
    void onDone(DoneHandler handler) { onDone_ = handler; }

    // Sends nothing on a channel for so long. 0 lifts it. False if four others are kept off.
    bool keepOff(uint16_t channel, uint16_t seconds);

    // A duty limit spreads the packets over the hour, since a restart would forget a burst. To let
    // bursts go at once, store spentMs() and what you are about to queue, retries included, before
    // each send. After begin, give that back here. It ended at least `agoS` ago.
    void resume(uint32_t spentMs, uint16_t agoS = 0);
    uint32_t spentMs() const { return plw_follower_spent_ms(&follower_); }

    uint8_t queued() const { return plw_follower_queued(&follower_); }
    uint16_t channel() const { return channel_; }
    bool hasAdvice() const { return plw_follower_has_advice(&follower_); }
    bool isKeptOff() const { return plw_follower_is_kept_off(&follower_, channel_); }
    const plw_config &config() const { return follower_.config; }

    // Lines that lay unread for too long to tell when they came. If it grows, poll more often.
    uint32_t untimedLines() const { return untimedLines_; }

    // For the radio to call. plw_follower.h describes them.
    void checked(bool clear);
    void sent(plw_result result);
    void heard();
    bool announced(uint16_t channel);

   private:
    uint32_t nowMs();
    uint32_t wake();
    uint32_t msAt(uint32_t us) const;
    void readAgent();
    void waitUntil(uint32_t ms);
    bool takeStep(uint32_t stepMs);
    void finish(plw_result result);
    void forgetOldest();

    Radio &radio_;
    Stream *agent_ = nullptr;
    DoneHandler onDone_ = nullptr;
    bool begun_ = false, tuned_ = false, finishing_ = false, cleared_ = false;
    uint16_t channel_ = 0, number_ = 0, byteUs_ = 0;
    uint32_t clockMs_ = 0, clockUs_ = 0; // The present millisecond, and micros() at its start.
    uint32_t millis_ = 0; // millis() at the last look.
    uint32_t wakeMs_ = 0;
    uint32_t lookedUs_ = 0; // All bytes that had come by then have been read.
    uint32_t untimedLines_ = 0;
    size_t queueEnd_ = 0;
    plw_follower follower_ = {};
    uint8_t queue_[QUEUE_BYTES] = {}; // Each packet's length and bytes, the oldest first.
};

} // namespace lullwatch

#endif
