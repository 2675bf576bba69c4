// What the two charts share: a sharp canvas, a lane for each channel, labels and colours.

import { fullName, megahertz, number } from "./text.js";

const FONT = "11px system-ui, sans-serif";
const LABEL_PX = 15; // The least distance between two lanes' labels.
const NARROW_PX = 560;
const LEAST_MARGIN_PX = 49; // Holds the scale of the close look.
const MOST_MARGIN = 0.3; // Of the width, for the lanes' labels.
const LEAST_WIDTH_PX = 200; // A window can be squeezed to nothing, and the scales must survive it.

const style = getComputedStyle(document.documentElement);
export const COLOURS = Object.fromEntries(
  ["screen", "lane", "ahead", "grid", "label", "bright", "busy", "forecast", "TR", "TS", "WAIT"]
    .map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
const RAMP = style.getPropertyValue("--ramp").split(",").map((stop) => stop.trim());

const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

/** A pixel of an image, a `share` of the way through some colours. NaN is transparent. */
function pixel(share, stops = RAMP) {
  if (Number.isNaN(share)) return 0;
  const place = Math.min(Math.max(share, 0), 1) * (stops.length - 1);
  const [low, high] = [rgb(stops[Math.floor(place)]), rgb(stops[Math.ceil(place)])];
  const mixed = low.map((value, n) => value + (high[n] - value) * (place % 1));
  return new Uint32Array(Uint8ClampedArray.of(...mixed, 255).buffer)[0];
}

/** A pixel and a rank for each value of a byte. Unknown ranks just over the faintest. */
export function palette(shareOf, stops) {
  const shares = Array.from({ length: 256 }, (_, byte) => shareOf(byte));
  return {
    colours: Uint32Array.from(shares, (share) => pixel(share, stops)),
    ranks: Float32Array.from(shares, (share) => (Number.isNaN(share) ? 1e-3 : share)),
  };
}

/** The first of 1, 2, 5, 10, 20 and so on, times any power of ten, that is at least `least`. */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

/** An image with a pixel for each column and channel. */
export class Raster {
  canvas = document.createElement("canvas");
  #image;

  /**
   * `bytesAt(n)` gives column n's byte for each channel, or nothing. Each pixel stands for `group`
   * columns, and shows the byte among them that is highest in `ranks`, so no short burst is lost.
   */
  paint(columns, channels, bytesAt, { colours, ranks }, group = 1) {
    if (this.#image?.width !== columns || this.#image.height !== channels) {
      Object.assign(this.canvas, { width: columns, height: channels });
      this.#image = new ImageData(columns, channels);
    }
    const pixels = new Uint32Array(this.#image.data.buffer).fill(0);
    const highest = new Float32Array(channels);
    for (let n = 0; n < columns * group; n++) {
      if (n % group === 0) highest.fill(-Infinity);
      const [bytes, x] = [bytesAt(n) ?? [], Math.floor(n / group)];
      for (let channel = 0; channel < bytes.length; channel++) {
        const rank = ranks[bytes[channel]];
        if (rank <= highest[channel]) continue;
        highest[channel] = rank;
        pixels[channel * columns + x] = colours[bytes[channel]];
      }
    }
    this.canvas.getContext("2d").putImageData(this.#image, 0, 0);
  }
}

/** From the top: a strip, the lanes, the time axis, and a close look at one channel. */
export class Plot {
  constructor(canvas, { stripTop, lanePx, mostLanesPx }) {
    Object.assign(this, { canvas, stripTop, lanePx, mostLanesPx });
    this.context = canvas.getContext("2d");
    this.hatch = this.context.createPattern(hatching(), "repeat");
  }

  /** Lays the chart out for the canvas's present width, and clears it. */
  begin(about) {
    const { canvas, context } = this;
    const channels = about.channels_hz.length;
    const width = Math.max(canvas.clientWidth, LEAST_WIDTH_PX);
    this.isNarrow = width < NARROW_PX;
    if (about !== this.about || width !== this.right + 4) this.#fitLabels(about, width);
    this.about = about;
    this.right = width - 4;
    this.strip = { top: this.stripTop, height: 14 };
    const roomPx = Math.max(Math.floor(this.mostLanesPx / channels), 1);
    this.laneHeight = Math.min(channels < 4 ? 2 * this.lanePx : this.lanePx, roomPx);
    this.lanes = { top: this.stripTop + 20, height: this.laneHeight * channels };
    this.axis = this.lanes.top + this.lanes.height + 11;
    this.close = { top: this.axis + 34, height: channels < 4 ? 120 : 72 };

    const height = this.close.top + this.close.height + 7;
    const size = [width, height].map((px) => Math.round(px * devicePixelRatio));
    if (canvas.width !== size[0] || canvas.height !== size[1]) {
      [canvas.width, canvas.height] = size;
      canvas.style.height = `${height}px`;
    }
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
    Object.assign(context, { font: FONT, textBaseline: "middle", imageSmoothingEnabled: false });
  }

  laneTop(channel) {
    return this.lanes.top + channel * this.laneHeight;
  }

  /** The channel whose lane a pointer event is in, or null. */
  channelAt({ offsetY }) {
    const channel = Math.floor((offsetY - this.lanes?.top) / this.laneHeight);
    return channel >= 0 && channel < this.about.channels_hz.length ? channel : null;
  }

  fill(colour, x, y, width, height) {
    this.context.fillStyle = colour;
    this.context.fillRect(x, y, width, height);
  }

  text(words, x, y, align = "left", colour = COLOURS.label) {
    Object.assign(this.context, { fillStyle: colour, textAlign: align });
    this.context.fillText(words, x, y);
  }

  /** Joins `[x, y]` points. A y of NaN breaks the line. */
  line(colour, points, width = 1.5) {
    const { context } = this;
    context.beginPath();
    points.forEach(([x, y], n) => {
      if (Number.isNaN(y)) return;
      if (n && !Number.isNaN(points[n - 1][1])) context.lineTo(x, y);
      else context.moveTo(x, y);
    });
    Object.assign(context, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
    context.stroke();
  }

  /** Runs `draw`, which can then mark nothing but what lies between two values of x. */
  between(left, right, draw) {
    const { context } = this;
    context.save();
    context.beginPath();
    context.rect(left, 0, right - left, this.canvas.height / devicePixelRatio);
    context.clip();
    draw();
    context.restore();
  }

  /** Labels as many lanes as there is room for, and the one in focus in full. */
  labelLanes(focused) {
    const every = Math.max(roundStep(LABEL_PX / this.laneHeight), 1);
    const middle = (channel) => this.laneTop(channel + 0.5);
    for (let channel = 0; channel < this.about.channels_hz.length; channel += every) {
      if (Math.abs(middle(channel) - middle(focused)) >= LABEL_PX - 3) {
        this.#labelLane(channel, middle(channel), COLOURS.label);
      }
    }
    this.#labelLane(focused, middle(focused), COLOURS.bright);
    this.text("▸", this.left - 1, middle(focused), "right", COLOURS.bright);
    this.context.textAlign = "left";
    this.context.fillText(fullName(this.about, focused), 2, this.close.top - 12, this.right - 2);
  }

  #labelLane(channel, y, colour) {
    const [start, end] = this.labels[channel];
    this.text(start, 2, y, "left", colour);
    this.text(end, this.left - 10, y, "right", colour);
  }

  /** Nothing is cut short. Where a label won't fit, its frequency goes, and then its name. */
  #fitLabels(about, width) {
    this.context.font = FONT;
    const named = (n) => `${number(about, n)}  ${about.names[n] ?? ""}`;
    const forms = [
      (n) => [named(n), megahertz(about, n)],
      (n) => [named(n), ""],
      (n) => [String(number(about, n)), megahertz(about, n)],
      (n) => [String(number(about, n)), ""],
    ];
    for (const form of forms) {
      this.labels = about.channels_hz.map((_, channel) => form(channel));
      const widths = this.labels.map((parts) => this.context.measureText(parts.join("  ")).width);
      this.left = Math.ceil(Math.max(...widths, this.isNarrow ? LEAST_MARGIN_PX - 12 : 70)) + 12;
      if (this.left <= MOST_MARGIN * width) break;
    }
  }
}

function hatching() {
  const tile = Object.assign(document.createElement("canvas"), { width: 5, height: 5 });
  const context = tile.getContext("2d");
  context.fillStyle = COLOURS.grid;
  for (let n = 0; n < 5; n++) context.fillRect(n, 4 - n, 1, 1);
  return tile;
}
