// Takes a card's answer without leaving the page. The cards stay put until the visitor asks for a new list.

import { followFilters } from "./filters.js";
import { keepFresh, load } from "./live.js";

// Every list that is fetched goes on record, so the page looks again only while an answer is on its way.
const REFRESH_MS = { pending: 400, merging: 2000, late: 3000, counted: Infinity };
const AIMING_MS = 1000; // a pointer that has been still for longer is only resting

const heading = document.getElementById("heading");
const picks = document.getElementById("picks");
const renew = document.getElementById("renew");
let sending = Promise.resolve();
let hasAnswered = false;
let pointedAt = -Infinity;

async function post(body) {
  const options = { method: "POST", body, redirect: "manual", signal: AbortSignal.timeout(20_000) };
  const response = await fetch(location.href, options).catch(() => {
    throw new Error("Check your connection and try again.");
  });
  if (response.type === "opaqueredirect") return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  throw new Error(page.getElementById("failure")?.textContent ?? "Try again.");
}

function showAnswer(form, { name, value }) {
  const { dismiss, undo } = form.elements;
  const hadFocus = form.querySelector(".answer").contains(document.activeElement);
  for (const star of form.querySelectorAll(".stars button")) {
    star.classList.toggle("lit", name === "rating" && Number(star.value) <= Number(value));
  }
  for (const button of form.querySelectorAll("[name=rating]")) button.disabled = name === "dismiss";
  form.querySelector("[role=status]").textContent = { rating: `You gave ${value}.`, dismiss: "Left out.", undo: "" }[name];
  form.closest("li").classList.toggle("dismissed", name === "dismiss");
  undo.value = name;
  undo.hidden = name === "undo";
  dismiss.hidden = !undo.hidden;
  if (hadFocus) (undo.hidden ? dismiss : undo).focus();
}

// Undo takes the place of Not interested, so the second half of a double click would hit it.
picks.addEventListener("click", (event) => event.detail > 1 && event.target.closest(".answer") && event.preventDefault());

picks.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const { name, value } = event.submitter;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  const failure = form.querySelector(".failure");
  hasAnswered = true;
  renew.hidden = false;
  sending = sending.then(() => post(body)).then(
    () => {
      failure.textContent = "";
      showAnswer(form, { name, value });
    },
    (error) => {
      failure.textContent = `That did not go through. ${error.message}`;
      failure.scrollIntoView({ block: "nearest" });
    },
  );
});

renew.querySelector("button").addEventListener("click", async () => {
  await sending;
  await load(location.href).catch(() => location.reload()); // which shows what is wrong
  heading.tabIndex = -1;
  heading.focus();
});

function startAfresh() {
  hasAnswered = false;
  renew.hidden = heading.dataset.state === "counted";
}

startAfresh();
document.addEventListener("refreshed", startAfresh);
followFilters(document.getElementById("filters"));

// While the pointer moves over the cards or the keyboard is on them, a new list would put another movie under it.
picks.addEventListener("pointermove", () => (pointedAt = performance.now()));
const isInUse = () => hasAnswered || performance.now() - pointedAt < AIMING_MS || picks.matches(":focus-within");
keepFresh(() => location.href, () => (isInUse() ? Infinity : REFRESH_MS[heading.dataset.state]));
