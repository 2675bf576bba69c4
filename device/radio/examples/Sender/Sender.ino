// The end of a LoRa link that has the agent. It sends a reading every 15 s at a quiet moment, and
// takes the Receiver example along to better channels. It needs RadioLib 7.1.1 or later, and a
// board with a second serial port. Wire Serial1 to the Pi, at 3.3 V, and run
//
//     lullwatch agent rtlsdr: --plan eu868 --packet-ms 80 --radio /dev/serial0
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

const uint32_t PERIOD_MS = 15000;
const uint16_t DEADLINE_MS = 3000;
uint32_t lastMs = 0;

void done(const uint8_t *, uint8_t, plw_result result) {
  Serial.print(result == PLW_DELIVERED ? "Delivered on channel " : "Lost on channel ");
  Serial.print(ourLink.channel());
  Serial.println(ourLink.hasAdvice() ? "" : ", with no advice");
}

void setup() {
  Serial.begin(115200);
  Serial1.begin(115200);
  if (chip.begin(CHANNELS_MHZ[0], 125, 7, 5) != RADIOLIB_ERR_NONE) halt("Check the radio's pins.");

  plw_config config = {};
  config.role = PLW_MOVE;
  config.packet_ms = PACKET_MS;
  config.turnaround_ms = TURNAROUND_MS;
  config.duty_permille = DUTY_PERMILLE;
  config.retries = 3;
  config.seed = static_cast<uint16_t>(chip.random(65536));
  ourLink.onDone(done);
  if (!ourLink.begin(config, Serial1)) halt("PACKET_MS doesn't suit these radio settings.");
}

void loop() {
  if (millis() - lastMs >= PERIOD_MS) {
    lastMs += PERIOD_MS;
    uint16_t reading = static_cast<uint16_t>(analogRead(A0));
    if (!ourLink.send(&reading, sizeof reading, DEADLINE_MS)) Serial.println("The queue is full.");
  }
  ourLink.poll();
}
