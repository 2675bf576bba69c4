// Finds channels by name, number or frequency, as people type them.

const HZ_PER_UNIT = { g: 1e9, m: 1e6, k: 1e3 };

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/\s+/g, " ").trim();

/** Gives a test of whether a channel is one that `typed` asks for. */
export function matcher(about, typed) {
  const query = plain(typed);
  const [, number] = query.match(/^(?:ch(?:annel)?|#)? ?(\d+)$/) ?? [];
  const isTuned = frequencyMatcher(query);
  const names = (about?.names ?? []).map(plain);
  // "slot 2" is not "slot 20", nor is 5 the name "868.5".
  const escaped = query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const whole = new RegExp(`(?<!\\d[.,]?)${escaped}(?!\\d)`);
  const isNamed = /\d$/.test(query) && (number || names.some((name) => whole.test(name)))
    ? (name) => whole.test(name)
    : (name) => name.includes(query);
  return (channel) =>
    isNamed(names[channel] ?? "") || channel === Number(number) || isTuned(about.channels_hz[channel]);
}

/** 868.1 finds all from 868.1 to 868.2 MHz. With no unit, it may also be in Hz or kHz. */
function frequencyMatcher(query) {
  const [, whole, decimals = "", unit] = query.match(/^(\d+)(?:[.,](\d*))? ?(?:([gmk])(?:hz)?|hz)?$/) ?? [];
  const units = !whole ? [] : unit ? [HZ_PER_UNIT[unit]] : [1e6, 1e3, 1];
  return (hz) => units.some((size) =>
    Math.floor((hz * 10 ** decimals.length) / size) === Number(whole + decimals));
}
