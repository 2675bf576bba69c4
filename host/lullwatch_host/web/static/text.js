// How values are put into words. Text reaches the page only as text, never as markup.

const NOTHING = "–";

export const isKnown = (value) => Number.isFinite(value);

export const percent = (share, digits = 0) =>
  isKnown(share) ? `${(100 * share).toFixed(digits)}%` : NOTHING;

export const decibels = (db, digits = 1) =>
  isKnown(db) ? db.toFixed(digits).replace("-", "−") : NOTHING;

export const count = (number) => number.toLocaleString("en");

/** Plain words for each mode, with its name on the wire. */
export const MODES = { TR: "send (TR)", TS: "send with care (TS)", WAIT: "wait" };

const formatter = (parts) => {
  const format = new Intl.DateTimeFormat([], { hourCycle: "h23", ...parts });
  return (seconds) => format.format(1000 * Math.round(seconds));
};
const [DAY, TIME] = [{ day: "numeric", month: "short" }, { hour: "2-digit", minute: "2-digit" }];

/** These take seconds since 1970, and give the viewer's own time. The first two are for axes. */
export const clock = formatter(TIME);
export const day = formatter(DAY);
export const moment = formatter({ year: "numeric", ...DAY, ...TIME, second: "2-digit", timeZoneName: "short" });

export function duration(ms) {
  const units = [[172_800_000, 86_400_000, "days"], [7_200_000, 3_600_000, "h"],
    [120_000, 60_000, "min"], [1000, 1000, "s"], [0, 1, "ms"]];
  const [, size, unit] = units.find(([from]) => ms >= from);
  const value = ms / size;
  return `${Number(value.toFixed(value < 10 ? 1 : 0))}\u00a0${unit}`;
}

/** A channel's centre, with as many decimals as the plan's most exact one needs. */
export function megahertz(about, channel) {
  about.decimals ??= [1, 2, 3, 4, 5, 6].find((digits) =>
    about.channels_hz.every((hz) => hz % 10 ** (6 - digits) === 0));
  return (about.channels_hz[channel] / 1e6).toFixed(about.decimals);
}

/** The history has channels of earlier plans too, each with the number that it had. */
export const number = (about, channel) => about.numbers?.[channel] ?? channel;

export const name = (about, channel) => about.names[channel] || `Channel ${number(about, channel)}`;

/** What a channel's name leaves unsaid. */
export const place = (about, channel) =>
  `${megahertz(about, channel)}\u00a0MHz${about.names[channel] ? ` (channel\u00a0${number(about, channel)})` : ""}`;

export const fullName = (about, channel) => `${name(about, channel)}, ${place(about, channel)}`;

export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** Leaves unchanged text alone, so that it can be selected, and isn't read aloud again. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** Likewise for elements. */
export function setChildren(target, children) {
  if (target.textContent !== children.map((child) => child.textContent ?? child).join("")) {
    target.replaceChildren(...children);
  }
}

/** What is between backticks is set as code. */
export const withCode = (text) =>
  text.split("`").map((part, n) => (n % 2 ? element("code", part) : part));

/** Fills a message's <strong> and <span>. */
export function setMessage(target, headline, rest) {
  setChildren(target.querySelector("strong"), withCode(headline));
  setChildren(target.querySelector("span"), withCode(rest));
}
