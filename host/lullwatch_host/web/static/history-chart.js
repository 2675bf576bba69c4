// Draws a range of the history: every channel against the clock, and a close look at one.

import { COLOURS, Plot, Raster, palette } from "./plot.js";
import { clock, day, decibels, isKnown, percent } from "./text.js";

const DAY_MIN = 1440;
const TICKS_MIN = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720,
  ...[1, 2, 7, 14, 28, 91, 364, 3640].map((days) => days * DAY_MIN)];
const TICK_PX = 56;
const LEAST_MARK_PX = 2;
const REACH_PX = 6; // A pointer this near to a column reads it.
const LEAST_NOISE_RANGE_DB = 10;
const NO_SHADE = 255;
const SHADES = palette((byte) => (byte === NO_SHADE ? NaN : 0.08 + (0.92 * byte) / (NO_SHADE - 1)));

const SHARE = {
  range: (_, high) => [0, [0.05, 0.1, 0.2, 0.5].find((top) => high <= top) ?? 1],
  words: (share) => percent(share),
  lines: [["peak", COLOURS.forecast], ["busiestMinute", COLOURS.busy]],
};

/** Where a pixel holds several minutes, it shows the `highest`, so that none is averaged away.
    The close look draws the `lines`, on a scale of its own. */
const MEASURES = {
  duty: { ...SHARE, highest: "busiestMinute" },
  peak: { ...SHARE, highest: "peak" },
  noise: {
    highest: "noisiestMinute",
    lines: [["noisiestMinute", COLOURS.busy]],
    range(low, high) {
      const spare = Math.max(LEAST_NOISE_RANGE_DB - (high - low), 0);
      return [Math.floor(low - spare / 3), Math.ceil(high + (2 * spare) / 3)];
    },
    words: (db) => `${decibels(db, 0)} dBFS`,
  },
};

export class HistoryChart extends Plot {
  #raster = new Raster();
  #painted = {};

  constructor(canvas) {
    super(canvas, { stripTop: 4, lanePx: 16, mostLanesPx: 260 });
  }

  /** Gives the words for the two ends of the colours. `read` is a column to mark, if any. */
  draw(history, measure, channel, read) {
    this.begin(history);
    const { left, right, lanes, close, strip } = this;
    const { since_s, until_s } = history;
    this.x = (seconds) => left + ((seconds - since_s) / (until_s - since_s)) * (right - left);
    const { low, high } = this.#paint(history, measure);
    const { lines, range, words } = MEASURES[measure];
    const [bottom, ceiling] = range(...extremes(lines.map(([name]) => history.columns.map((one) => one[name][channel]))));

    for (const { top, height } of [strip, lanes, close]) {
      this.fill(COLOURS.lane, left, top, right - left, height);
    }
    this.fill(this.hatch, left, lanes.top, right - left, lanes.height);
    this.#drawClock(since_s, until_s);
    this.context.drawImage(this.#raster.canvas, left, lanes.top, right - left, lanes.height);
    this.between(left, right, () => {
      this.#drawStrip(history);
      for (const [name, colour] of lines) {
        this.#drawLine(colour, (column) => (column[name][channel] - bottom) / (ceiling - bottom));
      }
      for (const { top, height } of read ? [lanes, close] : []) {
        this.fill(COLOURS.bright, this.x((read.start_s + read.end_s) / 2), top, 1, height);
      }
    });

    this.text("events", left - 10, strip.top + strip.height / 2, "right");
    this.labelLanes(channel);
    for (const [value, y] of [[ceiling, close.top + 5], [bottom, close.top + close.height - 5]]) {
      this.text(words(value).split(" ").slice(0, this.isNarrow ? 1 : 2).join(" "), left - 10, y, "right");
    }
    return [words(low), words(high)];
  }

  /** The column that colours the pixel under a pointer, in a channel's lane. None in a gap. */
  columnAt({ offsetX }, channel) {
    const { history, measure } = this.#painted;
    const away = ({ start_s, end_s }) => Math.max(this.x(start_s) - offsetX, offsetX - this.x(end_s), 0);
    const value = (column) => column[MEASURES[measure].highest][channel];
    const under = history.columns.filter((column) => {
      const [first, end] = this.#pixels(column);
      return first <= offsetX - this.left && offsetX - this.left < end;
    });
    if (under.length) return under.reduce((a, b) => (value(b) > value(a) || !isKnown(value(a)) ? b : a));
    return history.columns.filter((column) => away(column) <= REACH_PX).sort((a, b) => away(a) - away(b))[0];
  }

  /** The first pixel that a column covers, and the one after its last. */
  #pixels({ start_s, end_s }) {
    const width = this.right - this.left;
    const first = Math.min(Math.max(Math.round(this.x(start_s) - this.left), 0), width - 1);
    return [first, Math.min(Math.max(Math.round(this.x(end_s) - this.left), first + LEAST_MARK_PX), width)];
  }

