// The channel that the charts show closely: the viewer's choice, or else the advised one.

export class Focus extends EventTarget {
  chosen = null;
  #advised = 0;
  #count = 1;

  get channel() {
    return this.chosen ?? this.#advised;
  }

  reset(count) {
    [this.#count, this.#advised, this.chosen] = [count, 0, null];
  }

  advise(channel) {
    if (channel === null || channel === this.#advised) return;
    this.#advised = channel;
    this.dispatchEvent(new Event("change"));
  }

  /** Null goes back to following the advice. */
  choose(channel) {
    this.chosen = channel === null ? null : Math.min(Math.max(channel, 0), this.#count - 1);
    this.dispatchEvent(new Event("change"));
    this.dispatchEvent(new Event("choice"));
  }

  toggle(channel) {
    this.choose(channel === this.chosen ? null : channel);
  }
}
