// The "Channels" card: a row for each, and which is best and why.

import { matcher } from "./search.js";
import { decibels, duration, element, fullName, isKnown, name, percent, place, setChildren, setText }
  from "./text.js";

const ALIKE = 0.02; // Shares this close are not worth telling apart.
const LISTED_SENDERS = 3;

const card = document.querySelector("#channels");
const body = card.querySelector("tbody");
const template = document.querySelector("#channel-row").content.firstElementChild;
const search = card.querySelector("[type=search]");

export class ChannelTable {
  #rows = [];
  #values = {};
  #isSorted = false;

  constructor(focus) {
    this.focus = focus;
    focus.addEventListener("change", () => this.#showChoice());
    focus.addEventListener("choice", () => this.#scrollTo(this.#rows[focus.channel]));
    for (const button of card.querySelectorAll("thead button")) {
      button.onclick = () => this.#sortBy(button);
    }
    search.oninput = () => this.#filter();
    search.onkeydown = ({ key }) => {
      const first = body.querySelector("tr:not([hidden])");
      if (key !== "Enter" || !first) return;
      focus.choose(this.#rows.indexOf(first));
      search.blur();
    };
  }

  reset(about) {
    this.about = about;
    this.#values = { channel: about.channels_hz.map((_, channel) => channel) };
    this.#rows = about.channels_hz.map((_, channel) => {
      const row = template.cloneNode(true);
      row.querySelector("b").textContent = name(about, channel);
      row.querySelector(".muted").textContent = place(about, channel);
      row.onclick = () => this.focus.toggle(channel);
      return row;
    });
    this.#sort();
    this.#filter();
    this.#showChoice();
  }

  update({ status, duties, safe, noise_dbfs, senders, lora }) {
    Object.assign(this.#values, { duty: duties, safe, noise: noise_dbfs });
    if (!this.#isSorted) this.#sort();
    this.#rows.forEach((row, channel) => {
      const [, dutyCell, safeCell, noiseCell, sendersCell] = row.cells;
      const tags = [channel === status.best && "★ best", channel === status.channel && "advised"];
      setText(row.querySelector(".tags"), tags.filter(Boolean).join(", "));
      row.classList.toggle("advised", channel === status.channel);
      showShare(dutyCell, duties[channel], 1);
      showShare(safeCell, safe[channel], 0);
      setText(noiseCell, decibels(noise_dbfs[channel]));
      const lines = [describeSenders(senders[channel]), describeLora(lora?.[channel] ?? [])];
      setChildren(sendersCell, lines.filter(Boolean).map((line) => element("div", line)));
    });
    card.querySelector("#lora-note").hidden = !lora;
    const [headline, reason] = verdict(this.about, status, duties, safe);
    setText(card.querySelector("#verdict strong"), headline);
    setText(card.querySelector("#verdict span"), reason);
  }

  #sortBy(button) {
    const heading = button.parentElement;
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : button.value === "safe";
    for (const other of card.querySelectorAll("thead th")) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
    this.#sort();
  }

  /** As the arrow says. It is done once, since rows that moved by themselves would be hard to read. */
  #sort() {
    const heading = card.querySelector("[aria-sort]");
    const values = this.#values[heading.firstChild.value] ?? [];
    const sign = heading.ariaSort === "descending" ? -1 : 1;
    const rank = (n) => (isKnown(values[n]) ? sign * values[n] : Number.MAX_VALUE);
    const order = [...this.#rows.keys()].sort((a, b) => rank(a) - rank(b));
    body.replaceChildren(...order.map((channel) => this.#rows[channel]));
    this.#isSorted = values.some(isKnown);
  }

  #filter() {
    const matches = matcher(this.about, search.value);
    this.#rows.forEach((row, channel) => (row.hidden = !matches(channel)));
    card.querySelector("#no-match").hidden = this.#rows.some((row) => !row.hidden);
  }

  /** Moves the table, and never the page. */
  #scrollTo(row) {
    const scroller = card.querySelector(".scroller");
    const [inner, outer] = [row, scroller].map((one) => one?.getBoundingClientRect());
    if (!inner?.height || (inner.top > outer.top + inner.height && inner.bottom <= outer.bottom)) return;
    scroller.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
  }

  /** The table is one stop for the Tab key. The arrow keys reach every channel. */
  #showChoice() {
    this.#rows.forEach((row, channel) => {
      const button = row.querySelector("button");
      button.ariaPressed = channel === this.focus.chosen;
      button.tabIndex = channel === this.focus.channel ? 0 : -1;
    });
  }
}

function showShare(cell, share, digits) {
  setText(cell.firstChild, percent(share, digits));
  cell.lastChild.style.setProperty("--share", percent(isKnown(share) ? share : 0));
}

function describeSenders(senders) {
  const listed = senders.slice(0, LISTED_SENDERS).map(describeSender).join(", ");
  const others = senders.length - LISTED_SENDERS;
  return others > 0 ? `${listed} and ${others} more` : listed;
}

function describeSender([periodMs, burstMs, channels]) {
  const period = periodMs < 1000 ? `${Number(periodMs.toFixed(1))}\u00a0ms` : duration(periodMs);
  return `${duration(burstMs)}\u00a0every\u00a0${period}${channels > 1 ? ` over ${channels} channels` : ""}`;
}

function describeLora(shares) {
  const each = shares.map(([factor, share, snrDb]) =>
    `SF${factor}\u00a0${percent(share, 1)} at\u00a0${decibels(snrDb, 0)}\u00a0dB`);
  return each.length ? `LoRa: ${each.join(", ")}` : "";
}

/** The agent's choice, and what sets it apart from the other channels. */
function verdict(about, status, duties, safe) {
  const { best, channel } = status;
  if (best === null) return ["No channel is best now.", "The agent gives no advice: see Health."];
  const heard = [...duties.keys()].filter((n) => isKnown(duties[n]));
  const known = heard.filter((n) => isKnown(safe[n]));
  const headline = `${duties.length > 1 ? "Best: " : ""}${fullName(about, best)}.`;
  if (!known.includes(best)) return [headline, ""];

  const reasons = [
    `It is busy ${percent(duties[best], 1)} of the time, and ${percent(safe[best])} of its frames are safe.`,
  ];
  const quietest = heard.reduce((a, b) => (duties[b] < duties[a] ? b : a));
  const safest = known.reduce((a, b) => (safe[b] > safe[a] ? b : a));
  const isQuietest = duties[best] <= duties[quietest] + ALIKE;
  if (safe[safest] > safe[best] + ALIKE) {
    reasons.push(`${name(about, safest)} has had ${percent(safe[safest])} lately, but the agent`,
      "moves only for a large or lasting gain, and obeys keep-off orders.");
  } else if (!isQuietest) {
    reasons.push(`${name(about, quietest)} is quieter, at ${percent(duties[quietest], 1)},`,
      known.includes(quietest) ? "but its gaps are no easier to foresee." : "but is not on the shortlist now.");
  } else if (duties.length > 1) {
    reasons.push("No other is clearly quieter or safer.");
  }
  if (channel !== best) {
    reasons.push(`The advice stays on ${name(about, channel)} until the hold ends or the radio moves.`);
  }
  return [headline, reasons.join(" ")];
}
