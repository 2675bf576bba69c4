// A lullwatch radio from one of RadioLib's SX126x, SX127x or CC1101 drivers, in LoRa or FSK.
#ifndef LULLWATCH_RADIOLIB_H
#define LULLWATCH_RADIOLIB_H

#include <RadioLib.h>

#include "LullwatchAnswering.h"

#if RADIOLIB_VERSION_MAJOR * 10000 + RADIOLIB_VERSION_MINOR * 100 + RADIOLIB_VERSION_PATCH < 70101
#error "Lullwatch needs RadioLib 7.1.1 or later. Update it in the Library Manager."
#endif

namespace lullwatch {

// What differs among the chips. Plain getRSSI() is no channel check on any of them: it gives the
// last packet's level, or on an SX127x in FSK it stops the receiver.
namespace chips {

const uint8_t FIFO_PACKET_BYTES = 61; // 64, less the length and the status that share the FIFO.

inline bool isLoRa(PhysicalLayer &chip) {
    ModemType_t modem;
    return chip.getModem(&modem) == RADIOLIB_ERR_NONE && modem == RADIOLIB_MODEM_LORA;
}

inline bool hasSent(PhysicalLayer &) { return false; }

#if !RADIOLIB_EXCLUDE_SX126X
inline float levelDbm(SX126x &chip, float) { return chip.getRSSI(false); }

inline uint32_t airUs(SX126x &chip, uint8_t length) {
    return static_cast<uint32_t>(chip.getTimeOnAir(length));
}
#endif

#if !RADIOLIB_EXCLUDE_SX127X
inline float levelDbm(SX1272 &chip, float) { return chip.getRSSI(false, true); }

// In LoRa, RadioLib takes the low port's offset up to 868 MHz, but the high port begins at 779.
inline float levelDbm(SX1278 &chip, float mhz) {
    bool readsLow = mhz >= 779 && mhz < 868 && isLoRa(chip);
    return chip.getRSSI(false, true) + (readsLow ? 7.0f : 0.0f);
}

inline uint32_t airUs(SX127x &chip, uint8_t length) {
    bool fits = length <= FIFO_PACKET_BYTES || isLoRa(chip);
    return fits ? static_cast<uint32_t>(chip.getTimeOnAir(length)) : 0;
}
#endif

#if !RADIOLIB_EXCLUDE_CC1101
// In packet mode, RadioLib offers neither a CC1101's present level nor its time on air. Both are in
// registers, whose reader is protected.
inline uint8_t readRegister(CC1101 &chip, uint8_t address) {
    struct Opened : CC1101 {
        using CC1101::SPIreadRegister;
    };
    return (chip.*&Opened::SPIreadRegister)(address);
}

inline float levelDbm(CC1101 &chip, float) {
    return static_cast<int8_t>(readRegister(chip, RADIOLIB_CC1101_REG_RSSI)) / 2.0f - 74;
}

// RadioLib hears of this only on GDO2, which many boards leave unwired.
inline bool hasSent(CC1101 &chip) {
    uint8_t state = readRegister(chip, RADIOLIB_CC1101_REG_MARCSTATE) & 0x1F;
    return state == RADIOLIB_CC1101_MARC_STATE_IDLE &&
           readRegister(chip, RADIOLIB_CC1101_REG_TXBYTES) == 0;
}

inline uint32_t airUs(CC1101 &chip, uint8_t length) {
    if (length > FIFO_PACKET_BYTES) return 0;
    const uint8_t PREAMBLE_BYTES[] = {2, 3, 4, 6, 8, 12, 16, 24};
    const uint8_t FRAMING_BYTES = 7; // At most 4 of sync word, the length and the CRC.
    uint8_t preamble = PREAMBLE_BYTES[readRegister(chip, RADIOLIB_CC1101_REG_MDMCFG1) >> 4 & 7];
    bool manchester = readRegister(chip, RADIOLIB_CC1101_REG_MDMCFG2) & 8;
    uint32_t mantissa = 256u + readRegister(chip, RADIOLIB_CC1101_REG_MDMCFG3);
    uint32_t rate = mantissa << (readRegister(chip, RADIOLIB_CC1101_REG_MDMCFG4) & 15);
    float bitUs = 268435456.0f / 26 / static_cast<float>(rate); // It counts in 26 MHz / 2^28.
    int bits = (preamble + FRAMING_BYTES + length) * (manchester ? 16 : 8);
    return static_cast<uint32_t>(bitUs * static_cast<float>(bits));
}
#endif

} // namespace chips

template <class Chip>
class RadioLibRadio final : public AnsweringRadio {
   public:
    // `channelsMhz` are the channels of the agent's plan, in its order. Both ends need the same
    // `linkId`. From `busyDbm` up, the channel is busy, and so it is while a LoRa chip detects
    // LoRa. Begin the chip before the link, and then leave it to us.
    template <size_t CHANNELS>
    RadioLibRadio(Chip &chip, const float (&channelsMhz)[CHANNELS], uint8_t linkId,
                  float busyDbm = -90)
        : AnsweringRadio(linkId, CHANNELS),
          chip_(chip),
          channelsMhz_(channelsMhz),
          busyDbm_(busyDbm) {}

