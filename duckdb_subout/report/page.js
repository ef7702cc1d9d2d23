// The page, from its content.
const content = JSON.parse(find("#content").textContent);

function findingLine({ finding_id: number, kind, description, predicate, row_count: rows, examples }) {
  const text = element("div", {},
    element("p", {}, element("span", { className: kind === "segment" ? "kind segment" : "kind" }, kind), description),
    element("p", { className: "where note" }, `${examples} · WHERE `, element("code", {}, predicate)));
  const own = content.alerts.items.filter(({ findings }) => findings.includes(number));
  const button = element("button", { hidden: !own.length, onclick: () => alerts.reset(number, own) },
    own.length < rows ? `Show the ${own.length} listed` : "Show rows");
  return element("li", {}, element("b", {}, number), text, button);
}

function followLink() {
  const address = new URLSearchParams(location.hash.slice(1));
  [alerts, accounts].forEach((queue) => queue?.follow(address));
}

Object.assign(find("#summary"), { textContent: content.summary.text, className: content.summary.mood });

find("#terms").hidden = content.summary.mood !== "wrong" && !content.findings.items.length;
const findings = content.findings.items.map(findingLine);
find("#findings").hidden = !findings.length;
find("#findings ol").append(...findings);
find("#findings").append(folded(findings));
find("#findings .export").onclick = () =>
  exportCsv("findings", [content.findings, ...content.findings.items].map(({ csv }) => csv).join(""));

const alerts = new Queue("alert", "Alerts", content.alerts);
const accounts = content.accounts && new Queue("account", "Accounts", content.accounts);
find("#accounts").hidden = !accounts;

find("#cells").hidden = !content.cells.rows.length;
fillTable(find("#cells .table"), content.cells);
find("#cells .export").onclick = () => exportCsv("cells", content.cells.csv);

Object.entries(content.tables).forEach(([id, table]) => fillTable(find(`#${id}`), table));
find("#clusters").hidden = !content.tables.clusters.rows.length;
find("#map-limits").textContent = content.mapLimits;
draw(find("#map"), content.map);
draw(find("#scores"), content.scores);

addEventListener("hashchange", followLink);
followLink();
