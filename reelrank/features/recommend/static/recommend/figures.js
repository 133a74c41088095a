// The chart of offline scores on the dashboard.

import { distinct, plain } from "../dashboard/figures.js";

export const figures = {
  scores({ models, live_model }) {
    const scored = models.filter((model) => Object.keys(model.scores).length);
    const names = distinct(scored.flatMap((model) => Object.keys(model.scores)));
    const traces = names
      .filter((name) => name !== "users" && !name.endsWith("_error"))
      .map((measure) => ({
        type: "bar",
        name: plain(measure).replaceAll("_", " "),
        x: scored.map(({ label }) => plain(label === live_model ? `${label} (live)` : label)),
        y: scored.map((model) => model.scores[measure] ?? null),
        error_y: { array: scored.map((model) => model.scores[`${measure}_error`] ?? 0), thickness: 1 },
      }));
    return { traces, bargap: 0.4, xaxis: { type: "category" }, yaxis: { hoverformat: ".4f" } };
  },
};
