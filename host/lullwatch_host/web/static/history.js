// A range of the history, as the server sends it. history/entries.py defines the packing.

import { unpack } from "./recording.js";

const NO_WORD = -32768;
const PER_SHARE = 10_000;
const PER_NOISE_DB = 10;
const STEPS = {
  duty: PER_SHARE,
  busiestMinute: PER_SHARE,
  peak: PER_SHARE,
  heard: PER_SHARE,
  noise: PER_NOISE_DB,
  noisiestMinute: PER_NOISE_DB,
};

/** Each column gains an array, with a value for each channel, under each name of `STEPS`. */
export async function fetchHistory(query, signal) {
  const response = await fetch(`history.json?${query}`, { signal });
  if (!response.ok) return { note: await response.text(), columns: [] };
  const history = await response.json();
  const channels = history.channels_hz.length;
  for (const column of history.columns) {
    const words = new Int16Array(unpack(column.words).buffer);
    Object.entries(STEPS).forEach(([name, steps], row) => {
      const values = (column[name] = new Float32Array(channels));
      for (let channel = 0; channel < channels; channel++) {
        const word = words[row * channels + channel];
        values[channel] = word === NO_WORD ? NaN : word / steps;
      }
    });
  }
  return history;
}
