"use strict";
// Users' text reaches the page only as text nodes, or already escaped inside a figure.
const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId("content").textContent);
const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]] };

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function fillTable(id, { head, rows, more }) {
  const line = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, cell)));
  const body = element("tbody", ...rows.map((cells) => line("td", cells)));
  byId(id).replaceChildren(element("table", element("thead", line("th", head)), body));
  if (more) {
    const note = element("p", `and ${more.toLocaleString("en")} more`);
    note.className = "note";
    byId(id).append(note);
  }
  return [...body.rows];
}

function draw(id, figure, extra = {}) {
  // Plotly writes the zoom into the layout that it is given.
  const { data, layout } = structuredClone(figure);
  byId(id).style.height = `${layout.height}px`;
  Plotly.react(id, data, { ...layout, ...extra }, config);
}

function choose(place) {
  const outlier = content.outliers[place];
  lines.forEach((line) => line.removeAttribute("aria-current"));
  lines[place].setAttribute("aria-current", "true");
  byId("label").textContent = `${outlier.rank ?? "-"}. ${outlier.label}`;
  byId("reason").textContent = outlier.reason;
  byId("others").textContent = outlier.others;
  fillTable("explanation", outlier.explanation);
  const { data, layout } = outlier.figure;
  const whole = data.map((trace) => ({ ...data.find(({ name }) => name === trace.name), ...trace }));
  draw("neighbourhood", { data: whole, layout });
  const mark = { type: "line", x0: outlier.score, x1: outlier.score, yref: "paper", y0: 0, y1: 1 };
  draw("scores", content.scores, { shapes: outlier.score === null ? [] : [{ ...mark, line: { color: "#1f2933", width: 1.5, dash: "dot" } }] });
}

function step(event) {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by) return;
  event.preventDefault();
  const visible = lines.filter((line) => !line.hidden);
  visible[visible.indexOf(event.target) + by]?.focus();
}

function filter() {
  const wanted = byId("filter").value.toLowerCase();
  content.outliers.forEach(({ label, reason, others }, place) => {
    lines[place].hidden = !`${label} ${reason} ${others}`.toLowerCase().includes(wanted);
  });
}

byId("facts").append(...content.facts.map(([figure, name]) => element("div", element("b", figure), name)));
byId("map-limits").textContent = content.mapLimits;
Object.entries(content.tables).forEach(([id, table]) => fillTable(id, table));
const lines = fillTable("ranking", {
  head: ["rank", "row", "score", "subspace"],
  rows: content.outliers.map((o) => [o.rank ?? "-", o.label, o.score?.toFixed(2) ?? "not judged", o.subspace]),
});
lines.forEach((line, place) => {
  line.tabIndex = 0;
  line.addEventListener("focus", () => choose(place)); // by mouse, touch or keyboard
  line.addEventListener("keydown", step);
});
byId("filter").addEventListener("input", filter);
draw("map", content.map);
choose(0);
