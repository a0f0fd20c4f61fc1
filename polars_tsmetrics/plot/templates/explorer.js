// The dropdowns, the search box and the table of the charts over time. Vega gets only what is chosen.
const SEARCH_FROM = 12, MOST_OPTIONS = 5000, MOST_SUGGESTED = 12, MOST_TABLE_ROWS = 500;
const ZOOM_PAUSE = 80, FINER = 4, KEPT_LEVELS = 40;
const count = (n) => n.toLocaleString("en");
const unique = (values) => [...new Set(values)];
const position = (time) => (typeof time === "string" ? Date.parse(time) : time);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function unpack(text) {
  const bytes = Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// The rows of one chart, as archive.py has written them.
class Archive {
  #levels = new Map();

  static async open(settings) {
    return Object.assign(new Archive(), settings, await unpack(settings.index));
  }

  #level(series, level) {
    const text = this.chunks[this.chunk[series]][level];
    if (this.#levels.size > KEPT_LEVELS) this.#levels.clear();
    if (!this.#levels.has(text)) this.#levels.set(text, unpack(text));
    return this.#levels.get(text);
  }

  // The sequence that is nearest to the reader's choice, with the views that its series has.
  async find({ tsm_series, tsm_view, also }) {
    // A chart that lacks the chosen series stays on its own.
    if (this.series.includes(tsm_series)) this.place = this.series.indexOf(tsm_series);
    const series = this.place ?? 0;
    const { lines } = await this.#level(series, 0);
    const views = unique(lines.tsm_view.filter((_, i) => lines.tsm_series[i] === series));
    const view = views.find((own) => this.views[own] === tsm_view) ?? views[0];
    const labels = { tsm_series: this.series[series], tsm_view: this.views[view] };
    return { series, view, labels, also, views: views.map((own) => this.views[own]) };
  }

  // One level of a table. Rows lack their nulls, but for those of an added model, which mark it as drawn.
  async rows({ series, view, labels, also }, name, level, [low, high] = [-Infinity, Infinity]) {
    const table = (await this.#level(series, level))[name];
    if (!table) return [];
    const hidden = this.others.filter(({ model }) => model !== also).flatMap(({ columns }) => columns);
    const added = this.others.find(({ model }) => model === also)?.columns ?? [];
    const columns = Object.keys(table).filter((column) => !hidden.includes(column));
    const rows = [];
    for (let i = 0; i < table.tsm_series.length; i++) {
      if (table.tsm_series[i] !== series || table.tsm_view[i] !== view) continue;
      if (level > 0 && (position(table[this.time][i]) < low || position(table[this.time][i]) > high)) continue;
      const held = columns.filter((column) => table[column][i] !== null || added.includes(column) || column in {});
      const row = Object.fromEntries(held.map((column) => [column, table[column][i]]));
      rows.push(Object.assign(row, labels, { tsm_time: row[this.time] }));
    }
    return rows;
  }

  // An outline of the whole line, with as much detail in the range as a browser draws quickly.
  async lines(sequence, range, mostRows = this.mostRows) {
    let rows = await this.rows(sequence, "lines", 0);
    const [low, high] = range ?? [-Infinity, Infinity];
    const isInRange = (row) => position(row[this.time]) >= low && position(row[this.time]) <= high;
    let level = 0;
    while (level < rows[0].tsm_depth && FINER * rows.filter(isInRange).length <= mostRows) {
      const margin = (high - low) / 8;
      rows = rows.concat(await this.rows(sequence, "lines", ++level, [low - margin, high + margin]));
    }
    rows.sort((a, b) => position(a[this.time]) - position(b[this.time]));
    return { rows, isOutline: level < rows[0].tsm_depth };
  }
}

// One set of controls for all the archives of a figure. `redraw` draws the figure anew.
class Explorer {
  #turn = 0;

  constructor(archives, key, details, redraw) {
    Object.assign(this, { archives, key, details, redraw, selects: {} });
    this.names = unique(archives.flatMap((archive) => archive.series));
    this.nSeries = Math.max(...archives.map((archive) => archive.nSeries));
    this.others = archives.flatMap((archive) => archive.others);
    // A reader who comes back to the page finds what they chose.
    this.chosen = history.state?.[key] ?? { ...archives[0].first, also: "" };

    this.controls = element("div", { className: "controls" });
    this.#addSelect("tsm_series", "Series", this.names.slice(0, MOST_OPTIONS));
    if (this.nSeries >= SEARCH_FROM) this.#addSearch();
    this.#addSelect("tsm_view", "Show", unique(archives.flatMap((archive) => archive.views)));
    this.#addSelect("also", "Add a model", unique(["", ...this.others.map(({ model }) => model)]));
    this.found = element("p", { className: "note found", role: "status" });
    this.status = element("p", { className: "note" });
    details?.addEventListener("toggle", () => this.#fillTable());
  }

  // The values of Vega's parameters, and the rows of its datasets.
  async load() {
    const signals = [], datasets = [], notes = [], views = [];
    for (const archive of this.archives) {
      const sequence = await archive.find(this.chosen);
      const { rows, isOutline } = await archive.lines(sequence, archive.range);
      for (const [kind, name] of Object.entries(archive.dropdowns)) signals.push([name, sequence.labels[kind]]);
      for (const [name, table] of Object.entries(archive.datasets)) {
        datasets.push([name, table === "lines" ? rows : await archive.rows(sequence, table, 0)]);
      }
      notes.push(archive.note, isOutline ? "This is an outline. Zoom in for every point." : "");
      views.push(...sequence.views);
    }
    return { signals, datasets, notes, views };
  }

  // Brings the controls in line with what was loaded.
  reflect({ notes, views }) {
    if (!this.names.includes(this.chosen.tsm_series)) this.chosen.tsm_series = this.names[0];
    if (!views.includes(this.chosen.tsm_view)) this.chosen.tsm_view = views[0];
    this.status.textContent = unique(notes).join(" ").trim();
    for (const [kind, select] of Object.entries(this.selects)) {
      select.value = this.chosen[kind];
      if (select.selectedIndex < 0) select.add(new Option(this.chosen[kind], this.chosen[kind], true, true));
    }
    for (const option of this.selects.tsm_view ?? []) option.disabled = !views.includes(option.value);
  }

  attach(view) {
    this.view = view;
    this.#fillTable();
    let pause;
    for (const archive of this.archives) {
      archive.range = undefined;
      view.addSignalListener(archive.zoom, (_, zoomed) => {
        archive.range = Object.values(zoomed)[0]?.map(Number);
        clearTimeout(pause);
        if (archive.chunks.some((levels) => levels.length > 1)) pause = setTimeout(() => this.#update(), ZOOM_PAUSE);
      });
    }
  }

  async choose(changes) {
    Object.assign(this.chosen, changes);
    history.replaceState({ ...history.state, [this.key]: this.chosen }, "");
    if (!("tsm_series" in changes && await this.#hasRowsInView())) this.#endZoom();
    await ("also" in changes ? this.redraw() : this.#update());
    this.#fillTable();
  }

  async #hasRowsInView() {
    for (const archive of this.archives.filter(({ range }) => range)) {
      const rows = await archive.rows(await archive.find(this.chosen), "lines", 0);
      const [first, last] = [rows[0], rows.at(-1)].map((row) => position(row[archive.time]));
      if (last < archive.range[0] || first > archive.range[1]) return false;
    }
    return true;
  }

  // Vega takes a change of this dropdown for the end of a zoom.
  #endZoom() {
    if (!this.archives.some(({ range }) => range)) return;
    const dropdown = document.body.appendChild(element("input", { name: "tsm_view", hidden: true }));
    dropdown.dispatchEvent(new Event("change", { bubbles: true }));
    dropdown.remove();
    for (const archive of this.archives) archive.range = undefined;
  }

  show(series) {
    if (this.box) this.box.value = "";
    this.beforeSearch = undefined;
    this.#say(this.names.includes(series) ? [] : [this.#absence(series)]);
    if (this.names.includes(series)) return this.choose({ tsm_series: series });
  }

  async #update() {
    const turn = ++this.#turn;
    const loaded = await this.load();
    // A later choice may have overtaken this one.
    if (turn !== this.#turn) return;
    this.reflect(loaded);
    for (const [name, value] of loaded.signals) this.view.signal(name, value);
    for (const [name, rows] of loaded.datasets) this.view.data(name, rows);
    await this.view.resize().runAsync();
  }

  #addSelect(kind, title, options) {
    if (options.length < 2) return;
    const select = (this.selects[kind] = element("select", { name: kind, autocomplete: "off" }));
    for (const option of options) select.add(new Option(option || "none", option));
    select.addEventListener("change", (event) => {
      event.stopPropagation();
      if (kind === "tsm_series") this.show(select.value);
      else this.choose({ [kind]: select.value });
    });
    this.controls.append(element("label", {}, `${title} `, select));
  }

  #addSearch() {
    this.box = element("input", { type: "search", placeholder: "Find a series", autocomplete: "off" });
    this.box.setAttribute("aria-label", this.box.placeholder);
    this.box.addEventListener("input", () => this.#search(this.box.value));
    this.box.addEventListener("change", (event) => event.stopPropagation());
    this.controls.append(this.box);
  }

  // Only a whole name picks a series: a part of one may be that of a series which is not here.
  // Case does not matter, and nor do the slashes between the keys of a name.
  #search(text) {
    const wordsOf = (name) => name.toLowerCase().split(/[\s/]+/).filter(Boolean);
    const words = wordsOf(text), typed = words.join(" ");
    this.plain ??= this.names.map((name) => wordsOf(name).join(" "));
    this.beforeSearch ??= this.chosen.tsm_series;
    const match = this.names.includes(text) ? text : this.names[this.plain.indexOf(typed)];
    const series = match ?? this.beforeSearch;
    if (series !== this.chosen.tsm_series) this.choose({ tsm_series: series });
    if (!typed || match !== undefined) return this.#say([]);
    const found = this.names.filter((_, i) => words.every((word) => this.plain[i].includes(word)));
    if (!found.length) return this.#say([this.#absence(text.trim())]);
    const buttons = found.slice(0, MOST_SUGGESTED).map((name) => element("button", { onclick: () => this.show(name) }, name));
    const matches = found.length === 1 ? "1 name has" : `${count(found.length)} names have`;
    this.#say([this.#absence(text.trim()), ` ${matches} these words: `, ...buttons]);
  }

  #absence(name) {
    const share = this.names.length < this.nSeries ? `, which holds ${count(this.names.length)} of ${count(this.nSeries)} series` : "";
    return `No series is named “${name}” in this page${share}. The chart shows ${this.beforeSearch ?? this.chosen.tsm_series}.`;
  }

  #say(parts) {
    this.found.replaceChildren(...parts);
    this.box?.setAttribute("aria-invalid", parts.length > 0);
  }

  async #fillTable() {
    if (!this.details) return;
    const [archive] = this.archives, summary = this.details.firstElementChild;
    const which = Object.keys(archive.dropdowns).map((kind) => this.chosen[kind]).join(", ");
    summary.textContent = which ? `The numbers of ${which}` : "The numbers";
    if (!this.details.open) return;

    const turn = this.#turn;
    const { rows: all } = await archive.lines(await archive.find(this.chosen), undefined, Infinity);
    if (turn !== this.#turn) return;
    const hidden = archive.others.map(({ model }) => model).filter((model) => model !== this.chosen.also);
    const columns = archive.columns.filter(([, , model]) => !hidden.includes(model));
    // The past has no place here, and nor have the empty rows that break a line.
    const rows = all.filter((row) => typeof row.tsm_origin !== "boolean" && columns.some(([, column]) => row[column] != null));
    if (rows.length > MOST_TABLE_ROWS) summary.textContent += `: the last ${MOST_TABLE_ROWS} rows`;
    const asText = (value) => value?.toLocaleString("en", { maximumSignificantDigits: Math.abs(value) < 1e4 ? 6 : 15 }) ?? "–";
    const asTime = (time) => `${time}`.replace(/T00:00:00$/, "").replace(/T(\d\d:\d\d)(:00)?/, " $1");
    const cells = (row) => columns.map(([, column]) => element("td", { className: "number" }, asText(row[column])));
    const body = rows.slice(-MOST_TABLE_ROWS).map((row) =>
      element("tr", {}, element("th", { scope: "row" }, asTime(row[archive.time])), ...cells(row)));
    const head = columns.map(([name]) => element("th", { scope: "col", className: "number" }, name));
    const table = element("table", {},
      element("thead", {}, element("tr", {}, element("th", { scope: "col" }, "Time"), ...head)), element("tbody", {}, ...body));
    while (summary.nextSibling) summary.nextSibling.remove();
    this.details.append(element("div", { className: "scrolls", tabIndex: 0, role: "region", ariaLabel: "Table" }, table));
  }
}
