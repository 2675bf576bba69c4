// The "Bookings" card: the send times that are promised, and how those before turned out.

import { count, duration, element, fullName, isKnown, percent, setChildren, setMessage } from "./text.js";

const LISTED = 8;

const card = document.querySelector("#bookings");

export function showBookings(about, { ahead, soonest, on_time, missed, expected_missed, untold, refused }) {
  card.hidden = !(ahead || on_time || missed || untold || refused);
  if (card.hidden) return;
  const results = [
    on_time + missed && `Nodes were heard on time in ${count(on_time)}, and missed in ${count(missed)}, `
      + `where ${expected_missed.toFixed(1)} misses were expected.`,
    untold && `${count(untold)} passed with no word of the result.`,
    refused && `${count(refused)} had to be refused.`,
  ];
  setMessage(card.querySelector(".callout"), `${count(ahead)} ahead.`, results.filter(Boolean).join(" "));
  setChildren(card.querySelector("ul"), soonest.slice(0, LISTED).map(({ start_ms, length_ms, channel, risk }) =>
    element("li",
      element("span", `${duration(length_ms)} on ${fullName(about, channel)}`),
      element("b", start_ms > 0 ? `in ${duration(start_ms)}` : "now"),
      element("small", isKnown(risk) ? `${percent(risk, 1)} risk of a collision` : "The risk is not known"))));
}
