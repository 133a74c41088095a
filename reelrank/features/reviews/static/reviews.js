// Marks and reports a review without leaving the page, and keeps what is being typed.

import { keepDraft } from "./drafts.js";

const UNREACHABLE = "The site cannot be reached. Check your connection and try again.";

/** The server answers with the whole page. Only this card is taken from it, so that nothing else moves. */
async function changedCard(card, address, body) {
  const response = await fetch(address, { method: "POST", body, signal: AbortSignal.timeout(20_000) }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const changed = page.getElementById(card.id);
  if (!changed) throw new Error(page.getElementById("failure")?.textContent ?? UNREACHABLE);
  return changed;
}

async function sendInPlace(form, button) {
  const card = form.closest("article");
  card.querySelector("[role=alert]")?.remove();
  card.ariaBusy = "true";
  try {
    const address = button?.getAttribute("formaction") ?? form.action;
    const changed = await changedCard(card, address, new URLSearchParams(new FormData(form)));
    const actions = changed.querySelector("form");
    if (actions) form.replaceWith(actions);
    else card.replaceWith(changed);
    (actions ? card : changed).focus({ preventScroll: true }); // the button is gone, or disabled
  } catch (error) {
    card.append(Object.assign(document.createElement("p"), { role: "alert", textContent: error.message }));
  } finally {
    card.ariaBusy = null;
  }
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-in-place]")) return;
  event.preventDefault();
  if (!event.target.closest("[aria-busy]")) sendInPlace(event.target, event.submitter);
});

document.querySelectorAll("[data-draft]").forEach(keepDraft);
