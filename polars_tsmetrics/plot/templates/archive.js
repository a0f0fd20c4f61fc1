// Reads what archive.py has written.
const KEPT_CHUNKS = 400;

async function inflate(text) {
  const bytes = Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate-raw"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function columnOf(bytes, n, [width, first, unit]) {
  const values = new Float64Array(n);
  if (unit === 0) {
    const own = new Uint8Array(values.buffer);
    for (let b = 0; b < width; b++) for (let i = 0; i < n; i++) own[8 * i + b] = bytes[b * n + i];
    return values;
  }
  for (let i = 0, last = first; i < n; i++) {
    let word = 0;
    for (let b = width - 1; b >= 0; b--) word = 256 * word + bytes[b * n + i];
    values[i] = word ? (last += unit * (word % 2 ? (word - 1) / 2 : -word / 2)) : NaN;
  }
  return values;
}

class Archive {
  #chunks = new Map();

  constructor({ tables, chunkRows }) {
    Object.assign(this, { tables, chunkRows });
  }

  async #unpack(name, number) {
    const { chunks, rows } = this.tables[name], [layouts, text] = chunks[number];
    const bytes = await inflate(text), n = Math.min(this.chunkRows, rows - number * this.chunkRows);
    let at = 0;
    return layouts.map((layout) => columnOf(bytes.subarray(at, (at += layout[0] * n)), n, layout));
  }

  #chunk(name, number) {
    const key = `${name} ${number}`;
    if (this.#chunks.size > KEPT_CHUNKS) this.#chunks.clear();
    if (!this.#chunks.has(key)) this.#chunks.set(key, this.#unpack(name, number));
    return this.#chunks.get(key);
  }

  // Some rows of a table as columns, with the decimals of the `series` that they belong to.
  async read(name, start, size, series = {}) {
    const { fields } = this.tables[name], step = this.chunkRows, numbers = [];
    for (let n = Math.floor(start / step); fields.length && size && n * step < start + size; n++) numbers.push(n);
    const chunks = await Promise.all(numbers.map((number) => this.#chunk(name, number)));
    return Object.fromEntries(fields.map((field, f) => {
      const values = new Float64Array(size), decimals = series[`${name}.${field}`] ?? 0;
      chunks.forEach((chunk, c) => {
        const offset = numbers[c] * step - start;
        values.set(chunk[f].subarray(Math.max(-offset, 0), size - offset), Math.max(offset, 0));
      });
      const power = Number(`1e${Math.abs(decimals)}`);
      for (let i = 0; decimals && i < size; i++) values[i] = decimals > 0 ? values[i] / power : values[i] * power;
      return [field, values];
    }));
  }

  // The tables of one series in one of its views, or else in its first.
  async sequence(place, wanted) {
    const series = rowOf(await this.read("series", place, 1), 0);
    const all = await this.read("sequences", series.start, series.size);
    const own = rowOf(all, Math.max(all.view.indexOf(wanted), 0));
    const names = Object.keys(this.tables).filter((name) => `${name}_start` in own);
    const read = async (name) => [name, await this.read(name, own[`${name}_start`], own[`${name}_size`], series)];
    const tables = Object.fromEntries(await Promise.all(names.map(read)));

    const { lines, past } = tables;
    let [first, last] = [Infinity, -Infinity];
    for (const rows of [lines.row, past.row ?? []]) {
      for (let i = 0; i < rows.length; i++) if (rows[i] >= 0) (first = Math.min(first, rows[i])), (last = Math.max(last, rows[i]));
    }
    const values = await this.read("values", first, last - first + 1, series);
    const { row, detail, ...computed } = lines;
    past.row?.forEach((at, i) => at >= 0 && (past.y[i] = values.y[at - first]));
    delete past.row;
    const rowAt = (i) => rowOf(computed, i, row[i] >= 0 ? rowOf(values, row[i] - first) : {});
    return { ...tables, rowAt, view: own.view, views: new Set(all.view) };
  }
}

function rowOf(columns, i, row = {}) {
  for (const field in columns) if (!Number.isNaN(columns[field][i])) row[field] = columns[field][i];
  return row;
}

const rowsOf = (columns) => Array.from(Object.values(columns)[0], (_, i) => rowOf(columns, i));
