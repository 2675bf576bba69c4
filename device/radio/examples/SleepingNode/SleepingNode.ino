// A battery node with no agent of its own. It reports once a minute, at the time that the
// BookingBase example gave it in its last reply. With no booking, it picks a time of its own.
// It needs RadioLib 7.1.1 or later. docs/booking.md is the guide.
#include <RadioLib.h>
#include <plw_node.h>

const uint16_t NODE_ID = 1;  // Different for each node.

// These are the same at the base. The channels are those of the plan eu868, in its order.
const float CHANNELS_MHZ[] = {867.1f, 867.3f, 867.5f, 867.7f, 867.9f, 868.1f, 868.3f, 868.5f};
const uint8_t CHANNEL = 0;
const uint8_t NETWORK_ID = 0x53;   // Starts each report. A reply starts with the next number.
const uint16_t EXCHANGE_MS = 140;  // The report, the wait for the agent and the reply, at SF7.

const float BUSY_DBM = -90;
const uint8_t CHECK_MS = 8;  // Enough for a TCXO to start, and for the level to settle.

SX1262 chip = new Module(10, 2, 3, 9);  // Your board's NSS, DIO1, reset and BUSY pins.
plw_node node;
volatile bool interrupted = false;

void interrupt() { interrupted = true; }

void halt(const char *why) {
  for (;; delay(1000)) Serial.println(why);
}

// Put your board's deep sleep here. `node` must outlast it, and millis() must count it.
void sleepFor(uint32_t ms) {
  chip.sleep();
  delay(ms);
  chip.standby();
}

bool isClear() {
  chip.setFrequency(CHANNELS_MHZ[node.channel]);
  chip.startReceive();
  delay(CHECK_MS);
  return chip.getRSSI(false) < BUSY_DBM;
}

// Whether the chip interrupts before the exchange's time is up.
bool awaitChip(uint32_t beganMs) {
  while (!interrupted && millis() - beganMs < EXCHANGE_MS) continue;
  bool came = interrupted;
  interrupted = false;
  return came;
}

bool exchange(uint16_t reading) {
  uint8_t report[1 + PLW_HEADER_SIZE + sizeof reading] = {NETWORK_ID};
  uint32_t beganMs = millis();
  plw_node_send(&node, beganMs, report + 1);
  memcpy(report + 1 + PLW_HEADER_SIZE, &reading, sizeof reading);
  chip.standby();
  interrupted = false;
  chip.startTransmit(report, sizeof report);
  awaitChip(beganMs);
  chip.finishTransmit();

  chip.startReceive();
  while (awaitChip(beganMs)) {
    uint8_t reply[1 + PLW_REPLY_SIZE];
    size_t length = chip.getPacketLength();
    bool isWhole = chip.readData(reply, sizeof reply) == RADIOLIB_ERR_NONE;
    if (isWhole && length && length <= sizeof reply && reply[0] == NETWORK_ID + 1 &&
        plw_node_reply(&node, reply + 1, length - 1))
      return true;
  }
  plw_node_no_reply(&node, millis());
  return false;
}

void setup() {
  Serial.begin(115200);
  if (chip.begin(CHANNELS_MHZ[CHANNEL], 125, 7, 5) != RADIOLIB_ERR_NONE) halt("Check the pins.");
  chip.setPacketReceivedAction(interrupt);  // An SX1262 has one pin for sent and received.

  plw_node_config config = {};
  config.id = NODE_ID;
  config.period_ms = 60000;
  config.window_ms = 10000;
  config.exchange_ms = EXCHANGE_MS;
  config.clock_ppm = 20000;  // An RC timer. The node learns its error from the base.
  config.check_ms = CHECK_MS;
  config.channel = CHANNEL;
  config.retries = 3;
  // Nodes that are switched on together must not all fall due together.
  uint32_t firstMs = millis() + static_cast<uint32_t>(chip.random(60000));
  if (!plw_node_init(&node, &config, firstMs)) halt("The window doesn't suit the period.");
}

void loop() {
  uint16_t reading = static_cast<uint16_t>(analogRead(A0));
  sleepFor(plw_node_sleep_ms(&node, millis()));
  if (!isClear()) plw_node_busy(&node, millis());
  else if (exchange(reading)) Serial.println(node.is_booked ? "Delivered, and booked" : "Delivered");
}
