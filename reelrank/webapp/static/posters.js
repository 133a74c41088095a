// Hides a poster that fails to load, so that the cover beneath it shows, and no broken-image icon.

const mark = (image, hasFailed) => image.matches?.(".cover img, .poster img") && image.toggleAttribute("data-failed", hasFailed);

for (const type of ["error", "load"]) document.addEventListener(type, (event) => mark(event.target, type === "error"), true);
for (const image of document.images) mark(image, image.complete && !image.naturalWidth);
