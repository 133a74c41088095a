// Keeps the shelves of trending and new movies current.

import { keepFresh } from "./live.js";

const REFRESH_MS = 3000;

const { source } = document.getElementById("trending").dataset;

// Not while they are in use, or another movie would slip under the pointer.
const isInUse = () => document.querySelector("[data-live] .posters:is(:hover, :focus-within)");
keepFresh(() => source, () => (isInUse() ? Infinity : REFRESH_MS));
