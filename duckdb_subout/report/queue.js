// A ranked list with its filters, and the details of the chosen item: for alerts and for accounts.
const [LETTER, LINE] = [7, 22]; // pixels
const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

// A figure is stored without what its later panels share with the first.
function wholeFigure({ data, layout }) {
  return { data: data.map((trace) => ({ ...data.find(({ name }) => name === trace.name), ...trace })), layout };
}

// Each panel is a plot of its own, so that the panels wrap and every label gets the room it needs.
function drawPanels(holder, legend, figure) {
  [...holder.children].forEach((old) => old.drawn.then(() => Plotly.purge(old)));
  const { data, layout } = figure ? wholeFigure(figure) : { data: [] };
  const axes = [...new Set(data.map(({ xaxis }) => xaxis))];
  const labels = (axis) => layout[axis.replace(/^[xy]/, "$&axis")].ticktext ?? [];
  holder.replaceChildren(...axes.map((axis) => element("div", { className: labels(axis).length > 6 ? "wide" : "" })));
  axes.forEach((axis, place) => {
    // Labels that do not fit side by side are turned, and take height.
    const [across, up] = [axis, "y"].map((own) => Math.max(0, ...labels(own).map(({ length }) => length)));
    const isTurned = LETTER * (labels(axis).length * across + up) + 80 > holder.children[place].clientWidth;
    const height = Math.max(240, LINE * labels("y").length) + 60 + (isTurned ? LETTER * across : 0);
    const shared = Object.entries(layout).filter(([key]) => !key.startsWith("xaxis"));
    draw(holder.children[place], {
      data: data.filter(({ xaxis }) => xaxis === axis).map((trace) => ({ ...trace, xaxis: "x" })),
      layout: {
        ...Object.fromEntries(shared),
        xaxis: { ...layout[axis.replace("x", "xaxis")], domain: [0, 1], tickangle: isTurned ? -90 : "auto" },
        showlegend: false,
        height,
        margin: { ...layout.margin, t: 10, r: 25 },
      },
    });
  });
  legend.replaceChildren(...data.filter(({ xaxis }) => xaxis === "x").reverse().map(({ name, marker }) => {
    const mark = element("b", { style: `color: ${marker.color}` }, marker.symbol ? "◇ " : "● ");
    return element("span", {}, mark, name);
  }));
}

class Queue {
  constructor(name, title, { items, csv, note, columns }) {
    Object.assign(this, { name, items, columns, section: find(`#${name}s`), shown: [] });
    this.section.append(find("#queue").content.cloneNode(true));
    this.part("h2").textContent = this.part("ul").ariaLabel = title;
    this.part(".about").textContent = note;
    for (const item of items) {
      const figures = element("span", { className: "note" }, `rank ${item.rank} · score ${item.score}`);
      const text = [figures, element("b", {}, item.label), element("p", {}, item.reason)];
      item.line = element("li", { role: "option", className: item.isFlagged ? "flagged" : "" }, ...text);
      item.line.onclick = () => this.choose(item, true);
    }
    this.part("ul").append(...items.map(({ line }) => line));
    this.offer(".column", items.flatMap((item) => item.columns).sort(), (column) => column);
    this.offer(".finding", items.flatMap((item) => item.findings ?? []).sort((a, b) => a - b), (n) => `Finding ${n}`);
    this.part(".bar").oninput = this.part(".bar").onchange = () => this.filter();
    this.part("ul").onkeydown = (event) => this.step(event);
    this.part(".words").onkeydown = (event) => {
      if (["ArrowDown", "Enter"].includes(event.key)) this.step(event, 0);
    };
    this.part(".export").onclick = () => exportCsv(`${name}s`, csv + this.shown.map((item) => item.csv).join(""));
    this.part(".save").onclick = () => this.save();
    this.filter();
  }

  part(selector) {
    return find(selector, this.section);
  }

