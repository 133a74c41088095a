// Turns the search field into a combobox that suggests movies as you type. "/" focuses it.

const PAUSE_MS = 100;
const SUGGESTIONS = 8;

const form = document.querySelector(".search");
const input = form.elements.title;
const list = form.querySelector("[role=listbox]");
const status = form.querySelector("[role=status]");
let movies = [];
let chosen = -1;
let timer;

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function option(movie, index) {
  const item = Object.assign(document.createElement("li"), { id: `suggestion-${index}` });
  const votes = `${movie.count.toLocaleString("en")} vote${movie.count === 1 ? "" : "s"}`;
  item.setAttribute("role", "option");
  item.append(element("strong", movie.title), " ", element("span", movie.year ?? ""), " ", element("small", votes));
  item.addEventListener("click", () => visit(movie));
  return item;
}

function visit(movie) {
  location.assign(`${form.action}?${new URLSearchParams({ movie_id: movie.movie_id })}`);
}

function choose(index) {
  chosen = index;
  [...list.children].forEach((item, at) => item.setAttribute("aria-selected", at === index));
  if (index < 0) input.removeAttribute("aria-activedescendant");
  else input.setAttribute("aria-activedescendant", list.children[index].id);
}

function expand(wanted) {
  list.hidden = !wanted || !movies.length;
  input.setAttribute("aria-expanded", !list.hidden);
  if (list.hidden) choose(-1);
}

async function suggest() {
  const q = input.value;
  const answer = await fetch(`${form.dataset.source}?${new URLSearchParams({ q, limit: SUGGESTIONS, lang: form.dataset.lang ?? "" })}`)
    .then((response) => response.json())
    .catch(() => ({})); // without suggestions the form still works
  if (q !== input.value) return;
  movies = answer.results ?? [];
  list.replaceChildren(...movies.map(option));
  status.textContent = q.trim() ? `Suggestions: ${movies.length}` : "";
  choose(-1);
  expand(document.activeElement === input);
}

input.addEventListener("input", () => {
  choose(-1);
  clearTimeout(timer);
  timer = setTimeout(suggest, PAUSE_MS);
});

input.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (movies.length && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
    expand(true);
    choose(event.key === "ArrowDown" ? (chosen + 1) % movies.length : (chosen > 0 ? chosen : movies.length) - 1);
  } else if (event.key === "Enter" && chosen >= 0) visit(movies[chosen]);
  else if (event.key === "Escape" && !list.hidden) expand(false);
  else return;
  event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select, textarea")) return;
  event.preventDefault();
  input.focus();
  input.select();
});

input.addEventListener("blur", () => expand(false));
list.addEventListener("mousedown", (event) => event.preventDefault()); // or the blur would close it before the click
input.setAttribute("role", "combobox");
input.setAttribute("aria-autocomplete", "list");
input.setAttribute("aria-controls", list.id);
expand(false);
