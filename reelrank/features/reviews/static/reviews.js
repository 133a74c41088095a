// Sends the forms of reviews, so that a failure leaves the page and what was typed as they are.

import { dropDraft, keepDraft, saveDraft } from "./drafts.js";

const UNREACHABLE = "The site cannot be reached. Check your connection and try again.";

/** Without an answer, the page is empty. The server redirects only once it has taken a form. */
async function post(form, button) {
  const options = { method: "POST", body: new URLSearchParams(new FormData(form, button)), signal: AbortSignal.timeout(20_000) };
  const parsed = (text) => new DOMParser().parseFromString(text, "text/html");
  try {
    const response = await fetch(button?.getAttribute("formaction") ?? form.action, options);
    return { page: parsed(await response.text()), next: response.redirected && new URL(response.url) };
  } catch {
    return { page: parsed("") };
  }
}

/** Only this card is taken from the answer, so that nothing else moves. */
function showInPlace(card, form, changed) {
  const actions = changed.querySelector("form");
  if (actions) form.replaceWith(actions);
  else card.replaceWith(changed);
  (actions ? card : changed).focus({ preventScroll: true }); // the button is gone, or disabled
}

function leaveFor(address) {
  const isHere = address.href === location.href.split("#")[0];
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload()); // Back would show the page as it was before the change
  address.hash = `review-${address.searchParams.get("review")}`; // `fetch` does not tell the fragment
  location.assign(address);
  if (isHere) location.reload();
}

/** A refusal also brings the parts that were out of date. */
function showRefusal(card, page) {
  const reason = page.getElementById("failure")?.childNodes ?? [UNREACHABLE];
  const note = Object.assign(document.createElement("div"), { role: "alert", className: "review-note", tabIndex: -1 });
  note.append(...reason);
  for (const part of page.querySelectorAll("[data-renewed]")) {
    const old = document.getElementById(part.id);
    old?.replaceWith(part);
    if (old === card) card = part;
  }
  const form = card.closest("form") ?? card.querySelector("form");
  form.after(note);
  if (form.dataset.draft) saveDraft(form);
  if (form.dataset.draft && card.matches("[data-renewed]")) keepDraft(form);
  note.focus();
}

async function send(form, button) {
  const card = form.closest("article") ?? form;
  card.ariaBusy = "true";
  const { page, next } = await post(form, button);
  if (form.nextElementSibling?.matches("[role=alert]")) form.nextElementSibling.remove();
  const changed = next && form.dataset.send === "in place" && page.getElementById(card.id);
  if (next && !changed) {
    dropDraft(form);
    return leaveFor(next); // and it stays busy, so that a second click sends nothing
  }
  card.ariaBusy = null;
  if (changed) showInPlace(card, form, changed);
  else showRefusal(card, page);
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-send]")) return;
  event.preventDefault();
  if (!event.target.closest("[aria-busy]")) send(event.target, event.submitter);
});

document.querySelectorAll("[data-draft]").forEach(keepDraft);
