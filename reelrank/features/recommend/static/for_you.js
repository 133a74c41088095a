// Rates without leaving the page. Every list that is fetched goes on record, so it looks again only while a vote is on its way.

import { followFilters } from "./filters.js";
import { keepFresh } from "./live.js";

const REFRESH_MS = { pending: 400, late: 3000, counted: Infinity };

const heading = document.getElementById("heading");
const failure = document.getElementById("vote-failure");
let sending = Promise.resolve();

async function send(address, body, card) {
  try {
    const response = await fetch(address, { method: "POST", body, redirect: "manual" });
    if (response.type !== "opaqueredirect") {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      throw new Error(page.getElementById("failure")?.textContent ?? "Try again.");
    }
    failure.textContent = "";
    heading.dataset.state = "pending";
  } catch (error) {
    card.classList.remove("sent");
    failure.textContent = `Your vote did not go through. ${error.message}`;
  }
}

document.getElementById("picks").addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  const card = form.closest("li");
  card.classList.add("sent");
  sending = sending.then(() => send(form.action, body, card));
});

followFilters(document.getElementById("filters"));
keepFresh(() => location.href, () => REFRESH_MS[heading.dataset.state]);
