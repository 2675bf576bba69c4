// Answered exchanges between two radios, over any chip that sends and receives whole packets.
//
// Each packet on the air starts with four bytes: the link's id, a kind, and a 16-bit number, low
// byte first. 'D' is followed by the user's bytes, and 'M' by the channel to move to, in 16 bits.
// The answer is 'Y' or 'N', with the same number. Nothing is encrypted or authenticated.
#ifndef LULLWATCH_ANSWERING_H
#define LULLWATCH_ANSWERING_H

#include "Lullwatch.h"

namespace lullwatch {

class AnsweringRadio : public Radio {
   public:
    typedef void (*ReceiveHandler)(const uint8_t *packet, uint8_t length);

    // The handler gets each packet once, even if it was sent again because our answer was lost.
    void onReceive(ReceiveHandler handler) { onReceive_ = handler; }

    bool isClear() override;
    void check(Link &link) override;
    void send(Link &link, const uint8_t *packet, uint8_t length, uint16_t number) override;
    bool tune(uint16_t channel) override;
    void announce(Link &link, uint16_t channel) override;
    bool poll(Link &link) override;
    uint16_t exchangeMs(const plw_config &config, uint8_t length) override;

   protected:
    AnsweringRadio(uint8_t linkId, size_t channels) : linkId_(linkId), channels_(channels) {}
    ~AnsweringRadio() = default;

    // What the chip's driver supplies. Those that return bool say whether the chip obeyed.
    virtual bool setChannel(uint16_t channel) = 0;
    virtual bool startSending(uint8_t *bytes, uint8_t length) = 0;
    virtual void stopSending() = 0;
    virtual bool startListening() = 0;
    virtual uint8_t read(uint8_t *bytes) = 0; // Up to 255. Returns 0 for a damaged packet.
    virtual bool isQuiet() = 0;
    virtual uint32_t airUs(uint8_t length) = 0; // 0 if the chip can't carry so many bytes.
    virtual uint8_t randomByte() = 0;

    // For a chip whose interrupt may not say that a packet has gone.
    virtual bool hasSent() { return false; }

    // For a chip that can look for a signal under the noise, and interrupts when it has done so.
    virtual bool canScan() { return false; }
    virtual bool startScan() { return false; }
    virtual bool foundNothing() { return false; }

    // For the chip's interrupt: a packet has gone or has come. A board has one such radio.
    static void interrupt();
    static volatile bool interrupted_;

   private:
    enum State : uint8_t { OFF, LISTENING, SCANNING, ASKING, AWAITING, TURNING, ANSWERING };

    void enter(State state, uint32_t limitMs);
    bool listen(State state, uint32_t limitMs);
    bool rest() { return listen(LISTENING, restartMs_); }
    bool transmit(State state, uint8_t *bytes, uint8_t length);
    void ask(Link &link, uint8_t kind, uint16_t number, const uint8_t *body, uint8_t length);
    void endScan(Link &link, bool clear);
    void conclude(Link &link, plw_result result);
    uint8_t readOurs();
    void takeAnswer(Link &link);
    void takeQuestion(Link &link);
    void deliver();

    const uint8_t linkId_;
    const size_t channels_;
    ReceiveHandler onReceive_ = nullptr;
    State state_ = OFF;
    bool tuned_ = false, numbered_ = false, hasReceived_ = false;
    uint8_t undelivered_ = 0; // The length of the packet in `buffer_`, header included.
    uint16_t firstNumber_ = 0, announcements_ = 0, asked_ = 0, received_ = 0;
    uint32_t enteredMs_ = 0, limitMs_ = 0, restartMs_ = 0, listenedUs_ = 0;
    uint8_t answer_[4] = {};
    uint8_t buffer_[UINT8_MAX] = {};
};

} // namespace lullwatch

#endif
