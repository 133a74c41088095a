// Keeps what has been typed into a [data-draft] form for as long as the tab lives, or until the server has taken it.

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

const keyOf = (form) => `draft ${new URL(form.action).pathname} ${form.dataset.draft}`;
const typedFields = (form) => [...form.querySelectorAll("textarea, select, input:not([type=hidden])")];
const changedFields = (form) => typedFields(form).filter((field) => valueOf(field) !== savedValueOf(field));

/** A draft is an edit of what the form was opened on. These fields name that, so the server can tell if it has changed. */
const openedOn = (form) => [...form.querySelectorAll("[data-opened-on]")];

/** A choice within [data-basis] is void once that changes, as stars are by a later rating. */
const basisOf = (form) => form.querySelector("[data-basis]")?.dataset.basis;

function voidChoices(form) {
  for (const field of form.querySelectorAll("[data-basis] select")) field.value = savedValueOf(field);
}

function fill(fields, values) {
  for (const field of fields.filter(({ name }) => name in values)) field[field.type === "checkbox" ? "checked" : "value"] = values[field.name];
}

export function dropDraft(form) {
  sessionStorage.removeItem(keyOf(form));
}

export function saveDraft(form) {
  const changed = changedFields(form);
  if (!changed.length) return dropDraft(form);
  const values = Object.fromEntries([...changed, ...openedOn(form)].map((field) => [field.name, valueOf(field)]));
  sessionStorage.setItem(keyOf(form), JSON.stringify({ ...values, basis: basisOf(form) }));
}

export function keepDraft(form) {
  const draft = JSON.parse(sessionStorage.getItem(keyOf(form)));
  let basis = basisOf(form);
  if (draft) {
    fill(typedFields(form), draft);
    if (draft.basis !== basis) voidChoices(form);
    if (changedFields(form).length) fill(openedOn(form), draft);
  }
  saveDraft(form); // they may have begun before this script came
  form.addEventListener("input", () => saveDraft(form));
  document.addEventListener("refreshed", () => {
    if (basis === basisOf(form) || form.closest("[aria-busy]")) return;
    basis = basisOf(form);
    voidChoices(form);
    saveDraft(form);
  });
}
