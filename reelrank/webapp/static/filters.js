// Applies a form's filters as they change. Each choice is a step in the browser's history.

import { load } from "./live.js";

export function followFilters(form) {
  const unsent = new Set(); // the controls that the visitor is still at
  let hasFailed = false;

  function show() {
    unsent.clear();
    load(location.href).catch((error) => {
      hasFailed = true;
      form.querySelector("#faults").textContent = `The list below has not changed. ${error.message}`;
    });
  }

  function apply(event) {
    event.preventDefault();
    if (!form.reportValidity()) return;
    const { name, value } = event.submitter ?? {};
    if (name) form.querySelector(`input[name=${name}]`).value = value;
    const search = `?${new URLSearchParams([...new FormData(form)].filter(([, text]) => text))}`;
    if (search !== location.search) history.pushState(null, "", search);
    show();
  }

  /** A control that has been used no longer follows its markup, which says what the list is of. */
  function followList() {
    hasFailed = false;
    for (const control of form.querySelectorAll("input, select")) {
      const value = control.defaultValue ?? (control.querySelector("[selected]") ?? control.options[0]).value;
      if (!unsent.has(control) && control.value !== value) control.value = value;
    }
  }

  form.addEventListener("input", (event) => unsent.add(event.target));
  form.addEventListener("change", apply);
  form.addEventListener("submit", apply);
  document.addEventListener("refreshed", followList);
  addEventListener("popstate", show);
  addEventListener("online", () => hasFailed && show());
}