    // RadioLib's code for the last order that the chip did not obey, or RADIOLIB_ERR_NONE.
    int16_t lastError() const { return lastError_; }

   private:
    bool obeyed(int16_t status) {
        if (status != RADIOLIB_ERR_NONE) lastError_ = status;
        return status == RADIOLIB_ERR_NONE;
    }

    bool setChannel(uint16_t channel) override {
        mhz_ = channelsMhz_[channel];
        return obeyed(chip_.standby()) && obeyed(chip_.setFrequency(mhz_));
    }

    // A CC1101 has a pin for each interrupt, and the one that is not in use floats.
    bool startSending(uint8_t *bytes, uint8_t length) override {
        if (!obeyed(chip_.standby())) return false;
        chip_.clearPacketReceivedAction();
        chip_.setPacketSentAction(interrupt);
        interrupted_ = false;
        return obeyed(chip_.startTransmit(bytes, length));
    }

    bool startListening() override {
        if (!obeyed(chip_.standby())) return false;
        chip_.clearPacketSentAction();
        chip_.setPacketReceivedAction(interrupt);
        interrupted_ = false;
        return obeyed(chip_.startReceive());
    }

    void stopSending() override { obeyed(chip_.finishTransmit()); }

    uint8_t read(uint8_t *bytes) override {
        uint8_t length = static_cast<uint8_t>(chip_.getPacketLength());
        return chip_.readData(bytes, length) == RADIOLIB_ERR_NONE ? length : 0;
    }

    // A scan would cut off a packet that is coming in, and may miss it once its preamble is over.
    bool isQuiet() override {
        bool receiving = canScan() && chip_.checkIrq(RADIOLIB_IRQ_HEADER_VALID) > 0;
        return !receiving && chips::levelDbm(chip_, mhz_) < busyDbm_;
    }

    // Its end comes on a received packet's pin. scanChannel() would wait for that without limit.
    bool startScan() override {
        interrupted_ = false;
        return obeyed(chip_.startChannelScan());
    }

    bool canScan() override { return chips::isLoRa(chip_); }
    bool foundNothing() override { return chip_.getChannelScanResult() == RADIOLIB_CHANNEL_FREE; }
    bool hasSent() override { return chips::hasSent(chip_); }
    uint32_t airUs(uint8_t length) override { return chips::airUs(chip_, length); }
    uint8_t randomByte() override { return chip_.randomByte(); }

    Chip &chip_;
    const float *const channelsMhz_;
    const float busyDbm_;
    float mhz_ = 0;
    int16_t lastError_ = RADIOLIB_ERR_NONE;
};

} // namespace lullwatch

#endif
