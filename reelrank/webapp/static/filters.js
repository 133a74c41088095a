// Applies a form's filters as they change. Each choice is a step in the browser's history.

import { load } from "./live.js";

export function followFilters(form) {
  const show = () => load(location.href).catch(() => location.reload()); // which shows what is wrong

  function apply(event) {
    event.preventDefault();
    if (!form.reportValidity()) return;
    const { name, value } = event.submitter ?? {};
    if (name) form.querySelector(`input[name=${name}]`).value = value;
    const search = `?${new URLSearchParams([...new FormData(form)].filter(([, text]) => text))}`;
    if (search !== location.search) history.pushState(null, "", search);
    show();
  }

  form.addEventListener("change", apply);
  form.addEventListener("submit", apply);
  addEventListener("popstate", () => show().then(() => form.reset()));
}
