// Plays both ends of a link on mock chips, by a script, and prints what happens.
//
//     two_boards CHIP ROLE < script
//
// CHIP may be "examples", which runs the two sketches. A script's lines are "MS ORDER ARGUMENTS",
// and those printed are "MS WHO TEXT". Both clocks wrap after 2 s.
#include <Arduino.h>
#include <RadioLib.h>

#include <cstdio>
#include <deque>
#include <functional>

#include "plw_follower.h"

static const uint64_t BOOT_US = (uint64_t{1000} << 32) - 2000000, BYTE_US = 87, STEP_US = 50;
static uint64_t nowUs = 0, sleptUs = 0; // Nothing is polled in a sleep, nor counted by the script.

uint32_t micros() { return static_cast<uint32_t>(BOOT_US + sleptUs + nowUs); }
uint32_t millis() { return static_cast<uint32_t>((BOOT_US + sleptUs + nowUs) / 1000); }
void delayMicroseconds(unsigned us) { nowUs += us; }

static void stamp(const char *who) { printf("%.2f %s ", static_cast<double>(nowUs) / 1000, who); }

static void show(const char *who, const uint8_t *bytes, size_t length, int number) {
    stamp(who);
    for (size_t i = 0; i < length; i++) printf("%02x", bytes[i]);
    printf(" %d\n", number);
}

// Like an AVR's, it holds 63 bytes and loses any more.
static struct : Stream {
    std::deque<uint8_t> waiting;
    std::deque<std::pair<uint64_t, uint8_t>> coming;

    void begin(long) {}
    int available() override {
        for (; !coming.empty() && coming[0].first <= nowUs; coming.pop_front())
            if (waiting.size() < 63) waiting.push_back(coming[0].second);
        return static_cast<int>(waiting.size());
    }
    int read() override {
        int byte = waiting.at(0);
        waiting.pop_front();
        return byte;
    }
    size_t write(const uint8_t *bytes, size_t length) override {
        stamp("told");
        printf("%.*s\n", static_cast<int>(length - 6), bytes + 1);
        return length;
    }
} Serial1;

static struct {
    bool begun = false;

    void begin(long) {}
    void print(const char *text) { start(), printf("%s", text); }
    void print(int number) { start(), printf("%d", number); }
    template <class T>
    void println(T value) {
        print(value), puts(""), begun = false;
    }
    void start() {
        if (!begun) stamp("printed");
        begun = true;
    }
} Serial;

// Each board has its own copy of the library.
namespace near {
#include "Lullwatch.cpp"
#include "LullwatchAnswering.cpp"
#include "Sender/Sender.ino"
} // namespace near
#undef LULLWATCH_H
#undef LULLWATCH_ANSWERING_H
#undef LULLWATCH_RADIOLIB_H
namespace far {
#include "Lullwatch.cpp"
#include "LullwatchAnswering.cpp"
#include "Receiver/Receiver.ino"
} // namespace far

struct Order {
    uint64_t us;
    char name[16];
    int a, b;
};

// An agent's bytes are in hex, and their time is that of the last.
static std::deque<Order> readScript() {
    std::deque<Order> script;
    double ms;
    for (Order order; scanf("%lf %15s", &ms, order.name) == 2;) {
        order.us = static_cast<uint64_t>(ms * 1000);
        if (scanf("%d", &order.a) != 1) abort();
        if (strcmp(order.name, "agent")) {
            if (scanf("%d", &order.b) != 1) abort();
            script.push_back(order);
            continue;
        }
        for (uint8_t byte; order.a-- && scanf("%2hhx", &byte) == 1;)
            Serial1.coming.emplace_back(order.us - static_cast<uint64_t>(order.a) * BYTE_US, byte);
    }
    return script;
}

struct End {
    const char *name;
    MockChip &chip;
    std::function<void()> loop;
    int toDamage = 0;
    uint64_t stalledUntilUs = 0;
};

// A packet is heard by a chip that listened on its channel from its start.
static void carry(End &from, End &to) {
    MockChip &sender = from.chip, &receiver = to.chip;
    if (sender.mode == MockChip::SCANNING && sender.hasRunFor(MockChip::SCAN_US)) {
        bool isSending = receiver.mode == MockChip::SENDING && receiver.mhz == sender.mhz;
        sender.detected = isSending || (sender.busyIsLoRa && sender.busyMhz == sender.mhz);
        sender.mode = MockChip::STANDBY;
        if (sender.pins[0]) sender.pins[0]();
    }
    if (sender.mode != MockChip::SENDING || !sender.hasRunFor(0)) return;
    uint32_t onAirUs = micros() - sender.sinceUs;
    bool isHeard = receiver.mode == MockChip::LISTENING && receiver.mhz == sender.mhz &&
                   receiver.hasRunFor(onAirUs);
    receiver.hasHeader |= isHeard && receiver.lora && onAirUs > sender.airUs(0) - 5120;
    if (onAirUs < sender.airUs(sender.length)) return;
    nowUs -= onAirUs;
    show(from.name, sender.bytes, sender.length, static_cast<int>(sender.mhz * 10 + 0.5f));
    nowUs += onAirUs;
    sender.mode = MockChip::STANDBY;
    if (sender.pins[sender.sentPin]) sender.pins[sender.sentPin]();
    if (!isHeard) return;
    memcpy(receiver.bytes, sender.bytes, receiver.length = sender.length);
    receiver.damaged = from.toDamage && from.toDamage--;
    receiver.mode = MockChip::STANDBY;
    if (receiver.pins[0]) receiver.pins[0]();
}

