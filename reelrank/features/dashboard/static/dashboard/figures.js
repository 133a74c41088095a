// Each figure turns the dashboard's data into Plotly's traces and layout. One with no trace is not drawn.

const utc = (ms) => new Date(ms).toISOString();
const distinct = (values) => [...new Set(values)];
// Plotly reads tags in text.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function lines(points, ...series) {
  return series
    .filter(([field]) => points.some((point) => point[field] !== null))
    .map(([field, name, color, more]) => ({
      name,
      x: points.map((point) => utc(point.time_ms)),
      y: points.map((point) => point[field]),
      mode: points.length < 30 ? "lines+markers" : "lines",
      line: { color, width: 1.75 },
      marker: { size: 4 },
      ...more,
    }));
}

const overTime = { hovermode: "x unified", xaxis: { type: "date" } };

export const figures = {
  events: ({ history }, ink) => ({
    traces: lines(history, ["event_rate", "events", ink.own, { fill: "tozeroy", fillcolor: `${ink.own}22` }]),
    ...overTime,
  }),

  lag: ({ history }, ink) => ({
    traces: lines(history, ["lag", "events behind", ink.own], ["staleness_seconds", "oldest wait", ink.gold, { yaxis: "y2" }]),
    ...overTime,
    yaxis2: { overlaying: "y", side: "right", ticksuffix: " s", rangemode: "tozero", tickmode: "auto", showgrid: false, zeroline: false, automargin: true },
  }),

  requests: ({ history }, ink) => ({
    traces: lines(history, ["request_rate", "all", ink.own], ["error_rate", "server errors", ink.alarm]),
    ...overTime,
  }),

  latency: ({ history }, ink) => ({
    traces: lines(history, ["p50_ms", "median", ink.own], ["p95_ms", "95th percentile", ink.gold], ["p99_ms", "99th", ink.alarm]),
    ...overTime,
  }),

  runs({ builds }, ink) {
    const outcome = (run) => (["failed", "interrupted"].includes(run.status) ? "not finished" : run.kind);
    const colors = { batch: ink.own, scheduled: ink.gold, "not finished": ink.alarm };
    const traces = distinct(builds.map(outcome)).map((name) => {
      const runs = builds.filter((run) => outcome(run) === name);
      return {
        type: "bar",
        name,
        x: runs.map((run) => run.id),
        y: runs.map((run) => run.seconds),
        hovertext: runs.map((run) => `${run.kind}, ${run.status}, ${utc(run.started_ms).slice(0, 16).replace("T", " ")}`),
        marker: { color: colors[name] },
      };
    });
    const xaxis = { type: "category", categoryarray: builds.map((run) => run.id), tickprefix: "run ", range: [-0.5, Math.max(builds.length, 8) - 0.5] };
    return { traces, barmode: "overlay", xaxis };
  },

  quality({ quality }) {
    const traces = quality
      .map((rows) => [rows.source, Object.entries({ duplicate: rows.duplicates, ...rows.reasons }).filter(([, count]) => count)])
      .filter(([, reasons]) => reasons.length)
      .map(([source, reasons]) => ({
        type: "bar",
        orientation: "h",
        name: `from ${source}`,
        y: reasons.map(([reason]) => reason.replaceAll("_", " ")),
        x: reasons.map(([, count]) => count),
      }));
    return { traces, barmode: "stack", bargap: 0.45, xaxis: { showgrid: true }, yaxis: { categoryorder: "total ascending", showgrid: false } };
  },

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

  hits({ hit_rates }) {
    const traces = distinct(hit_rates.map((rate) => rate.model)).map((model) => {
      const days = hit_rates.filter((rate) => rate.model === model);
      return {
        name: plain(model),
        mode: "lines+markers",
        x: days.map((day) => day.date),
        y: days.map((day) => day.user_hit_rate),
        customdata: days.map((day) => [day.users, day.hit_rate, day.recommended]),
        hovertemplate: "%{y:.1%} of %{customdata[0]:,} users; %{customdata[1]:.2%} of %{customdata[2]:,} movies",
        marker: { size: 8, line: { width: days.map((day) => (day.window_complete ? 0 : 2)) }, symbol: days.map((day) => (day.window_complete ? "circle" : "circle-open")) },
      };
    });
    const days = distinct(hit_rates.map((rate) => rate.date));
    const xaxis = { type: "date", tickformat: "%b %e", ...(days.length < 8 && { tickvals: days }) };
    return { traces, hovermode: "x unified", xaxis, yaxis: { tickformat: ".0%", title: { text: "users with a hit" } } };
  },

  intervals({ experiments }, ink) {
    const colors = { better: ink.own, worse: ink.alarm };
    const traces = experiments.flatMap(({ name, arms }) =>
      arms
        .filter(({ comparison }) => comparison && comparison.low !== null)
        .map(({ model, result, comparison: { verdict, difference, low, high } }) => ({
          mode: "markers",
          x: [100 * difference],
          y: [`${plain(model)} against ${plain(arms[0].model)}<br>${plain(name)}`],
          error_x: { array: [100 * (high - difference)], arrayminus: [100 * (difference - low)], thickness: 2, width: 5 },
          marker: { size: 10, color: colors[verdict] ?? ink.quiet },
          hovertemplate: `${result}<extra></extra>`,
        })),
    );
    const xaxis = { showgrid: true, rangemode: "tozero", zeroline: true, zerolinecolor: ink.quiet, tickformat: "+" };
    return { traces, showlegend: false, xaxis, yaxis: { type: "category", range: [traces.length - 0.5, -0.5], showgrid: false } };
  },
};
