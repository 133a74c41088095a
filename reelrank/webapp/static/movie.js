// Votes without leaving the page, and watches for the vote to land.

import { keepFresh, load } from "./live.js";

const REFRESH_MS = { pending: 300, late: 2000, counted: 3000 };

const form = document.getElementById("your-rating");
const stars = [...form.querySelectorAll(".stars button")];
const status = document.getElementById("vote-status");
const failure = document.getElementById("vote-failure");
const address = `${form.action}?${new URLSearchParams({ movie_id: form.elements.movie_id.value })}`;
let sending = Promise.resolve();
let unanswered; // the rating of a vote that may have arrived although its reply did not
let state = form.dataset.state;
let pause = REFRESH_MS[state];

async function send(body) {
  try {
    await load(form.action, { method: "POST", body });
    failure.textContent = "";
  } catch (error) {
    unanswered = body.has("withdraw") ? "" : String(Number(body.get("rating")));
    failure.textContent = `Your vote did not go through. ${error.message}`;
  }
}

/** The stars are one stop for Tab; the arrow keys move within them. */
function placeTabStop() {
  const stop = stars.find((star) => star === document.activeElement) ?? form.querySelector("[aria-pressed=true]");
  for (const star of stars) star.tabIndex = star === (stop ?? stars[0]) ? 0 : -1;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form, event.submitter));
  if (body.has("withdraw")) status.focus(); // its button is about to be hidden, and a second Enter must not vote
  sending = sending.then(() => send(body)); // one at a time, so that the last click is the last vote
});

form.addEventListener("keydown", (event) => {
  const at = stars.indexOf(event.target);
  const moves = { ArrowLeft: at - 1, ArrowDown: at - 1, ArrowRight: at + 1, ArrowUp: at + 1, Home: 0, End: stars.length - 1 };
  if (at < 0 || event.altKey || event.metaKey || !(event.key in moves)) return;
  event.preventDefault();
  stars[moves[event.key]]?.focus();
  placeTabStop();
});

document.addEventListener("refreshed", () => {
  placeTabStop();
  if (form.dataset.rating === unanswered) failure.textContent = "";
  // A vote's rows are not written all at once, so one more quick look follows its landing.
  pause = Math.min(REFRESH_MS[state], REFRESH_MS[form.dataset.state]);
  state = form.dataset.state;
});

placeTabStop();
keepFresh(() => address, () => pause);
