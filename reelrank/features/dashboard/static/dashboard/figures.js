// Each figure turns the dashboard's data into Plotly's traces and layout. One with no trace is not drawn.

const utc = (ms) => new Date(ms).toISOString();
export const distinct = (values) => [...new Set(values)];
// Plotly reads tags in text.
export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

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
};
