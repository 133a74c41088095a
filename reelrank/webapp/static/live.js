// Keeps a page current. The server renders it again, and each [data-live] part is changed in place to match,
// so that focus stays where it is and the chart's bars can move.

const UNREACHABLE = "The site cannot be reached. Check your connection and try again.";

const NOT_THE_SERVERS = ["tabindex", "data-failed", "open"]; // scripts set the first two, and the visitor the last

let latest = 0;
let underWay = 0;

/** Throws an Error whose message can be shown to the visitor. */
export async function load(url, options = {}) {
  const ticket = ++latest;
  underWay++;
  try {
    const response = await fetch(url, { ...options, signal: AbortSignal.timeout(20_000) }).catch(() => {
      throw new Error(UNREACHABLE);
    });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!page.querySelector("[data-live]")) throw new Error(page.getElementById("failure")?.textContent ?? UNREACHABLE);
    if (ticket === latest) show(page);
  } finally {
    underWay--;
  }
}

/** Loads `url()` whenever `interval()` milliseconds have passed, while the page is in view. */
export function keepFresh(url, interval) {
  let last = performance.now();
  setInterval(async () => {
    if (document.hidden || underWay || performance.now() - last < interval()) return;
    await load(url()).catch(() => {}); // what is on show stays, and the next turn tries again
    last = performance.now();
  }, 100);
}

function show(page) {
  document.title = page.title || document.title;
  const link = document.activeElement?.closest("[data-live] a[href]");
  const [address, home] = [link?.href, link?.closest("[data-live]")];
  for (const part of document.querySelectorAll("[data-live]")) match(part, page.getElementById(part.id) ?? part);
  if (link && !(link.isConnected && link.href === address)) refocus(home, address);
  document.dispatchEvent(new Event("refreshed"));
}

/** Focus stays with where a link leads, and not with its place, or Enter would open another movie. */
function refocus(part, address) {
  const link = [...part.querySelectorAll("a[href]")].find((other) => other.href === address);
  if (!link) part.tabIndex = -1;
  (link ?? part).focus({ preventScroll: true });
}

/** Changes `node` in place, until it is like `model`. */
export function match(node, model) {
  if (node.nodeName !== model.nodeName) return node.replaceWith(model.cloneNode(true));
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name) && !NOT_THE_SERVERS.includes(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value && name !== "open") node.setAttribute(name, value);
  }
  const children = [...node.childNodes];
  model.childNodes.forEach((child, index) => {
    if (children[index]) match(children[index], child);
    else node.append(child.cloneNode(true));
  });
  for (const extra of children.slice(model.childNodes.length)) extra.remove();
}
