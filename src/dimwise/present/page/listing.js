const SPARE_ROWS = 8;
const SHAPES_ON_A_ROW = 4;
const INDEXED_AT_ONCE = 2000;

/** The program's lines. Only those in view are in the document. `choose` is told of a row that the reader picks. */
class Listing {
  constructor(choose, searched) {
    Object.assign(this, { choose, view: byId("listing"), search: byId("search"), selected: -1 });
    this.view.onscroll = () => this.draw();
    this.view.onkeydown = (event) => this.move(event);
    this.view.onclick = (event) => event.target.closest(".row") && choose(Number(event.target.closest(".row").dataset.row));
    this.search.oninput = () => {
      this.filter();
      searched();
    };
    new ResizeObserver(() => this.draw()).observe(this.view);
  }

  /** `marks` has the alert that is about each marked row. */
  show(model, marks) {
    Object.assign(this, { model, marks, searchable: [], selected: -1 });
    this.filter();
    this.index();
  }

  /** Prepares the lines for searching a slice at a time, so that the first keystroke does not have to. */
  index() {
    const end = Math.min(this.searchable.length + INDEXED_AT_ONCE, data.lines.length);
    for (let row = this.searchable.length; row < end; row++) {
      const shapes = this.shapesOn(row);
      const parts = [data.lines[row], ...shapes.map(shapeLabel), this.model?.ops[this.opsOn(row)[0]]?.place ?? ""];
      const text = parts.join(" ").toLowerCase();
      this.searchable.push({ shapes, text, tight: squeezed(text) });
    }
    clearTimeout(this.indexing);
    if (end < data.lines.length) this.indexing = setTimeout(() => this.index());
  }

  opsOn(row) {
    return this.model?.opsOnRow.get(row) ?? [];
  }

  /** The shapes of the first op on the line at each of its calls, or else of the arguments there. */
  shapesOn(row) {
    const ids = this.opsOn(row);
    const first = this.model?.ops[ids[0]];
    const own = first?.results.length ? ids.filter((id) => this.model.ops[id].name === first.name) : ids;
    return [...new Set(own.flatMap((id) => this.model.shown(id).map(({ shape }) => shape)))];
  }

  filter() {
    const tests = searchTests(this.model, this.search.value);
    this.rows = data.lines.map((_, row) => row);
    if (tests.length) {
      while (this.searchable.length < data.lines.length) this.index();
      this.rows = this.rows.filter((row) => tests.every((test) => test(this.searchable[row])));
    }
    const total = `${exactText(data.lines.length)} lines`;
    byId("matches").textContent = tests.length ? `${exactText(this.rows.length)} of ${total}` : total;
    this.draw();
    if (this.rows.includes(this.selected)) this.reveal(this.selected);
    else this.view.scrollTop = 0;
  }

  move(event) {
    const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    let place = this.rows.indexOf(this.selected) + direction;
    while (this.rows[place] !== undefined && !data.numbers[this.rows[place]]) place += direction;
    if (this.rows[place] !== undefined) this.choose(this.rows[place], "arrows");
  }

  /** Selects a row and scrolls to it. A search that hides it is cleared. */
  reveal(row) {
    this.selected = row;
    if (row >= 0 && !this.rows.includes(row)) {
      this.search.value = "";
      this.filter();
    }
    const top = this.rows.indexOf(row) * this.rowHeight;
    const { scrollTop, clientHeight } = this.view;
    const outside = top < scrollTop || top + this.rowHeight > scrollTop + clientHeight;
    if (row >= 0 && outside) this.view.scrollTop = top - clientHeight / 2;
    this.draw();
  }

  draw() {
    const height = (this.rowHeight = parseInt(getComputedStyle(this.view).getPropertyValue("--row")));
    byId("rows").style.height = `${this.rows.length * height}px`;
    const first = Math.max(0, Math.floor(this.view.scrollTop / height) - SPARE_ROWS);
    const count = Math.ceil(this.view.clientHeight / height) + 2 * SPARE_ROWS;
    fill(byId("rows"), this.rows.slice(first, first + count).map((row, i) => this.line(row, first + i)));
  }

  line(row, place) {
    const shapes = this.shapesOn(row);
    const cells = shapes.slice(0, SHAPES_ON_A_ROW).map((shape) => (
      [make("span.shape", shapeLabel(shape)), " ", make("span.faint", this.model.concrete(shape)), "  "]
    ));
    const [mark, text] = [this.marks.get(row), data.lines[row].trimStart()];
    const element = make(
      ["div.row", row === this.selected && "selected", mark?.severity].filter(Boolean).join("."),
      make("span.number", String(data.numbers[row] || "")),
      make("span.text", make("span.indent", data.lines[row].slice(0, -text.length)), text),
      make("span.shapes", cells, shapes.length > SHAPES_ON_A_ROW && "\u2026"),
    );
    element.dataset.row = row;
    element.style.top = `${place * this.rowHeight}px`;
    return configured(element, { title: mark?.message ?? "" });
  }
}
