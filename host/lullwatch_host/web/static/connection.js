// Keeps the stream of the agent's messages open, and says when it is not.

const RETRY_MS = 1500;
const SILENCE_MS = 6000; // The server speaks every 2 s, even if the agent doesn't.

/** `onAbsence` takes "gone", "stalled" or "full", and the time of the agent's last message. */
export function connect(onMessage, onAbsence) {
  let events, timer, heardAt, expectedSince;
  let slotMs = 0; // An agent speaks only between slots, and a sweep log's can last minutes.

  function close() {
    clearTimeout(timer);
    events?.close();
  }

  function open() {
    close();
    if (document.hidden) return; // A tab that nobody sees costs the agent nothing.
    events = new EventSource("events");
    events.onmessage = receive;
    events.onerror = fail;
    expectedSince = performance.now();
    timer = setTimeout(fail, SILENCE_MS);
  }

  function receive(event) {
    clearTimeout(timer);
    timer = setTimeout(fail, SILENCE_MS);
    const message = JSON.parse(event.data);
    if (message.type !== "alive") {
      [heardAt, expectedSince] = [Date.now() / 1000, performance.now()];
      slotMs = message.type === "unopened" ? Infinity : message.slot_ms ?? slotMs;
      onMessage(message);
    } else if (performance.now() - expectedSince > SILENCE_MS + slotMs) {
      onAbsence("stalled", heardAt);
    }
  }

  async function fail() {
    // A stream that the browser has closed by itself was refused, and not just cut off.
    const wasRefused = events.readyState === EventSource.CLOSED;
    close();
    timer = setTimeout(open, RETRY_MS);
    onAbsence(wasRefused && (await serverAnswers()) ? "full" : "gone", heardAt);
  }

  document.addEventListener("visibilitychange", open);
  open();
}

const serverAnswers = () =>
  fetch("icon.svg", { signal: AbortSignal.timeout(RETRY_MS) }).then((r) => r.ok, () => false);
