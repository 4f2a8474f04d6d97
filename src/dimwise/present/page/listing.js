const ROW_HEIGHT = 22;
const SPARE_ROWS = 8;
const SHAPES_ON_A_ROW = 4;
const INDEXED_AT_ONCE = 2000;

/** The program's lines. Only those in view are in the document. */
class Listing {
  constructor(data, select) {
    Object.assign(this, { data, select, view: byId("listing"), search: byId("search"), selected: -1 });
    this.view.onscroll = () => this.draw();
    this.view.onkeydown = (event) => this.move(event);
    this.view.onclick = (event) => this.choose(Number(event.target.closest(".row")?.dataset.row));
    this.search.oninput = () => this.filter();
    new ResizeObserver(() => this.draw()).observe(this.view);
  }

  show(model) {
    Object.assign(this, { model, searchable: [], selected: -1 });
    this.filter();
    this.index();
  }

  /** Prepares the lines for searching a slice at a time, so that the first keystroke does not have to. */
  index() {
    const end = Math.min(this.searchable.length + INDEXED_AT_ONCE, this.data.lines.length);
    for (let row = this.searchable.length; row < end; row++) {
      const parts = [this.data.lines[row], ...this.shapesOn(row).map(shapeLabel), this.opsOn(row)[0]?.place];
      this.searchable.push(parts.join(" ").toLowerCase());
    }
    clearTimeout(this.indexing);
    if (end < this.data.lines.length) this.indexing = setTimeout(() => this.index());
  }

  opsOn(row) {
    return (this.model?.opsOnRow.get(row) ?? []).map((id) => this.model.ops[id]);
  }

  /** The shapes of the first op on the line at each of its calls, or else of the arguments there. */
  shapesOn(row) {
    const ops = this.opsOn(row);
    const own = ops[0]?.results.length ? ops.filter((op) => op.name === ops[0].name) : ops;
    return [...new Set(own.flatMap((op) => op.results.map((value) => this.model.values[value].shape)))];
  }

  filter() {
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    this.rows = this.data.lines.map((_, row) => row);
    if (words.length) {
      while (this.searchable.length < this.data.lines.length) this.index();
      this.rows = this.rows.filter((row) => words.every((word) => this.searchable[row].includes(word)));
    }
    const total = `${exactText(this.data.lines.length)} lines`;
    byId("matches").textContent = words.length ? `${exactText(this.rows.length)} of ${total}` : total;
    byId("rows").style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.view.scrollTop = 0;
    this.draw();
  }

  choose(row) {
    const ids = this.model?.opsOnRow.get(row);
    if (ids) this.select(ids.find((id) => this.model.ops[id].results.length) ?? ids[0]);
  }

  move(event) {
    const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!direction || !this.model) return;
    event.preventDefault();
    let place = this.rows.indexOf(this.selected) + direction;
    while (this.rows[place] !== undefined && !this.model.opsOnRow.has(this.rows[place])) place += direction;
    this.choose(this.rows[place]);
  }

  reveal(row) {
    this.selected = row;
    if (row >= 0 && !this.rows.includes(row)) {
      this.search.value = "";
      this.filter();
    }
    const top = this.rows.indexOf(row) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.view;
    if (row >= 0 && (top < scrollTop || top + ROW_HEIGHT > scrollTop + clientHeight)) this.view.scrollTop = top - clientHeight / 2;
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.view.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const count = Math.ceil(this.view.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    fill(byId("rows"), this.rows.slice(first, first + count).map((row, i) => this.line(row, first + i)));
  }

  line(row, place) {
    const shapes = this.shapesOn(row);
    const cells = shapes.slice(0, SHAPES_ON_A_ROW).map((shape) => (
      [make("span.shape", shapeLabel(shape)), " ", make("span.faint", this.model.concrete(shape)), "  "]
    ));
    const element = make(
      row === this.selected ? "div.row.selected" : "div.row",
      make("span.number", String(this.data.numbers[row] || "")),
      make("span.text", this.data.lines[row]),
      make("span.shapes", cells, shapes.length > SHAPES_ON_A_ROW && "\u2026"),
    );
    element.dataset.row = row;
    element.style.top = `${place * ROW_HEIGHT}px`;
    return element;
  }
}
