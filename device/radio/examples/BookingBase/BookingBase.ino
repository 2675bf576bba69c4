// The base of a star of SleepingNode examples. For each report it asks the agent when that node
// should send next, and puts the answer in its reply. It needs RadioLib 7.1.1 or later, and a board
// with a second serial port. Wire Serial1 to the Pi, at 3.3 V, and run
//
//     lullwatch agent rtlsdr: --plan eu868 --radio /dev/serial0
#include <RadioLib.h>
#include <plw_node.h>

// These are the same at the nodes. The channel is the first of the plan eu868.
const float CHANNEL_MHZ = 867.1f;
const uint8_t CHANNEL = 0;
const uint8_t NETWORK_ID = 0x53;
const uint16_t EXCHANGE_MS = 140;

const uint8_t LINE_MS = 4;     // What a request takes on the wire, at 115200 baud.
const uint8_t ANSWER_MS = 30;  // The longest wait for the agent, which may be sending advice.

SX1262 chip = new Module(10, 2, 3, 9);  // Your board's NSS, DIO1, reset and BUSY pins.
plw_parser parser;
volatile bool interrupted = false;
volatile uint32_t interruptedMs = 0;

void interrupt() {
  interruptedMs = millis();
  interrupted = true;
}

void halt(const char *why) {
  for (;; delay(1000)) Serial.println(why);
}

bool ask(const plw_request &request, plw_booking &answer) {
  char line[PLW_MAX_LINE + 1];
  Serial1.write(line, plw_book(line, &request));
  for (uint32_t askedMs = millis(); millis() - askedMs < ANSWER_MS;) {
    int byte = Serial1.read();
    if (byte >= 0 && plw_feed_booking(&parser, static_cast<uint8_t>(byte), &answer) &&
        answer.id == request.id)
      return true;
  }
  return false;
}

void answerReport(const uint8_t *report, size_t length, uint32_t beganMs) {
  plw_request request = {};
  if (!plw_base_read(&request, report, length)) return;
  request.length_ms = EXCHANGE_MS;
  request.first_channel = CHANNEL;  // A gateway that hears several may allow more.
  request.heard_ms = static_cast<int16_t>(millis() - beganMs + LINE_MS);
  plw_booking answer;
  bool isAnswered = ask(request, answer);

  uint8_t reply[1 + PLW_REPLY_SIZE] = {NETWORK_ID + 1};
  uint16_t id = static_cast<uint16_t>(request.id);
  chip.standby();
  chip.startTransmit(reply, 1 + plw_base_reply(reply + 1, id, isAnswered ? &answer : nullptr));
  while (!interrupted && millis() - beganMs < 2u * EXCHANGE_MS) continue;
  chip.finishTransmit();
  // The reading is at report + PLW_HEADER_SIZE. It comes twice if our reply was lost.
  Serial.print("Node ");
  Serial.print(id);
  Serial.println(isAnswered && answer.is_booked ? ", booked" : ", not booked");
}

void setup() {
  Serial.begin(115200);
  Serial1.begin(115200);
  if (chip.begin(CHANNEL_MHZ, 125, 7, 5) != RADIOLIB_ERR_NONE) halt("Check the radio's pins.");
  chip.setPacketReceivedAction(interrupt);  // An SX1262 has one pin for sent and received.
  chip.startReceive();
}

void loop() {
  while (Serial1.available()) Serial1.read();  // Advice, for which this base has no use.
  if (!interrupted) return;
  interrupted = false;
  uint8_t packet[64];
  size_t length = chip.getPacketLength();
  uint32_t beganMs = interruptedMs - static_cast<uint32_t>(chip.getTimeOnAir(length) / 1000);
  bool isWhole = chip.readData(packet, sizeof packet) == RADIOLIB_ERR_NONE;
  if (isWhole && length && length <= sizeof packet && packet[0] == NETWORK_ID)
    answerReport(packet + 1, length - 1, beganMs);
  interrupted = false;
  chip.startReceive();
}
