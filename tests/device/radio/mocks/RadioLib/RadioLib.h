// A mock of the part of RadioLib 7.7 that the adapter uses, with the same signatures, access and
// traps. Its chips share one band. It needs no C++ library, so that it builds for an AVR too.
#ifndef MOCK_RADIOLIB_H
#define MOCK_RADIOLIB_H

#include <Arduino.h>

#define RADIOLIB_VERSION_MAJOR 7
#define RADIOLIB_VERSION_MINOR 7
#define RADIOLIB_VERSION_PATCH 1
#define RADIOLIB_NC (0xFFFFFFFF)
#define RADIOLIB_ERR_NONE (0)
#define RADIOLIB_ERR_CHIP_NOT_FOUND (-2)
#define RADIOLIB_ERR_PACKET_TOO_LONG (-4)
#define RADIOLIB_ERR_CRC_MISMATCH (-7)
#define RADIOLIB_PREAMBLE_DETECTED (-14)
#define RADIOLIB_CHANNEL_FREE (-15)
#define RADIOLIB_ERR_WRONG_MODEM (-20)
#define RADIOLIB_CC1101_MARC_STATE_IDLE 0x01
#define RADIOLIB_CC1101_REG_MARCSTATE 0x35
#define RADIOLIB_CC1101_REG_TXBYTES 0x3A
#define RADIOLIB_CC1101_REG_MDMCFG4 0x10
#define RADIOLIB_CC1101_REG_MDMCFG3 0x11
#define RADIOLIB_CC1101_REG_MDMCFG2 0x12
#define RADIOLIB_CC1101_REG_MDMCFG1 0x13
#define RADIOLIB_CC1101_REG_RSSI 0x34

typedef unsigned long RadioLibTime_t;
enum ModemType_t { RADIOLIB_MODEM_FSK = 0, RADIOLIB_MODEM_LORA };
enum RadioLibIrqType_t { RADIOLIB_IRQ_HEADER_VALID = 0x04 };

class Module {
   public:
    Module(uint32_t, uint32_t, uint32_t, uint32_t gpio = RADIOLIB_NC) : gpioPin(gpio) {}
    uint32_t getGpio() const { return gpioPin; }

   private:
    uint32_t gpioPin;
};

// What a test sees and sets.
struct MockChip {
    enum { STANDBY, SENDING, LISTENING, SCANNING } mode = STANDBY;
    float mhz = 0, busyMhz = 0, busyDbm = -70;
    bool lora = false, dead = false, damaged = false;
    bool busyIsLoRa = false, detected = false, hasHeader = false;
    uint32_t warmUpUs = 0; // A TCXO's, whenever the chip leaves standby.
    uint32_t sinceUs = 0;  // When the mode begins, which is after that.
    static const uint32_t SCAN_US = 4608; // Four symbols and a half, at SF7.
    uint8_t bytes[255] = {}, length = 0;
    void (*pins[2])() = {};
    uint8_t sentPin = 0; // The interrupt for a received packet is on pin 0.

    // 125 kHz LoRa at SF7 and 4/5, or 50 kb/s FSK with 12 bytes of overhead.
    uint32_t airUs(size_t size) const {
        uint32_t count = static_cast<uint32_t>(size);
        return lora ? 20736 + (8 * count + 16 + 27) / 28 * 5120 : (count + 12) * 160;
    }

    bool hasRunFor(uint32_t us) const { return micros() + warmUpUs - sinceUs >= warmUpUs + us; }

    // A receiver that is off, or has only just started, hears nothing.
    float levelDbm() const {
        bool hears = mode == LISTENING && hasRunFor(1000);
        return hears && mhz == busyMhz && busyDbm > -110 ? busyDbm : -110;
    }
};

class PhysicalLayer {
   public:
    MockChip mock;

