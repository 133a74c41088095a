// Shows the visitor's latest change as soon as it is counted, also when they come Back to the page.

import { keepFresh, load } from "./live.js";

const REFRESH_MS = 1000;

const heading = document.getElementById("heading");
const refresh = () => load(location.href).catch(() => {}); // what is on show stays

keepFresh(() => location.href, () => ("waiting" in heading.dataset ? REFRESH_MS : Infinity));
addEventListener("pageshow", (event) => event.persisted && refresh());
if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") refresh();
