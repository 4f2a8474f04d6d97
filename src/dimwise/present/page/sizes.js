const REACH = 4096n; // values that are tried from each starting point
const STRIDE = 720720n; // a multiple of the usual divisors, so that a slope measured over it is exact

/** The closest values of one field, below and above, at which all the conditions on it hold. */
function nearestLegal(model, field) {
  const roots = model.conditions.filter((c) => c.fields.includes(field) && c.holds !== null).map(({ node }) => node);
  const wanted = nodesUnder(model.nodes, ...roots);
  const at = (value) => evaluate(model.nodes, new Map(model.sizes).set(field.symbol, value), wanted);
  const given = model.sizes.get(field.symbol);
  // A limit may be far away, so the search also starts from where each comparison would turn if it were linear.
  const [here, ahead] = [at(given), at(given + STRIDE)];
  const compared = wanted.map((id) => model.nodes[id]).filter(([kind]) => kind === ">=" || kind === "==").map(([, id]) => id);
  const turns = compared.filter((id) => ahead[id] !== here[id]).map((id) => (here[id] * STRIDE) / (here[id] - ahead[id]));
  return [-1n, 1n].flatMap((direction) => {
    const starts = turns.map((turn) => turn * direction - REACH / 2n).filter((start) => start > 0n);
    for (const start of [1n, ...starts.sort((a, b) => Number(a - b)).slice(0, 4)]) {
      for (let distance = start; distance < start + REACH; distance++) {
        const values = at(given + direction * distance);
        if (roots.every((node) => values[node])) return [given + direction * distance];
      }
    }
    return [];
  });
}

/** The fields, the conditions on them, and what is wrong with the sizes that they hold. */
class Sizes {
  constructor(changed, select) {
    Object.assign(this, { changed, select });
  }

  show(model) {
    Object.assign(this, { model, edited: null });
    fill(byId("fields"), model.fields.map((field) => {
      const input = configured(make("input"), { type: "number", id: `size-${field.symbol}`, value: field.text });
      if (field.step !== "1") configured(input, { min: field.offset, step: field.step });
      input.oninput = () => this.enter(field, input.value);
      return [configured(make("label", field.label), { htmlFor: input.id }), input, make("code.faint", field.note)];
    }));
  }

  enter(field, text) {
    field.text = text;
    this.edited = field;
    this.changed(field);
  }

  draw() {
    const { broken, missing, conditions, limits, fields, understood } = this.model;
    const passed = broken.length ? [] : limits.filter(({ holds }) => holds === false);
    const legal = passed.length ? ["runs, but past a limit", "past"] : [understood ? "legal" : "legal, as far as is known", ""];
    const [textContent, className] = (
      broken.length ? ["not a legal input", "broken"] : missing.length ? ["enter whole numbers", "undecided"] : legal
    );
    configured(byId("verdict"), { textContent, className });
    const blamed = this.blamed();
    for (const field of fields) {
      byId(`size-${field.symbol}`).setAttribute("aria-invalid", missing.includes(field) || blamed.includes(field));
    }
    const shown = [...conditions, ...limits].filter(({ holds, evident }) => holds === false || !evident);
    fill(byId("conditions"), shown.map(({ text, holds, beyond }) => {
      if (holds === null) return make("code.chip.undecided", `? ${text} (undecided)`);
      return holds ? make("code.chip", `\u2713 ${text}`) : make(beyond ? "code.chip.past" : "code.chip.broken", `\u2717 ${text}`);
    }));
    const cause = broken.length > 0 && this.model.facts.find((fact) => fact.broken && fact.site);
    fill(byId("complaints"), [
      blamed.slice(0, 3).map((field) => this.complaint(field)),
      cause && button(".link", () => this.select(cause.site), make("span.faint", factOrigin(this.model, cause))),
      passed.slice(0, 3).map(({ text, site, beyond }) => (
        site && button(".link", () => this.select(site), "Past ", make("code", text), `, ${opAt(this.model, site)} ${beyond}.`)
      )),
    ]);
  }

  /** One field for each broken condition: the one that was typed last, if that is in it. */
  blamed() {
    const found = this.model.broken.map(({ fields }) => (fields.includes(this.edited) ? this.edited : fields.at(-1)));
    return [...new Set(found)].filter(Boolean);
  }

  complaint(field) {
    const condition = this.model.broken.find(({ fields }) => fields.includes(field));
    const take = (value) => {
      const input = configured(byId(`size-${field.symbol}`), { value });
      input.focus();
      this.enter(field, input.value);
    };
    const nearest = nearestLegal(this.model, field).map(String);
    const offers = nearest.map((value, i) => [i > 0 && " or ", button(".offer", () => take(value), value)]);
    return make(
      "p",
      make("code", field.input), ` is ${field.text}, which breaks `, make("code", condition.text), ". ",
      nearest.length ? ["Nearest legal size: ", offers] : "Changing only this size gave no legal input.",
    );
  }
}
