// The "Health" card, the status in the header, and the notice over the waterfall.

import { count, decibels, duration, element, isKnown, moment, percent, setMessage, setText }
  from "./text.js";

const ABSENCES = {
  gone: ["Agent gone", "The agent is gone.",
    "It has stopped, or the network is down. This page reconnects by itself."],
  stalled: ["Agent stalled", "The agent has stalled.",
    "Its page is still served, but it sends nothing. Check its log."],
  full: ["Too many viewers", "The page has too many viewers.",
    "Close it somewhere else. This page keeps trying."],
};

const find = (selector) => document.querySelector(selector);

export function showHealth(about, status) {
  const [cause, cure] = status.trouble ?? about.explanations[status.status];
  const tone = { OK: "good", WARMUP: "wait" }[status.status] ?? "bad";
  setText(find("#whose"), `${status.name} · ${about.source}`);
  announce({ good: "advising", wait: "advising", bad: "blind" }[tone], tone, status.status, cause, cure);

  const list = find("#health dl");
  const texts = facts(about, status).filter(([, value]) => value).flat();
  if (list.children.length !== texts.length) {
    list.replaceChildren(...texts.map((_, n) => element(n % 2 ? "dd" : "dt")));
  }
  texts.forEach((text, n) => setText(list.children[n], text));
}

export function showUnopened({ source, problem, fix }) {
  setText(find("#whose"), source);
  announce("gone", "bad", "No source", `The source can't be opened. ${problem}`,
    `${fix} The agent keeps trying, and gives no advice until then.`);
}

export function showAbsence(kind, heardAt) {
  const [label, cause, cure] = ABSENCES[kind];
  announce("gone", "bad", label, cause, heardAt ? `${cure} Last heard: ${moment(heardAt)}.` : cure);
}

/** `agent` is "advising", "blind" or "gone". The last two grey out what is no longer news. */
function announce(agent, tone, label, cause, cure) {
  document.body.dataset.agent = agent;
  document.title = tone === "good" ? "lullwatch" : `${label} · lullwatch`;
  setText(find("#state"), label);
  find("#notice").hidden = tone !== "bad";
  for (const id of ["#state", "#notice", "#diagnosis"]) find(id).dataset.tone = tone;
  for (const id of ["#notice", "#diagnosis"]) setMessage(find(id), cause, cure);
  if (agent === "gone") setText(find("#advice"), "No advice is being given.");
}

/** Headings and values. One with no value is left out. */
function facts(about, status) {
  const { frames, slot_ms, noise_floor_dbfs, skill, fallback_channels, trial_left_s } = status;
  const lines = Object.values(frames).reduce((a, b) => a + b);
  const joined = (...parts) => parts.filter(Boolean).join("; ");
  return [
    ["Lead", joined(
      `${duration(status.lead_slots * slot_ms)} ahead, for frames of ${duration(status.frame_slots * slot_ms)}`,
      isKnown(status.latency_99_ms) && `99% of lines take under ${duration(status.latency_99_ms)}`)],
    ["Late lines", `${count(frames.late)} of ${count(lines)}`],
    ["Advice to send", hits(status)],
    ["Our radio", radio(status)],
    ["KISS frames", kiss(status.kiss_frames)],
    ["Forecasts", joined(
      isKnown(skill) ? `${percent(Math.abs(skill))} ${skill < 0 ? "more" : "less"} error than a guess from the duty alone (Brier skill ${skill.toFixed(2)})`
        : "Too few bursts to score yet",
      fallback_channels && `the duty average stands in on ${fallback_channels} of the channels`)],
    ["Bundle", joined(`${status.model.slice(0, 12)}, ${status.recipe} recipe`,
      isKnown(trial_left_s) && `on trial for ${duration(1000 * trial_left_s)} more`,
      status.store_trouble)],
    ["Receiver", `${about.source}, ${about.receiver}`],
    ["Noise floor", isKnown(noise_floor_dbfs) && `${decibels(noise_floor_dbfs)} dBFS in the median channel`],
    ["Agent", `lullwatch ${status.versions.lullwatch}, up for ${duration(1000 * status.uptime_s)}`],
  ];
}

function hits({ tr_hit_share, collision_budget, tr_limit }) {
  const budget = `budget of ${percent(collision_budget, 1)}`;
  if (!isKnown(tr_hit_share)) return `No frame advised as safe to send (TR) has been scored yet against the ${budget}`;
  const side = tr_hit_share <= collision_budget ? "within" : "over";
  const pause = tr_limit ? "" : "; none is advised for now";
  return `Another sender hit ${percent(tr_hit_share, 2)} of the recent frames advised as safe to send (TR), ${side} the ${budget}${pause}`;
}

function kiss({ sent, received, ...dropped }) {
  if (sent === undefined) return "";
  const causes = Object.entries(dropped).filter(([, frames]) => frames)
    .map(([cause, frames]) => `${count(frames)} ${cause.replaceAll("_", " ")}`);
  return `${count(sent)} sent, ${count(received)} received; dropped: ${causes.join(", ") || "none"}`;
}

function radio({ orders, on_air_s, delivered, collisions }) {
  if (!orders.PLWT) return "It has announced no transmission";
  const sent = `${count(orders.PLWT)} transmissions, ${duration(1000 * on_air_s)} on air`;
  return delivered + collisions ? `${sent}; ${count(collisions)} of ${count(delivered + collisions)} lost` : sent;
}
