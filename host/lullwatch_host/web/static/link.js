// Whether lullwatch helps the link: one sentence, and the figures behind it. The agent words them.

import { element, setChildren, setMessage } from "./text.js";

const TONES = { gain: "good", worse: "bad" };

/** `target` holds a callout and a list. */
export function showLink(target, { finding, sentence, figures }) {
  const callout = target.querySelector(".callout");
  callout.dataset.tone = TONES[finding] ?? "plain";
  setMessage(callout, sentence, "");
  setChildren(target.querySelector(".figures"), figures.map(([label, value, detail]) =>
    element("li", element("span", label), element("b", value), element("small", detail))));
}
