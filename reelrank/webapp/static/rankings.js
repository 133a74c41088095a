// Keeps the table current.

import { followFilters } from "./filters.js";
import { keepFresh } from "./live.js";

const REFRESH_MS = 2000;

followFilters(document.getElementById("filters"));
keepFresh(() => location.href, () => REFRESH_MS);
