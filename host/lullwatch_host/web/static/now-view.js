// The "Now" card: the waterfall, its controls, and the advice in words.

import { Playhead } from "./playhead.js";
import { MODES, decibels, duration, fullName, isKnown, percent, setText } from "./text.js";
import { Waterfall } from "./waterfall.js";

const UNDER_FLOOR_DB = 2;
const RANGES_DB = [20, 30, 45, 60]; // The first that holds the strongest recent signal.
const SUMMED_COLUMNS = 500;
const REDRAW_MS = matchMedia("(prefers-reduced-motion: reduce)").matches ? 1000 : 25;

const card = document.querySelector("#now");
const find = (selector) => card.querySelector(selector);
const setting = (name) => find(`[name=${name}]:checked`).value;

export class NowView {
  #waterfall = new Waterfall(find("canvas"));
  #floorDbfs = null;
  #rangeDb = RANGES_DB[0];
  #drawn = { atMs: 0, state: "" };
  /** What the picture is of. While it is paused, only the viewer changes this. */
  #shown = null;

  constructor(focus) {
    this.focus = focus;
    this.#waterfall.canvas.onclick = (event) => focus.toggle(this.#waterfall.channelAt(event));
    focus.addEventListener("choice", () => this.#shown && (this.#shown.channel = focus.channel));
    focus.addEventListener("change", () => (find("[data-key=Escape]").ariaPressed = focus.chosen === null));
    requestAnimationFrame(this.#animate);
  }

  reset(about, recording) {
    Object.assign(this, { about, recording, playhead: new Playhead(recording) });
    this.#floorDbfs = null;
    for (const input of card.querySelectorAll("[name=span]")) {
      input.nextSibling.textContent = duration(input.value * recording.columnMs);
    }
  }

  update({ status, noise_dbfs }) {
    const lowest = Math.min(...noise_dbfs.filter(isKnown));
    // The colours keep their meaning while the floor wanders, or a jammer lifts it.
    if (isKnown(lowest) && !(lowest > (this.#floorDbfs ?? Infinity) - UNDER_FLOOR_DB)) {
      this.#floorDbfs = Math.round(lowest);
    }
    const peakDb = this.recording.peakDbfs() - this.#floorDbfs + UNDER_FLOOR_DB;
    this.#rangeDb = RANGES_DB.find((db) => !(peakDb > db)) ?? RANGES_DB.at(-1);
    setText(find("#advice"), status.channel === null
      ? "No advice is being given."
      : `${fullName(this.about, status.channel)}${this.#modeShares()}`);
    find("#key-ours").hidden = !this.recording.transmissions.size;
  }

  togglePause() {
    this.#setPace(setting("pace") === "paused" ? "live" : "paused");
  }

  step(columns) {
    this.#setPace("paused");
    this.#shown?.playhead.step(columns);
  }

  stepChannel(channels) {
    this.focus.choose(this.focus.channel + channels);
  }

  #modeShares() {
    const { foreseen, end } = this.recording;
    const modes = Array.from({ length: SUMMED_COLUMNS }, (_, n) => foreseen.get(end - n)?.mode)
      .filter(Boolean);
    const share = (mode) => modes.filter((one) => one === mode).length / modes.length;
    return modes.length ? Object.entries(MODES).map(([mode, words]) =>
      ` · ${words} ${percent(share(mode))}`).join("") : "";
  }

  #setPace(pace) {
    find(`[name=pace][value=${pace}]`).checked = true;
  }

  #latest() {
    const { about, recording, playhead, focus } = this;
    const low = this.#floorDbfs - UNDER_FLOOR_DB;
    const levels = recording.hasLevels && this.#floorDbfs !== null ? [low, low + this.#rangeDb] : null;
    return { about, recording, playhead, levels, channel: focus.channel };
  }

  #animate = (nowMs) => {
    requestAnimationFrame(this.#animate);
    const [elapsedMs, pace] = [nowMs - this.#drawn.atMs, setting("pace")];
    if (!this.about || elapsedMs < REDRAW_MS) return;
    if (pace !== "paused" || !this.#shown) this.#shown = this.#latest();
    const { about, recording, playhead, levels } = this.#shown;
    playhead.pace = pace;
    playhead.advance(elapsedMs);

    const view = {
      now: playhead.at ?? 0,
      span: Number(setting("span")),
      focused: Math.min(this.#shown.channel, recording.channels - 1),
      isAdvising: pace === "paused" || document.body.dataset.agent === "advising",
      nowLabel: pace !== "live" ? pace : document.body.dataset.agent === "advising" ? "now" : "last heard",
    };
    const range = setting("shade") === "levels" ? levels : null;
    const state = JSON.stringify([about.run, view, range, card.clientWidth]);
    if (state !== this.#drawn.state) {
      this.#waterfall.setLevels(range);
      this.#waterfall.draw(about, recording, view);
      showLevelKey(!!levels, range);
    }
    this.#drawn = { atMs: nowMs, state };
  };
}

function showLevelKey(hasLevels, range) {
  const key = find("#key-levels");
  [find("#shade").hidden, key.hidden, find("#key-busy").hidden] = [!hasLevels, !range, !!range];
  setText(key.firstChild, decibels(range?.[0], 0));
  setText(key.lastChild, `${decibels(range?.[1], 0)} dBFS`);
}
