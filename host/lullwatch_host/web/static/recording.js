// The latest columns of the waterfall: what was heard in each, and what was forecast for it.
// messages.py defines the packing.

const NO_BYTE = 255;
const PER_CHANCE = 250;
const PER_DOUBLING = 25;
const PER_DB = 2;

const KEPT_COLUMNS = 4096;
const KEPT_TRANSMISSIONS = 2048;

export const BUSY = 1;
export const UNKNOWN = NO_BYTE;

export function unpack(base64) {
  const letters = atob(base64);
  const bytes = new Uint8Array(letters.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = letters.charCodeAt(n);
  return bytes;
}

export const chanceOf = (byte) => (byte === NO_BYTE ? NaN : byte / PER_CHANCE);
export const dbfsOf = (byte) => (byte === NO_BYTE ? NaN : -byte / PER_DB);
export const slotsOf = (byte) => (byte === NO_BYTE ? NaN : 2 ** (byte / PER_DOUBLING) - 1);

export class Recording {
  /** Column number to `{cells, levels}`, each of which has a byte for each channel. */
  heard = new Map();
  /** Column number to `{mode, channel, hit, idle}`. The last two have a byte for each channel. */
  foreseen = new Map();
  /** First slot to `{first, end, channel, delivered}`, with times in columns. */
  transmissions = new Map();
  /** The column after the last one heard. */
  end = null;
  leadColumns = 0;
  hasLevels = false;
  /** A column that the viewer dwells on, or null. Those around it are kept, however old. */
  held = null;

  constructor(about) {
    this.channels = about.channels_hz.length;
    this.columnSlots = about.column_slots;
    this.columnMs = about.column_slots * about.slot_ms;
  }

  add({ lead_slots, heard, foreseen, transmissions }) {
    this.leadColumns = lead_slots / this.columnSlots;

    const levels = this.#split(heard.levels ?? "");
    this.hasLevels ||= levels.length > 0;
    this.#split(heard.cells).forEach((cells, n) => {
      this.heard.set(heard.first_column + n, { cells, levels: levels[n] });
      this.end = heard.first_column + n + 1;
    });

    const [hit, idle] = [this.#split(foreseen.hit), this.#split(foreseen.idle)];
    foreseen.columns.forEach((column, n) => {
      const [mode, channel] = [foreseen.modes[n], foreseen.channels[n]];
      this.foreseen.set(column, { mode, channel, hit: hit[n], idle: idle[n] });
    });

    for (const { first_slot, end_slot, channel, delivered } of transmissions) {
      const [first, end] = [first_slot / this.columnSlots, end_slot / this.columnSlots];
      this.transmissions.set(first_slot, { first, end, channel, delivered });
    }

    this.#trim(this.heard, KEPT_COLUMNS, 1);
    this.#trim(this.foreseen, KEPT_COLUMNS, 1);
    this.#trim(this.transmissions, KEPT_TRANSMISSIONS, this.columnSlots);
  }

  /** The strongest level that is kept. */
  peakDbfs() {
    let least = NO_BYTE;
    for (const { levels } of this.heard.values()) {
      if (levels) least = Math.min(least, ...levels);
    }
    return dbfsOf(least);
  }

  #split(base64) {
    const bytes = unpack(base64);
    return Array.from({ length: bytes.length / this.channels }, (_, n) =>
      bytes.subarray(n * this.channels, (n + 1) * this.channels));
  }

  #trim(map, size, keysPerColumn) {
    let spare = map.size - size;
    for (const key of map.keys()) {
      if (spare-- <= 0) break;
      const isHeld = this.held !== null && Math.abs(key / keysPerColumn - this.held) < KEPT_COLUMNS;
      if (!isHeld) map.delete(key);
    }
  }
}
