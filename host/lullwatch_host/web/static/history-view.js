// The "History" card: which range is shown, the figures under the pointer, and the events.

import { HistoryChart } from "./history-chart.js";
import { fetchHistory } from "./history.js";
import { showLink } from "./link.js";
import { decibels, duration, element, fullName, isKnown, moment, percent, setChildren, setMessage, setText,
  withCode } from "./text.js";

const REFRESHES_PER_STEP = 12; // Every 5 s while a column is a minute.
const LISTED_EVENTS = 200;
const DAY_S = 86_400;

const card = document.querySelector("#history");
const find = (selector) => card.querySelector(selector);
const setting = (name) => find(`[name=${name}]:checked`).value;
const dateFields = [find("[name=since]"), find("[name=until]")];

export class HistoryView {
  #chart = new HistoryChart(find("canvas"));
  #history = null;
  #planHz = [];
  /** A chosen channel that the present plan lacks, or else null. */
  #formerHz = null;
  /** What is read out: `{seconds, hz}`. By default, the latest column of the channel in focus. */
  #pointed = {};
  #loading;
  #timer;

  constructor(focus) {
    this.focus = focus;
    const { canvas } = this.#chart;
    focus.addEventListener("change", () => this.#draw());
    focus.addEventListener("choice", () => {
      [this.#formerHz, this.#pointed.hz] = [null, null];
      this.#draw();
    });
    addEventListener("resize", () => this.#draw());
    find("#measure").onchange = () => this.#draw();
    find("#range").onchange = find("#dates").onchange = () => {
      this.#pointed = {};
      this.#load();
    };
    canvas.onpointerdown = canvas.onpointermove = (event) => this.#point(event);
    canvas.onclick = (event) => this.#choose(this.#chart.channelAt(event));
    // A finger leaves as soon as it lifts, and what it touched must stay.
    canvas.onpointerleave = ({ pointerType }) => {
      if (pointerType !== "mouse") return;
      this.#pointed = {};
      this.#draw();
    };
  }

  /** With no `about`, the agent has no source yet. */
  follow(about) {
    this.#planHz = about?.channels_hz ?? [];
    this.#load();
  }

  step(columns) {
    const all = this.#history?.columns ?? [];
    const at = all.findLastIndex((column) => column.start_s <= (this.#pointed.seconds ?? Infinity));
    const column = all[Math.min(Math.max(at + columns, 0), all.length - 1)];
    if (column) this.#pointed.seconds = (column.start_s + column.end_s) / 2;
    this.#draw();
  }

  stepChannel(lanes) {
    if (this.#history?.columns.length) this.#choose(this.#lane + lanes);
  }

  get #lane() {
    return Math.max(this.#history.channels_hz.indexOf(this.#formerHz ?? this.#planHz[this.focus.channel]), 0);
  }

  #choose(lane) {
    const hz = this.#history.channels_hz[lane];
    if (hz === undefined) return;
    if (this.#planHz.includes(hz)) return this.focus.choose(this.#planHz.indexOf(hz));
    [this.#formerHz, this.#pointed.hz] = [hz, null];
    this.#draw();
  }

  #point(event) {
    const lane = this.#chart.channelAt(event) ?? this.#lane;
    const column = this.#chart.columnAt(event, lane);
    const seconds = column ? (column.start_s + column.end_s) / 2 : NaN;
    this.#pointed = { seconds, hz: this.#history.channels_hz[lane] };
    this.#draw();
  }

  async #load() {
    clearTimeout(this.#timer);
    this.#loading?.abort();
    const { signal } = (this.#loading = new AbortController());
    const query = rangeQuery();
    find("#csv").href = `history.csv?${query}`;
    // If this fails, the stream fails too, and its return loads the history again.
    const history = await fetchHistory(query, signal).catch(() => null);
    if (!history) return;
    this.#history = history;
    this.#show();
    const stepS = history.step_s ?? 60;
    this.#timer = setTimeout(() => document.hidden || this.#load(), (1000 * stepS) / REFRESHES_PER_STEP);
  }

  #show() {
    const { columns, note, link, events, gaps } = this.#history;
    find("#recorded").hidden = !columns.length;
    const extent = columns.length
      ? `${moment(columns[0].start_s)} to ${moment(columns.at(-1).end_s)}.`
      : "Nothing is recorded in this range.";
    setMessage(find("#extent"), extent, note);
    if (!columns.length) return;
    this.#draw();
    find("#past-link").hidden = !link.figures.length;
    showLink(find("#past-link"), link);
    const pauses = gaps.map(([start, end]) =>
      [start, `The agent was not running for ${duration(1000 * (end - start))}.`]);
    const all = [...events, ...pauses].sort(([a], [b]) => b - a);
    const items = all.slice(0, LISTED_EVENTS).map(([at, text]) =>
      element("li", element("time", moment(at)), " ", ...withCode(text)));
    if (all.length > items.length) items.push(element("li", "Choose a shorter range to see those before."));
    setChildren(find("#events"), items.length ? items : [element("li", "Nothing changed.")]);
  }

  #draw() {
    const history = this.#history;
    if (!history?.columns.length) return;
    const hasNoise = (history.hasNoise ??= history.columns.some((column) => column.noise.some(isKnown)));
    find("[value=noise]").parentElement.hidden = !hasNoise;
    if (!hasNoise && setting("measure") === "noise") find("[value=duty]").checked = true;
    find("#key-peak").hidden = setting("measure") === "noise";

    const { seconds, hz } = this.#pointed;
    const read = history.columns.find(({ start_s, end_s }) => start_s <= seconds && seconds <= end_s);
    const [low, high] = this.#chart.draw(history, setting("measure"), this.#lane, read);
    setText(find("#key-history").firstChild, low);
    setText(find("#key-history").lastChild, high);
    const column = seconds === undefined ? history.columns.at(-1) : read;
    const lane = history.channels_hz.includes(hz) ? history.channels_hz.indexOf(hz) : this.#lane;
    setText(find("#reading"), column ? reading(history, column, lane) : "Nothing is recorded here.");
  }
}

/** Shows the fields for dates if they are chosen, and fills those that are empty. */
function rangeQuery() {
  const byDates = setting("range") === "dates";
  find("#dates").hidden = !byDates;
  if (!byDates) return `last=${setting("range")}`;
  const [since, until] = dateFields.map((field, n) => {
    const usual = new Date(Date.now() - 1000 * (n ? -60 : DAY_S));
    if (!field.value && field !== document.activeElement) {
      field.value = new Date(usual - 60_000 * usual.getTimezoneOffset()).toISOString().slice(0, 16);
    }
    return (field.value ? new Date(field.value) : usual) / 1000;
  });
  return `since=${since}&until=${until}`;
}

function reading(history, column, lane) {
  const { start_s, end_s, duty, busiestMinute, peak, noise, faults, link } = column;
  const figures = [
    isKnown(duty[lane]) ? `duty ${percent(duty[lane], 1)}` : "not heard",
    busiestMinute[lane] > duty[lane] && `busiest minute ${percent(busiestMinute[lane], 1)}`,
    isKnown(peak[lane]) && `peak ${percent(peak[lane])}`,
    isKnown(noise[lane]) && `noise ${decibels(noise[lane])}\u00a0dBFS`,
  ];
  return [
    `${moment(start_s)}, for ${duration(1000 * (end_s - start_s))}`,
    `${fullName(history, lane)}: ${figures.filter(Boolean).join(", ")}`,
    link && `Our link: ${link}`,
    faults && `Faults: ${faults}`,
  ].filter(Boolean).join(" · ");
}
