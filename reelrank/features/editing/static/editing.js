// Takes away the note that a change is on its way, once it has arrived.

import { keepFresh } from "./live.js";

const REFRESH_MS = 1000;

const note = document.getElementById("waiting");
const movieId = document.querySelector("[name=movie_id]").value;

keepFresh(() => `?${new URLSearchParams({ movie_id: movieId })}`, () => (note.textContent ? REFRESH_MS : Infinity));
