// The charts of hit rates and experiments on the dashboard.

import { distinct, plain } from "../dashboard/figures.js";

export const figures = {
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