static void play(near::lullwatch::Link &nearLink, far::lullwatch::Link &farLink, End nearEnd,
                 End farEnd) {
    uint8_t packet[256], count = 0;
    for (std::deque<Order> script = readScript(); !script.empty(); nowUs += STEP_US) {
        for (; !script.empty() && script[0].us <= nowUs; script.pop_front()) {
            const Order &order = script[0];
            auto is = [&](const char *name) { return !strcmp(order.name, name); };
            End &end = order.a ? farEnd : nearEnd;
            size_t length = static_cast<size_t>(order.a);
            uint16_t a = static_cast<uint16_t>(order.a), b = static_cast<uint16_t>(order.b);
            if (is("send") || is("far_send")) memset(packet, ++count, length);
            if (is("send") && !nearLink.send(packet, length, b)) show("refused", &count, 1, 0);
            if (is("far_send")) farLink.send(packet, length, b);
            if (is("drop")) nearLink.drop();
            if (is("far_keep_off")) farLink.keepOff(a, b);
            if (is("busy")) end.chip.busyMhz = order.b < 0 ? 0 : near::CHANNELS_MHZ[order.b];
            if (is("level")) end.chip.busyDbm = static_cast<float>(order.b);
            if (is("lora")) end.chip.busyIsLoRa = order.b;
            if (is("tcxo")) end.chip.warmUpUs = 1000u * b;
            if (is("resume")) nearLink.resume(a, b);
            if (is("duty")) {
                plw_config config = nearLink.config();
                config.duty_permille = a;
                nearLink.begin(config, Serial1);
            }
            if (is("keep_off")) nearLink.keepOff(a, b);
            if (is("sleep")) sleptUs += uint64_t{1000000} * length + static_cast<uint64_t>(order.b);
            if (is("damage")) end.toDamage = order.b;
            if (is("dead")) end.chip.dead = order.b, end.chip.mode = MockChip::STANDBY;
            if (is("stall")) end.stalledUntilUs = nowUs + 1000u * b;
        }
        carry(nearEnd, farEnd);
        carry(farEnd, nearEnd);
        for (End *end : {&nearEnd, &farEnd})
            if (nowUs >= end->stalledUntilUs) end->loop();
    }
    show("untimed", nullptr, 0, static_cast<int>(nearLink.untimedLines()));
}

template <class Chip>
static void playOn(bool lora, plw_role role, uint32_t gpio = 9) {
    Module module(10, 2, 3, gpio);
    Chip nearChip(&module), farChip(&module);
    nearChip.mock.lora = farChip.mock.lora = lora;
    near::lullwatch::RadioLibRadio<Chip> nearRadio(nearChip, near::CHANNELS_MHZ, 7);
    far::lullwatch::RadioLibRadio<Chip> farRadio(farChip, far::CHANNELS_MHZ, 7);
    near::lullwatch::Link nearLink(nearRadio);
    far::lullwatch::Link farLink(farRadio);
    nearLink.onDone([](const uint8_t *p, uint8_t n, plw_result r) { show("done", p, n, r); });
    nearRadio.onReceive([](const uint8_t *p, uint8_t n) { show("near_got", p, n, n); });
    farRadio.onReceive([](const uint8_t *p, uint8_t n) { show("far_got", p, n, n); });

    plw_config config = {role, 0, 5, 0, 0, 2, false, 2, 1, 0};
    if (nearLink.begin(config, Serial1)) abort(); // No exchange fits in 5 ms.
    config.packet_ms = lora ? 80 : 12;
    if (!nearLink.begin(config, Serial1)) abort();
    config.role = PLW_PEER;
    if (!farLink.begin(config)) abort();
    play(nearLink, farLink, {"near", nearChip.mock, [&] { nearLink.poll(); }},
         {"far", farChip.mock, [&] { farLink.poll(); }});
}

int main(int, char **arguments) {
    auto is = [&](const char *name) { return !strcmp(arguments[1], name); };
    plw_role role = static_cast<plw_role>(atoi(arguments[2]));
    if (is("SX1262")) playOn<SX1262>(true, role);
    if (is("SX1262-FSK")) playOn<SX1262>(false, role);
    if (is("SX1276")) playOn<SX1276>(true, role);
    if (is("SX1272-FSK")) playOn<SX1272>(false, role);
    if (is("CC1101")) playOn<CC1101>(false, role);
    if (is("CC1101-GDO0")) playOn<CC1101>(false, role, RADIOLIB_NC);
    if (!is("examples")) return 0;
    near::lastMs = millis();
    near::setup();
    far::setup();
    play(near::ourLink, far::ourLink, {"near", near::chip.mock, near::loop},
         {"far", far::chip.mock, far::loop});
}
