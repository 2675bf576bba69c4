// Draws one moment of a recording: the past left of a line, and the forecast right of it.

import { COLOURS, Plot, Raster, palette, roundStep } from "./plot.js";
import { BUSY, UNKNOWN, chanceOf, dbfsOf, slotsOf } from "./recording.js";
import { decibels, duration } from "./text.js";

const AHEAD = 0.2; // The share of the width that lies in the future.
const ROOMY_PX = 12; // A lane this high has its forecast drawn under what was heard.
const MODE_HEIGHTS = { TR: 1, TS: 0.55, WAIT: 0.16 }; // For those who can't tell the colours apart.
const STEADYING_COLUMNS = 5; // The next burst is put at the median of this many forecasts.

const CELLS = palette((byte) => (byte === UNKNOWN ? NaN : byte), [COLOURS.lane, COLOURS.busy]);
const CHANCES = palette(chanceOf, [COLOURS.lane, COLOURS.forecast]);

export class Waterfall extends Plot {
  #heard = new Raster();
  #foreseen = new Raster();
  #levels = null;

  constructor(canvas) {
    super(canvas, { stripTop: 20, lanePx: 30, mostLanesPx: 420 });
  }

  /** `range` is the lowest and highest dBFS to show, or null to show only busy and idle. */
  setLevels(range) {
    if (String(range) === String(this.#levels?.range ?? null)) return;
    const shareOf = (byte) => (dbfsOf(byte) - range[0]) / (range[1] - range[0]);
    this.#levels = range && { range, shareOf, colours: palette(shareOf) };
  }

  /** `now` and `span` are in columns. With no advice being given, none is drawn. */
  draw(about, recording, { now, span, focused, isAdvising, nowLabel }) {
    this.begin(about);
    this.recording = recording;
    this.nowX = Math.round(this.right - AHEAD * (this.right - this.left));
    this.columnPx = (this.nowX - this.left) / span;
    this.x = (column) => this.nowX + (column - now) * this.columnPx;
    this.first = Math.floor(now - span);
    // Later forecasts have arrived too, but the agent had not made them at this moment.
    this.end = Math.floor(now + isAdvising * recording.leadColumns) + isAdvising;
    this.columns = Array.from({ length: this.end - this.first }, (_, n) => this.first + n);

    this.#drawGround();
    this.between(this.left, this.right, () => {
      this.#drawLanes(span);
      if (isAdvising) {
        this.#drawExpectedBursts(focused);
        this.#drawAdvice();
      }
      this.#drawCloseLook(focused);
      this.#drawTransmissions();
    });
    this.#drawLabels(focused, nowLabel);
  }

  #drawGround() {
    for (const { top, height } of [this.strip, this.lanes, this.close]) {
      this.fill(COLOURS.lane, this.left, top, this.nowX - this.left, height);
      this.fill(COLOURS.ahead, this.nowX, top, this.right - this.nowX, height);
    }
    this.fill(this.hatch, this.left, this.lanes.top, this.nowX - this.left, this.lanes.height);
  }

  #drawLanes(span) {
    const { context, recording, lanes, laneHeight } = this;
    const { heard, foreseen, channels, leadColumns } = recording;
    // Groups stay fixed to the columns, or they would flicker as they scroll.
    const group = Math.ceil(1 / (this.columnPx * devicePixelRatio));
    const first = Math.floor(this.first / group) * group;
    const columns = Math.ceil((span + leadColumns + 2) / group) + 1;
    const [field, colours] = this.#levels ? ["levels", this.#levels.colours] : ["cells", CELLS];
    this.#heard.paint(columns, channels, (n) => heard.get(first + n)?.[field], colours, group);
    this.#foreseen.paint(columns, channels, (n) => foreseen.get(first + n)?.hit, CHANCES, group);

    const [x, width] = [this.x(first), columns * group * this.columnPx];
    const whole = ({ canvas }) => context.drawImage(canvas, x, lanes.top, width, lanes.height);
    this.between(this.nowX, Math.max(this.x(this.end), this.nowX), () => whole(this.#foreseen));
    this.between(this.left, this.nowX, () => {
      if (laneHeight < ROOMY_PX) return whole(this.#heard);
      const under = Math.round(laneHeight / 6) + 1;
      for (let channel = 0; channel < channels; channel++) {
        const part = ({ canvas }, top, height) =>
          context.drawImage(canvas, 0, channel, columns, 1, x, top, width, height);
        part(this.#heard, this.laneTop(channel), laneHeight - under);
        this.fill(COLOURS.lane, x, this.laneTop(channel + 1) - under, width, under);
        part(this.#foreseen, this.laneTop(channel + 1) - under, under);
      }
    });
    for (let channel = 0; laneHeight >= ROOMY_PX && channel < channels; channel++) {
      this.fill(COLOURS.screen, this.left, this.laneTop(channel) - 1, this.right - this.left, 2);
    }
  }

  /** The column at which the next burst is expected. NaN in a burst, or with no forecast. */
  #nextBurst(channel) {
    const { foreseen, columnSlots } = this.recording;
    const guesses = [];
    for (let column = this.end - 1; guesses.length < STEADYING_COLUMNS; column--) {
      const frame = foreseen.get(column);
      if (!frame || !(chanceOf(frame.hit[channel]) < 0.5)) break;
      guesses.push(column + slotsOf(frame.idle[channel]) / columnSlots);
    }
    return Math.max(guesses.sort((a, b) => a - b)[guesses.length >> 1], this.end);
  }

  #drawExpectedBursts(focused) {
    const from = this.x(this.end);
    const expect = (channel, top, height) => {
      const to = this.x(this.#nextBurst(channel));
      if (Number.isNaN(to)) return;
      const margin = Math.floor(height / 6);
      this.context.globalAlpha = height < ROOMY_PX ? 0.35 : 0.9;
      this.fill(COLOURS.TR, from, Math.floor(top + height / 2), to - from, Math.min(height, 1));
      this.context.globalAlpha = 1;
      this.fill(COLOURS.forecast, to, top + margin, 3, height - 2 * margin);
    };
    for (let channel = 0; channel < this.recording.channels; channel++) {
      expect(channel, this.laneTop(channel), this.laneHeight);
    }
    expect(focused, this.close.top, this.close.height);
  }

  #drawAdvice() {
    const { strip, recording } = this;
    this.#forEachRun((column) => recording.foreseen.get(column)?.mode, (mode, x, width) => {
      const height = MODE_HEIGHTS[mode] * strip.height;
      this.fill(COLOURS[mode], x, strip.top + strip.height - height, width, height);
    });
    if (recording.channels === 1) return;
    this.#forEachRun((column) => recording.foreseen.get(column)?.channel, (channel, x, width) => {
      const [top, bottom] = [this.laneTop(channel), this.laneTop(channel + 1)];
      for (const [colour, px] of [[COLOURS.screen, 2], [COLOURS.bright, 1]]) {
        this.fill(colour, x, top - px, width, px);
        this.fill(colour, x, bottom, width, px);
      }
    });
  }

  /** What was heard as bars, and the forecast chance of a hit as a line over them. */
  #drawCloseLook(channel) {
    const { top, height } = this.close;
    const { heard, foreseen } = this.recording;
    this.between(this.left, this.nowX, () => {
      for (const column of this.columns) {
        const { cells, levels } = heard.get(column) ?? {};
        const cell = cells?.[channel] ?? UNKNOWN;
        const share = this.#levels ? this.#levels.shareOf(levels?.[channel]) : +(cell === BUSY) * 0.8;
        const bar = cell === UNKNOWN ? height : height * Math.min(Math.max(share, 0), 1);
        const colour = cell === UNKNOWN ? this.hatch : cell === BUSY ? COLOURS.busy : COLOURS.grid;
        this.fill(colour, this.x(column), top + height - bar, this.columnPx + 0.6, bar);
      }
    });
    this.line(COLOURS.forecast, this.columns.flatMap((column) => {
      const y = top + 1 + (height - 2) * (1 - chanceOf(foreseen.get(column)?.hit[channel]));
      return [[this.x(column), y], [this.x(column + 1), y]];
    }));
  }

  #drawTransmissions() {
    const { context } = this;
    for (const { first, end, channel, delivered } of this.recording.transmissions.values()) {
      const [x, right] = [this.x(first), Math.min(this.x(end), this.nowX)];
      if (right < this.left || x > this.nowX || channel === null) continue;
      const height = Math.max(this.laneHeight - 6, 8);
      const middle = this.laneTop(channel + 0.5);
      Object.assign(context, { strokeStyle: COLOURS.bright, lineWidth: 1.5 });
      context.strokeRect(x, middle - height / 2, Math.max(right - x, 1), height);
      if (delivered !== null && right < this.nowX) this.#drawResult(delivered, (x + right) / 2, middle);
    }
  }

  #drawResult(delivered, x, y) {
    const { context } = this;
    context.beginPath();
    context.arc(x, y, 6, 0, 2 * Math.PI);
    context.fillStyle = delivered ? COLOURS.TR : COLOURS.WAIT;
    context.fill();
    const tick = [[-3, 0], [-1, 2.5], [3, -2.5]];
    const cross = [[-2.5, -2.5], [2.5, 2.5], [0, NaN], [-2.5, 2.5], [2.5, -2.5]];
    this.line(COLOURS.screen, (delivered ? tick : cross).map(([dx, dy]) => [x + dx, y + dy]));
  }

  #drawLabels(focused, nowLabel) {
    const { left, right, nowX, close, strip, axis } = this;
    const pxPerMs = this.columnPx / this.recording.columnMs;
    const stepMs = roundStep((this.isNarrow ? 62 : 80) / pxPerMs);
    for (let n = Math.ceil((left + 14 - nowX) / pxPerMs / stepMs); ; n++) {
      const x = nowX + n * stepMs * pxPerMs;
      if (x > right - 20) break;
      this.fill(COLOURS.grid, x, axis - 11, 1, 4);
      const words = n ? `${n < 0 ? "−" : "+"}${duration(Math.abs(n) * stepMs)}` : nowLabel;
      this.text(words, x, axis, "center", n ? COLOURS.label : COLOURS.bright);
    }
    this.fill(COLOURS.bright, nowX - 0.5, 4, 1, axis - 11);
    this.fill(COLOURS.bright, nowX - 0.5, close.top, 1, close.height);
    this.text("heard", nowX - 7, 10, "right");
    this.text("forecast", nowX + 7, 10, "left", COLOURS.forecast);
    this.text("advice", left - 10, strip.top + strip.height / 2, "right");
    this.labelLanes(focused);

    const [low, high] = this.#levels?.range ?? [];
    const unit = this.isNarrow ? "" : " dBFS";
    const [top, bottom] = [close.top + 5, close.top + close.height - 5];
    this.text(this.#levels ? decibels(high, 0) + unit : "busy", left - 10, top, "right");
    this.text(this.#levels ? decibels(low, 0) + unit : "idle", left - 10, bottom, "right");
    this.text("100%", right - 3, top + 3, "right", COLOURS.forecast);
    this.text("0%", right - 3, bottom - 3, "right", COLOURS.forecast);
  }

  /** Calls `draw(value, x, width)` for each run of columns that have the same value, if any. */
  #forEachRun(valueAt, draw) {
    let start = this.first;
    for (let column = start + 1; column <= this.end; column++) {
      const value = valueAt(start) ?? null;
      if (column < this.end && (valueAt(column) ?? null) === value) continue;
      if (value !== null) draw(value, this.x(start), (column - start) * this.columnPx);
      start = column;
    }
  }
}
