"use strict";
// Tables, plots and downloads. Users' text reaches the page only as text nodes, or already escaped
// inside a figure.
const FIRST_ROWS = 8;
const PLOT = { responsive: true, displayModeBar: false };
const find = (selector, within = document) => within.querySelector(selector);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Shows the first few of some elements, and returns a button for the others.
function folded(lines) {
  const button = element("button", { className: "more", hidden: lines.length <= FIRST_ROWS });
  const fold = (isFolded) => {
    lines.slice(FIRST_ROWS).forEach((line) => (line.hidden = isFolded));
    button.textContent = isFolded ? `Show ${(lines.length - FIRST_ROWS).toLocaleString("en")} more` : "Show fewer";
    button.setAttribute("aria-expanded", !isFolded);
    button.onclick = () => fold(!isFolded);
  };
  fold(true);
  return button;
}

function fillTable(holder, { head, rows, rest }) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const lines = rows.map((cells) => line("td", cells));
  const table = element("table", {}, element("thead", {}, line("th", head)), element("tbody", {}, ...lines));
  holder.replaceChildren(table, folded(lines), element("p", { className: "note" }, rest));
}

function draw(holder, figure) {
  const { data, layout } = structuredClone(figure); // plotly writes into what it is given
  holder.style.height = `${layout.height}px`;
  holder.style.minWidth = `${layout.meta?.width ?? 0}px`;
  holder.drawn = Plotly.newPlot(holder, data, layout, PLOT);
}

function download(name, href) {
  element("a", { href, download: name.replace(/[^\p{L}\p{N}.]+/gu, "-").slice(-100) }).click();
}

function exportCsv(name, text) {
  // The byte order mark tells Excel that it is UTF-8.
  download(`${name}.csv`, URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" })));
}