  offer(selector, values, label) {
    this.part(selector).append(...[...new Set(values)].map((value) => element("option", { value }, label(value))));
    this.part(selector).hidden = !values.length;
  }

  // A key stands for its item, a column's name for that column, and any other word for itself.
  search(text) {
    const plain = (own) => own.toLowerCase().replace(/(\d),(?=\d{3})/g, "$1");
    const isColumn = (word) => this.columns.some((column) => plain(column) === word);
    const has = (item, word) => isColumn(word)
      ? item.columns.some((column) => plain(column) === word)
      : plain([item.label, item.reason, ...item.table.rows.map((cells) => cells[1])].join("\n")).includes(word);
    const whole = plain(text.trim());
    const named = this.items.filter(({ id, key }) => [id, key].some((own) => plain(own) === whole));
    const words = isColumn(whole) ? [whole] : whole.split(/\s+/);
    return whole && named.length ? named : this.items.filter((item) => words.every((word) => has(item, word)));
  }

  filter() {
    const [words, column, finding] = [".words", ".column", ".finding"].map((own) => this.part(own).value);
    const matching = this.search(words).filter((item) =>
      (!column || item.columns.includes(column)) && (!finding || item.findings.includes(Number(finding))));
    this.shown = matching.filter((item) => item.isFlagged || this.part(".all").checked);
    this.items.forEach((item) => (item.line.hidden = !this.shown.includes(item)));
    const hidden = matching.length - this.shown.length;
    const nothing = words || column || finding ? "None matches." : "None is flagged.";
    this.part(".count").textContent = (this.shown.length ? `${this.shown.length} shown.` : nothing)
      + (hidden ? ` Hidden: ${hidden} not flagged.` : "");
    this.part(".queue").hidden = this.part(".export").disabled = !this.shown.length;
    if (!this.shown.includes(this.chosen)) this.choose(this.shown[0]);
  }

  // Clears the filters, but for one finding.
  reset(finding, wanted) {
    this.part(".words").value = this.part(".column").value = "";
    this.part(".finding").value = finding;
    this.part(".all").checked = wanted.some((item) => !item.isFlagged);
    this.filter();
    this.choose(wanted[0], true);
    this.section.scrollIntoView();
  }

  choose(item, byUser) {
    for (const own of this.items) {
      own.line.ariaSelected = own === item;
      own.line.tabIndex = own === item ? 0 : -1; // so that the list is one stop for the Tab key
    }
    const link = item && `#${this.name}=${encodeURIComponent(item.id)}`;
    if (byUser) {
      item.line.focus();
      history.replaceState(null, "", link);
    }
    if (item === this.chosen || !(this.chosen = item)) return;
    this.part("h3").textContent = item.label;
    this.part(".link").href = link;
    this.part(".reason").textContent = item.reason;
    this.part(".save").hidden = !item.figure?.data.length;
    fillTable(this.part(".table"), item.table);
    drawPanels(this.part(".panels"), this.part(".legend"), item.figure);
  }

  step(event, by = STEPS[event.key]) {
    if (by === undefined || !this.chosen) return;
    event.preventDefault();
    const place = Math.max(0, Math.min(this.shown.indexOf(this.chosen) + by, this.shown.length - 1));
    this.choose(this.shown[place], true);
  }

  async save() {
    const { figure, heading, label } = this.chosen;
    const { data, layout } = structuredClone(wholeFigure(figure));
    const picture = { data, layout: { ...layout, ...heading } };
    download(`${label}.png`, await Plotly.toImage(picture, { width: 1100, height: heading.height, scale: 2 }));
  }

  // Opens what the address names, if that is one of its items.
  follow(address) {
    const item = this.items.find(({ id, key }) => [id, key].includes(address.get(this.name)));
    if (item) this.reset("", [item]);
    else if (address.has(this.name)) {
      this.part(".count").textContent = `The link names ${address.get(this.name)}, which this report does not list.`;
      this.section.scrollIntoView();
    }
  }
}
