// Shows the visitor's latest change as soon as it is counted.

import { keepFresh } from "./live.js";

const REFRESH_MS = 1000;

const heading = document.getElementById("heading");

keepFresh(() => location.href, () => ("waiting" in heading.dataset ? REFRESH_MS : Infinity));
