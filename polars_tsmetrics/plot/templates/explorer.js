// The dropdowns, the search box and the table of a chart over time. Vega gets only what is chosen.
const SEARCH_FROM = 12, MOST_OPTIONS = 5000, MOST_SUGGESTED = 8, MOST_TABLE_ROWS = 500, ZOOM_PAUSE = 80;
const count = (n) => n.toLocaleString("en");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Vega expressions' results for each row, so that the table writes what the tooltips do.
async function evaluate(exprs, values) {
  const transform = [{ type: "formula", as: "results", expr: `[${exprs.join(", ")}]` }];
  const options = { mode: "vega", renderer: "none", actions: false, tooltip: false };
  const { view, finalize } = await vegaEmbed(element("div"), { data: [{ name: "rows", values, transform }] }, options);
  finalize();
  return view.data("rows").map((row) => row.results);
}

class Explorer {
  #turn = 0;

  static async open(settings, key, details) {
    const names = JSON.parse(new TextDecoder().decode(await inflate(settings.names)));
    const explorer = new Explorer({ ...settings, names, key, details });
    await explorer.#load();
    return explorer;
  }

  constructor(settings) {
    Object.assign(this, settings, { archive: new Archive(settings), selects: {} });
    // A reader who comes back to the page finds what they chose.
    const stored = history.state?.[this.key];
    const isValid = this.names.includes(stored?.series) && this.views.includes(stored.view);
    const series = this.names.includes(this.first.series) ? this.first.series : this.names[0];
    this.chosen = isValid ? stored : { series, view: this.first.view, also: "" };

    const others = this.others.map(([name]) => name);
    this.controls = element("div", { className: "controls" });
    this.#addSelect("series", "Series", this.names.slice(0, MOST_OPTIONS));
    if (this.total >= SEARCH_FROM) this.#addSearch();
    this.#addSelect("view", "Show", this.views);
    this.#addSelect("also", "Add a model", ["", ...others]);
    this.found = element("p", { className: "note found", role: "status" });
    this.status = element("p", { className: "note" });
    this.details?.addEventListener("toggle", () => this.#fillTable());
  }

  // The values of Vega's parameters, and the rows of its datasets.
  get state() {
    const signals = Object.entries(this.params).map(([kind, name]) => [name, this.chosen[kind]]);
    const labelled = (rows) => rows.map((row) => Object.assign(row, { series: this.chosen.series, view: this.chosen.view }));
    const rows = (table) => labelled(table === "lines" ? this.#drawn() : rowsOf(this.sequence[table]));
    return { signals, data: Object.entries(this.datasets).map(([name, table]) => [name, rows(table)]) };
  }

  attach(view) {
    this.view = view;
    this.#fillTable();
    let pause;
    view.addSignalListener(this.zoom, (_, { x }) => {
      this.range = x?.map(Number);
      clearTimeout(pause);
      if (this.sequence.lines.x.length > this.mostDrawn) pause = setTimeout(() => this.#handOver(), ZOOM_PAUSE);
    });
  }

  async choose(changes) {
    Object.assign(this.chosen, changes);
    if (!(await this.#load())) return;
    // Vega takes this event for the end of a zoom.
    if (this.range) dispatchEvent(new Event("change"));
    this.range = undefined;
    history.replaceState({ ...history.state, [this.key]: this.chosen }, "");
    await this.#handOver();
    this.#fillTable();
  }

  // False if a later choice has overtaken this one.
  async #load() {
    const turn = ++this.#turn, { series, view } = this.chosen;
    const sequence = await this.archive.sequence(this.names.indexOf(series), this.views.indexOf(view));
    if (turn !== this.#turn) return false;
    [this.sequence, this.chosen.view] = [sequence, this.views[sequence.view]];
    for (const [kind, select] of Object.entries(this.selects)) {
      select.value = this.chosen[kind];
      if (select.selectedIndex < 0) select.add(new Option(this.chosen[kind], this.chosen[kind], true, true));
    }
    for (const option of this.selects.view ?? []) option.disabled = !sequence.views.has(option.index);
    return true;
  }

  async #handOver() {
    const { signals, data } = this.state;
    for (const [name, value] of signals) this.view.signal(name, value);
    for (const [name, rows] of data) this.view.data(name, rows);
    await this.view.resize().runAsync();
  }

  // The past, then all rows. Of too many: an outline, in as much detail as the zoom leaves room for.
  #drawn() {
    const { lines: { x, detail }, past, rowAt } = this.sequence, counts = [];
    const [low, high] = this.range ?? [-Infinity, Infinity], margin = (high - low) / 8;
    const isNear = (i) => !(x[i + 1] < low - margin || x[i - 1] > high + margin);
    for (let i = 0; i < x.length; i++) if (isNear(i)) counts[detail[i]] = (counts[detail[i]] ?? 0) + 1;
    let level = 0, total = counts[0] ?? 0;
    while (level + 1 < counts.length && (total += counts[level + 1] ?? 0) <= this.mostDrawn) level++;
    const isOutline = level + 1 < counts.length;
    this.status.textContent = `${this.note} ${isOutline ? "This is an outline. Zoom in for every point." : ""}`.trim();

    const rows = rowsOf(past);
    if (rows.length) rows.at(-1).origin = 1;
    for (let i = 0; i < x.length; i++) if (!detail[i] || (detail[i] <= level && isNear(i))) rows.push(rowAt(i));
    return rows;
  }

  #addSelect(kind, title, options) {
    if (options.length < 2) return;
    const select = (this.selects[kind] = element("select", { name: kind, autocomplete: "off" }));
    for (const option of options) select.add(new Option(option || "none", option));
    select.addEventListener("change", (event) => {
      event.stopPropagation();
      if (kind === "series") this.show(select.value);
      else this.choose({ [kind]: select.value });
    });
    this.controls.append(element("label", {}, `${title} `, select));
  }

  show(series) {
    if (this.box) this.box.value = "";
    this.beforeSearch = undefined;
    this.#say(this.names.includes(series) ? [] : [this.#absence(series)]);
    if (this.names.includes(series)) return this.choose({ series });
  }

  #addSearch() {
    this.box = element("input", { type: "search", placeholder: "Find a series", autocomplete: "off" });
    this.box.setAttribute("aria-label", this.box.placeholder);
    this.box.addEventListener("input", () => this.#search(this.box.value));
    this.box.addEventListener("change", (event) => event.stopPropagation());
    this.controls.append(this.box);
  }

  // Only a whole name picks a series: a part of one may be that of a series which is not here.
  #search(text) {
    const typed = text.trim().toLowerCase();
    this.lower ??= this.names.map((name) => name.toLowerCase());
    this.beforeSearch ??= this.chosen.series;
    const match = this.names.includes(text) ? text : this.names[this.lower.indexOf(typed)];
    const series = match ?? this.beforeSearch;
    if (series !== this.chosen.series) this.choose({ series });
    if (!typed || match !== undefined) return this.#say([]);
    const similar = this.names.filter((_, i) => this.lower[i].includes(typed)).slice(0, MOST_SUGGESTED);
    const buttons = similar.map((name) => element("button", { onclick: () => this.show(name) }, name));
    this.#say([this.#absence(text.trim()), ...(buttons.length ? [" Similar names: ", ...buttons] : [])]);
  }

  #absence(name) {
    const share = this.names.length < this.total ? `, which holds ${count(this.names.length)} of ${count(this.total)} series` : "";
    return `“${name}” is not in this page${share}. The chart shows ${this.beforeSearch ?? this.chosen.series}.`;
  }

