// Joins the agent's messages, and the keys, to the parts of the page.

import { showBookings } from "./bookings.js";
import { ChannelTable } from "./channels.js";
import { connect } from "./connection.js";
import { Focus } from "./focus.js";
import { showAbsence, showHealth, showUnopened } from "./health.js";
import { HistoryView } from "./history-view.js";
import { bindKeys } from "./keys.js";
import { showLink } from "./link.js";
import { NowView } from "./now-view.js";
import { Recording } from "./recording.js";

const focus = new Focus();
const now = new NowView(focus);
const table = new ChannelTable(focus);
const history = new HistoryView(focus);
let about, recording;

const handlers = {
  unopened(message) {
    showUnopened(message);
    history.follow();
  },
  about(message) {
    if (message.run !== about?.run) {
      about = message;
      recording = new Recording(about);
      document.body.classList.add("started");
      focus.reset(about.channels_hz.length);
      now.reset(about, recording);
      table.reset(about);
    }
    history.follow(about);
  },
  live: (message) => recording.add(message),
  summary(summary) {
    focus.advise(summary.status.channel);
    showHealth(about, summary.status);
    showLink(document.querySelector("#link"), summary.link);
    now.update(summary);
    table.update(summary);
    showBookings(about, summary.bookings);
  },
};

connect((message) => handlers[message.type](message), showAbsence);

const chartIn = (card) => (card?.id === "history" ? history : now);
bindKeys({
  " ": () => now.togglePause(),
  ArrowLeft: (card) => chartIn(card).step(-1),
  ArrowRight: (card) => chartIn(card).step(1),
  ArrowUp: (card) => chartIn(card).stepChannel(-1),
  ArrowDown: (card) => chartIn(card).stepChannel(1),
  Escape: () => focus.choose(null),
});
