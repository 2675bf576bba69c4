// The other end of the Sender example's link. It has no agent. It answers each packet, prints its
// reading, and follows the sender from channel to channel. It needs RadioLib 7.1.1 or later.
#include <LullwatchRadioLib.h>

// These are the same at both ends. The channels are those of the plan eu868, in its order.
const float CHANNELS_MHZ[] = {867.1f, 867.3f, 867.5f, 867.7f, 867.9f, 868.1f, 868.3f, 868.5f};
const uint8_t LINK_ID = 0x4C;
const uint16_t PACKET_MS = 80;      // A short packet and its answer, at SF7.
const uint16_t TURNAROUND_MS = 5;   // For a module with a TCXO. Without one, 0.
const uint16_t DUTY_PERMILLE = 10;  // 1%. Check the rules where you are.

// Your board's NSS, DIO1, reset and BUSY pins. For an SX1276 or a CC1101, change the type on both
// lines, and the pins and chip.begin as in RadioLib's examples.
SX1262 chip = new Module(10, 2, 3, 9);
lullwatch::RadioLibRadio<SX1262> radio(chip, CHANNELS_MHZ, LINK_ID);
lullwatch::Link ourLink(radio);

void halt(const char *why) {
  for (;; delay(1000)) Serial.println(why);
}

void received(const uint8_t *packet, uint8_t length) {
  uint16_t reading;
  if (length != sizeof reading) return;
  memcpy(&reading, packet, sizeof reading);
  Serial.print("Reading ");
  Serial.print(reading);
  Serial.print(" on channel ");
  Serial.println(ourLink.channel());
}

void setup() {
  Serial.begin(115200);
  if (chip.begin(CHANNELS_MHZ[0], 125, 7, 5) != RADIOLIB_ERR_NONE) halt("Check the radio's pins.");

  plw_config config = {};
  config.role = PLW_PEER;
  config.packet_ms = PACKET_MS;
  config.turnaround_ms = TURNAROUND_MS;
  config.duty_permille = DUTY_PERMILLE;
  config.seed = static_cast<uint16_t>(chip.random(65536));
  radio.onReceive(received);
  if (!ourLink.begin(config)) halt("PACKET_MS doesn't suit these radio settings.");
}

void loop() { ourLink.poll(); }