  #say(parts) {
    this.found.replaceChildren(...parts);
    this.box?.setAttribute("aria-invalid", parts.length > 0);
  }

  async #fillTable() {
    if (!this.details) return;
    const { lines, rowAt } = this.sequence, n = lines.x.length;
    const which = ["series", "view"].filter((kind) => kind in this.first).map((kind) => this.chosen[kind]).join(", ");
    const summary = this.details.firstElementChild;
    summary.textContent = `The ${n > MOST_TABLE_ROWS ? `last ${MOST_TABLE_ROWS} rows` : "numbers"}${which && ` of ${which}`}`;
    if (!this.details.open) return;

    const columns = [...this.columns, ...this.others.filter(([name]) => name === this.chosen.also)];
    const first = Math.max(n - MOST_TABLE_ROWS, 0);
    const all = Array.from({ length: n - first }, (_, i) => rowAt(first + i));
    const rows = all.filter((row) => Object.keys(row).length > 1);
    const numbers = columns.map(([, field]) => this.numberText.replaceAll("datum.value", `datum.${field}`));
    const turn = this.#turn, texts = await evaluate([this.timeText, ...numbers], rows);
    if (turn !== this.#turn) return;
    const head = columns.map(([name]) => element("th", { scope: "col", className: "number" }, name));
    const body = texts.map(([time, ...cells]) =>
      element("tr", {}, element("th", { scope: "row" }, time), ...cells.map((cell) => element("td", { className: "number" }, cell))));
    const table = element("table", {},
      element("thead", {}, element("tr", {}, element("th", { scope: "col" }, "Time"), ...head)), element("tbody", {}, ...body));
    while (summary.nextSibling) summary.nextSibling.remove();
    this.details.append(element("div", { className: "scrolls", tabIndex: 0, role: "region", ariaLabel: "Table" }, table));
  }
}
