// The moment that the waterfall shows as now. Columns come in batches, and it moves evenly.

const BEHIND_MS = 350; // A little over the time between two batches.
const SETTLE_MS = 2000; // How quickly it gets back to that distance.
const JUMP_MS = 1500; // From further off, it jumps.
const SLOW = 0.1;

export class Playhead {
  /** In columns, with a fraction. Null until something has been heard. */
  at = null;
  /** "live", "slow" or "paused". */
  pace = "live";

  constructor(recording) {
    this.recording = recording;
  }

  advance(elapsedMs) {
    const { recording, pace } = this;
    const { end, columnMs } = recording;
    if (end === null) return;
    const behind = BEHIND_MS / columnMs + 1;
    const lagMs = (end - behind - this.at) * columnMs;
    const isLost = lagMs > JUMP_MS + columnMs && (pace === "live" || !this.#isKept(this.at));
    if (this.at === null || (isLost && pace !== "paused")) {
      this.at = end - behind;
    } else if (pace !== "paused") {
      const speed = pace === "slow" ? SLOW : Math.max(1 + lagMs / (SETTLE_MS + columnMs), 0);
      this.at = Math.min(this.at + (speed * elapsedMs) / columnMs, end);
    }
    recording.held = pace === "live" ? null : this.at;
  }

  step(columns) {
    const to = Math.round(this.at) + columns;
    if (this.#isKept(to)) this.at = to;
  }

  #isKept(at) {
    return this.recording.heard.has(Math.ceil(at) - 1);
  }
}
