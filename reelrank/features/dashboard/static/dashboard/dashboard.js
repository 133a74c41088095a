// Draws the charts, and keeps them and the tables current.

import { match } from "../live.js";

const REFRESH_MS = 10_000;
const CONFIG = { responsive: true, displayModeBar: false, showTips: false };

const held = document.getElementById("held");
let fresh; // the page as the server last gave it

function colors() {
  const style = getComputedStyle(document.documentElement);
  const names = ["card", "ink", "quiet", "line", "gold", "own", "alarm"];
  return Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
}

function themed({ xaxis, yaxis, ...layout }, ink) {
  const axis = { gridcolor: ink.line, linecolor: ink.line, zeroline: false, automargin: true, ticklabelstandoff: 4 };
  return {
    uirevision: "kept", // a refresh leaves the zoom and the hidden series as they are
    paper_bgcolor: ink.card,
    plot_bgcolor: ink.card,
    colorway: [ink.own, ink.gold, "#5b84d6", "#b06ac4", ink.alarm, "#7f9c3a", ink.quiet],
    font: { family: getComputedStyle(document.body).fontFamily, color: ink.quiet, size: 12 },
    hoverlabel: { bgcolor: ink.card, font: { color: ink.ink } },
    margin: { t: 8, r: 12, b: 28, l: 44 },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    xaxis: { ...axis, showgrid: false, ...xaxis },
    yaxis: { ...axis, rangemode: "tozero", ...yaxis },
    ...layout,
  };
}

async function draw() {
  const shown = JSON.parse(document.getElementById("as-of").dataset.shown);
  const ink = colors();
  for (const chart of document.querySelectorAll("[data-figure]")) {
    const { figures } = await import(chart.dataset.script);
    const { traces, ...layout } = figures[chart.dataset.figure](shown, ink);
    chart.hidden = !traces.length;
    if (traces.length) Plotly.react(chart, traces, themed(layout, ink), CONFIG);
  }
}

/** Throws an Error whose message says why the page is not current. */
async function refresh() {
  // The address may hold a login, which fetch refuses.
  const address = location.origin + location.pathname + location.search;
  const response = await fetch(address, { signal: AbortSignal.timeout(3 * REFRESH_MS) }).catch(() => {
    throw new Error("The server is not answering, so these figures are old.");
  });
  if ([401, 403].includes(response.status)) {
    throw new Error("Your key is no longer accepted, so these figures are old. Reload the page, and sign in again.");
  }
  if (!response.ok) throw new Error(`The server answered with the error ${response.status}, so these figures are old.`);
  fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  showFresh();
  await draw();
}

/** A button must not change under a hand that is about to press it. What is held back for that is announced. */
function showFresh() {
  let isHeld = false;
  for (const region of document.querySelectorAll("[data-live]")) {
    const model = fresh.getElementById(region.id);
    if (region.querySelector("button:hover, button:focus") && region.textContent !== model.textContent) isHeld = true;
    else match(region, model);
  }
  held.hidden = !isHeld;
}

async function keepCurrent() {
  if (!document.hidden) {
    const stale = document.getElementById("stale");
    stale.textContent = await refresh().then(() => "", (error) => error.message);
    stale.hidden = !stale.textContent;
  }
  setTimeout(keepCurrent, REFRESH_MS);
}

draw();
for (const leaving of ["pointerout", "focusout"]) {
  document.addEventListener(leaving, () => held.hidden || requestAnimationFrame(showFresh));
}
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
setTimeout(keepCurrent, REFRESH_MS);