    virtual ~PhysicalLayer() {}
    virtual int16_t standby() { return become(MockChip::STANDBY); }
    virtual int16_t sleep() { return standby(); }
    virtual int16_t finishTransmit() { return standby(); }
    virtual int16_t startReceive() { return become(MockChip::LISTENING); }
    virtual int16_t startTransmit(const uint8_t *data, size_t len, uint8_t = 0) {
        if (len > (mock.lora ? 255u : 63u)) return RADIOLIB_ERR_PACKET_TOO_LONG;
        memcpy(mock.bytes, data, mock.length = static_cast<uint8_t>(len));
        return become(MockChip::SENDING);
    }
    virtual size_t getPacketLength(bool = true) { return mock.length; }
    virtual int16_t readData(uint8_t *data, size_t len) {
        memcpy(data, mock.bytes, len && len < mock.length ? len : mock.length);
        return mock.damaged ? RADIOLIB_ERR_CRC_MISMATCH : RADIOLIB_ERR_NONE;
    }
    virtual int16_t setFrequency(float freq) {
        if (!mock.dead) mock.mhz = freq;
        return standby();
    }
    virtual float getRSSI() { return LAST_PACKET_DBM; }
    virtual RadioLibTime_t getTimeOnAir(size_t) { return 0; }
    virtual int16_t getModem(ModemType_t *modem) {
        *modem = mock.lora ? RADIOLIB_MODEM_LORA : RADIOLIB_MODEM_FSK;
        return RADIOLIB_ERR_NONE;
    }
    virtual int16_t startChannelScan() {
        return mock.lora ? become(MockChip::SCANNING) : RADIOLIB_ERR_WRONG_MODEM;
    }
    virtual int16_t getChannelScanResult() {
        return mock.detected ? RADIOLIB_PREAMBLE_DETECTED : RADIOLIB_CHANNEL_FREE;
    }
    int16_t checkIrq(RadioLibIrqType_t) { return mock.hasHeader; }
    virtual void setPacketReceivedAction(void (*func)(void)) { mock.pins[0] = func; }
    virtual void clearPacketReceivedAction() { mock.pins[0] = nullptr; }
    virtual void setPacketSentAction(void (*func)(void)) { mock.pins[mock.sentPin] = func; }
    virtual void clearPacketSentAction() { mock.pins[mock.sentPin] = nullptr; }
    virtual uint8_t randomByte() {
        standby();
        return static_cast<uint8_t>(rand());
    }
    int32_t random(int32_t max) { return rand() % max; }

   protected:
    static constexpr float LAST_PACKET_DBM = -105;

    int16_t become(decltype(MockChip::mode) mode) {
        if (mock.dead) return RADIOLIB_ERR_CHIP_NOT_FOUND;
        mock.mode = mode;
        mock.hasHeader = false;
        mock.sinceUs = static_cast<uint32_t>(micros()) + mock.warmUpUs;
        return RADIOLIB_ERR_NONE;
    }
};

class SX126x : public PhysicalLayer {
   public:
    using PhysicalLayer::getRSSI;
    float getRSSI(bool packet) { return packet ? getRSSI() : mock.levelDbm(); }
    RadioLibTime_t getTimeOnAir(size_t len) override { return mock.airUs(len); }
};

class SX1262 : public SX126x {
   public:
    SX1262(Module *) {}
    int16_t begin(float freq = 434, float = 125, uint8_t = 9, uint8_t = 7) {
        mock.lora = true;
        return setFrequency(freq);
    }
};

class SX127x : public PhysicalLayer {
   public:
    RadioLibTime_t getTimeOnAir(size_t len) override { return mock.airUs(len); }

   protected:
    float level(bool packet, bool skipReceive) {
        if (mock.lora && packet) return LAST_PACKET_DBM;
        if (!mock.lora && !skipReceive) standby();
        return mock.levelDbm();
    }
};

class SX1272 : public SX127x {
   public:
    SX1272(Module *) {}
    float getRSSI() override { return level(true, false); }
    float getRSSI(bool packet, bool skipReceive = false) { return level(packet, skipReceive); }
};

class SX1278 : public SX127x {
   public:
    SX1278(Module *) {}
    float getRSSI() override { return getRSSI(true); }
    float getRSSI(bool packet, bool skipReceive = false) {
        bool wrongPort = mock.lora && mock.mhz > 525 && mock.mhz < 868;
        return level(packet, skipReceive) - (wrongPort ? 7.0f : 0.0f);
    }
};

class SX1276 : public SX1278 {
   public:
    SX1276(Module *module) : SX1278(module) {}
};

class CC1101 : public PhysicalLayer {
   public:
    CC1101(Module *module) : hasGdo2(module->getGpio() != RADIOLIB_NC) { mock.sentPin = 1; }
    void setPacketSentAction(void (*func)(void)) override {
        if (hasGdo2) PhysicalLayer::setPacketSentAction(func);
    }

   protected:
    const bool hasGdo2;

    uint8_t SPIreadRegister(uint8_t reg) {
        switch (reg) {
            case RADIOLIB_CC1101_REG_MDMCFG4:
                return 0xCA; // With the next, 49.99 kb/s.
            case RADIOLIB_CC1101_REG_MDMCFG3:
                return 0xF8;
            case RADIOLIB_CC1101_REG_MDMCFG1:
                return 0x32; // A preamble of 6 bytes.
            case RADIOLIB_CC1101_REG_RSSI:
                return static_cast<uint8_t>(static_cast<int>(2 * (mock.levelDbm() + 74)));
            case RADIOLIB_CC1101_REG_MARCSTATE:
                return mock.dead ? 0 : mock.mode == MockChip::STANDBY ? 0x01 : 0x13;
            default:
                return 0;
        }
    }
};

#endif