  #paint(history, measure) {
    const [was, width] = [this.#painted, this.right - this.left];
    if (was.history === history && was.measure === measure && was.width === width) return was;
    const { highest, range } = MEASURES[measure];
    const [low, high] = range(...extremes(history.columns.map((column) => column[highest])));
    const shareOf = (value) => (value - low) / (high - low);
    const channels = history.channels_hz.length;
    const shades = Array.from({ length: width }, () => new Uint8Array(channels).fill(NO_SHADE));
    for (const column of history.columns) {
      for (const pixel of shades.slice(...this.#pixels(column))) {
        column[highest].forEach((value, channel) => {
          const shade = Math.round(shareOf(value) * (NO_SHADE - 1));
          if (isKnown(shade) && (pixel[channel] === NO_SHADE || shade > pixel[channel])) pixel[channel] = shade;
        });
      }
    }
    this.#raster.paint(width, channels, (x) => shades[x], SHADES);
    return (this.#painted = { history, measure, width, low, high });
  }

  #drawStrip({ columns, gaps, events }) {
    const mark = (colour, start, end, { top, height } = this.strip) => {
      const x = Math.min(this.x(start), this.right - LEAST_MARK_PX);
      this.fill(colour, x, top, Math.max(this.x(end) - x, LEAST_MARK_PX), height);
    };
    for (const [start, end] of gaps) mark(COLOURS.label, start, end);
    for (const { start_s, end_s, faults } of columns) if (faults) mark(COLOURS.WAIT, start_s, end_s);
    for (const [at] of events) mark(COLOURS.TS, at, at, { ...this.strip, height: this.strip.height / 2 });
  }

  #drawLine(colour, shareAt) {
    const { top, height } = this.close;
    const { columns } = this.about;
    this.line(colour, columns.flatMap((column, n) => {
      const y = top + 1 + (height - 2) * (1 - shareAt(column));
      const [x, end] = [this.x(column.start_s), this.x(column.end_s)];
      const isAfterGap = column.start_s - columns[n - 1]?.end_s > 1;
      return [...(isAfterGap ? [[x, NaN]] : []), [x, y], [Math.max(end, x + 1), y]];
    }));
  }

  #drawClock(start, end) {
    const { left, right, axis, close } = this;
    const stepMin = TICKS_MIN.find((min) => this.x(start + 60 * min) - left >= TICK_PX) ?? TICKS_MIN.at(-1);
    const tick = new Date(1000 * start);
    tick.setHours(0, 0, 0, 0);
    // Counted on the local clock's face, so that ticks stay round across a change to summer time.
    const [year, month, date] = [tick.getFullYear(), tick.getMonth(), tick.getDate()];
    for (let min = 0, at = 0; at <= end; min += stepMin) {
      at = new Date(year, month, date, 0, min) / 1000;
      const x = this.x(at);
      if (x < left || x > right) continue;
      this.fill(COLOURS.grid, x, axis - 11, 1, 4);
      this.fill(COLOURS.grid, x, close.top, 0.5, close.height);
      this.text(min % DAY_MIN ? clock(at) : day(at), Math.min(x, right - 16), axis, "center");
    }
  }
}

/** The lowest and highest known value in some arrays. */
function extremes(arrays) {
  let [low, high] = [Infinity, -Infinity];
  for (const values of arrays) {
    for (const value of values) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return low <= high ? [low, high] : [NaN, NaN];
}
