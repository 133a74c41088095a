// Keeps what has been typed into a [data-draft] form for as long as the tab lives, or until the form is sent.

const member = document.getElementById("member")?.textContent ?? "";

// A visitor's drafts follow them as they sign in, but a member's are not for whoever comes next.
if (![null, "", member].includes(sessionStorage.getItem("drafts of"))) {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith("draft ")) sessionStorage.removeItem(key);
}
sessionStorage.setItem("drafts of", member);

const valueOf = (field) => (field.type === "checkbox" ? field.checked : field.value);

function savedValueOf(field) {
  if (field.type === "checkbox") return field.defaultChecked;
  return field.options ? (field.querySelector("[selected]")?.value ?? "") : field.defaultValue;
}

export function keepDraft(form) {
  const key = `draft ${new URL(form.action).pathname} ${form.dataset.draft}`;
  const fields = [...form.querySelectorAll("textarea, select, input:not([type=hidden])")];
  const wasRefused = document.getElementById("failure") !== null; // so none of what it shows is saved
  const draft = JSON.parse(sessionStorage.getItem(key)) ?? {};
  for (const field of fields.filter(({ name }) => name in draft)) {
    field[field.type === "checkbox" ? "checked" : "value"] = draft[field.name];
  }

  function save() {
    const changed = fields.filter((field) => wasRefused || valueOf(field) !== savedValueOf(field));
    if (changed.length) sessionStorage.setItem(key, JSON.stringify(Object.fromEntries(changed.map((field) => [field.name, valueOf(field)]))));
    else sessionStorage.removeItem(key);
  }

  save(); // they may have begun before this script came
  form.addEventListener("input", save);
  form.addEventListener("submit", () => sessionStorage.removeItem(key)); // a refusal brings the text back itself
}
