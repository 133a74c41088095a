// Applies the filters as they change, and keeps the table current.

import { keepFresh, load } from "./live.js";

const REFRESH_MS = 2000;

const form = document.getElementById("filters");

function apply(event) {
  event.preventDefault();
  if (!form.reportValidity()) return;
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
  load(location.href).catch(() => location.reload()); // which shows what is wrong
}

form.addEventListener("change", apply);
form.addEventListener("submit", apply);
keepFresh(() => location.href, () => REFRESH_MS);
