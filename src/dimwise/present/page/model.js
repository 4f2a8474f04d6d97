/**
 * One function's tables, and the numbers that they give at the chosen sizes.
 *
 * Calls of a function at the same shapes share its ops. So what is selected is a site: an array of the calls that lead
 * from the entry to an op, and then that op.
 */
class Model {
  constructor(data) {
    Object.assign(this, data);
    this.frames = data.frames.map(([name, inputs]) => ({ name, inputs, callers: [] }));
    this.ops = data.ops.map(([name, frame, row, place, rule, operands, results, inner, callee, plain]) => (
      { name: data.texts[name], place: data.texts[place], frame, row, rule, operands, results, inner, callee, plain }
    ));
    this.values = data.values.map(([name, shape, op]) => (
      { name, shape: data.shapes[shape], op, hidden: name.startsWith("%implicit.") }
    ));
    this.opsOnRow = new Map();
    this.ops.forEach((op, id) => {
      if (!this.opsOnRow.has(op.row)) this.opsOnRow.set(op.row, []);
      this.opsOnRow.get(op.row).push(id);
      if (op.callee !== undefined) this.frames[op.callee].callers.push(id);
    });
    for (const value of this.values.filter(({ hidden }) => !hidden)) {
      value.shape.first ??= value;
      value.shape.count = (value.shape.count ?? 0) + 1;
    }
    for (const condition of this.conditions) {
      const leaves = nodesUnder(this.nodes, condition.node).map((id) => this.nodes[id]);
      condition.fields = this.fields.filter(({ symbol }) => leaves.some(([kind, n]) => kind === "symbol" && n === symbol));
    }
    for (const field of this.fields) field.text = field.start;
    this.update();
  }

  /** Reads the fields' texts. A condition `holds` or not, or with null is undecided. */
  update() {
    const readable = this.fields.filter(({ text }) => /^-?\d{1,40}$/.test(text));
    this.missing = this.fields.filter((field) => !readable.includes(field));
    this.sizes = new Map(readable.map(({ symbol, text }) => [symbol, BigInt(text)]));
    this.numbers = evaluate(this.nodes, this.sizes);
    for (const condition of [...this.conditions, ...this.limits]) condition.holds = this.numbers[condition.node];
    for (const fact of this.facts) fact.broken = this.at(fact.node) === false;
    this.broken = this.conditions.filter(({ holds }) => holds === false);
    // The formulas hold only on legal inputs, so others get no numbers.
    if (this.broken.length) this.numbers = evaluate(this.nodes, new Map());
  }

  at(node) {
    return node === null ? null : this.numbers[node];
  }

  isDynamic(shape) {
    return !shape.dims || shape.dims.some((node) => this.nodes[node][0] !== "number");
  }

  /** Such as "8 x 128", or nothing where the formula is a number already. */
  concrete(shape) {
    if (!shape.dims || !this.isDynamic(shape) || this.broken.length) return "";
    const sizes = shape.dims.map((node) => this.at(node));
    return sizes.every((size) => size === null) ? "" : sizes.map((size) => size ?? "?").join("\u00d7");
  }

  bytes(shape) {
    return (shape.bounded ? "\u2264 " : "") + bytesText(this.at(shape.bytes));
  }

  /** The results that have a name in the program's text. */
  shown(op) {
    return this.ops[op].results.map((value) => this.values[value]).filter(({ hidden }) => !hidden);
  }

  /** Such as "stablehlo.add %12, line 40". */
  describe(op) {
    const { name, row } = this.ops[op];
    return [name, this.shown(op)[0]?.name].filter(Boolean).join(" ") + (data.numbers[row] ? `, line ${data.numbers[row]}` : "");
  }

  /** The site of `op` that stays within as many of the calls of `from` as it can. */
  siteOf(op, from = []) {
    const inside = new Map([[0, 0], ...from.map((call, depth) => [this.ops[call].callee, depth + 1])]);
    // A search outwards through the callers. `ways` has, for each frame, the op in it that leads on to `op`.
    const ways = new Map([[this.ops[op].frame, op]]);
    for (const frame of ways.keys()) {
      if (inside.has(frame)) {
        const site = [...from.slice(0, inside.get(frame)), ways.get(frame)];
        while (site.at(-1) !== op) site.push(ways.get(this.ops[site.at(-1)].callee));
        return site;
      }
      for (const call of this.frames[frame].callers) if (!ways.has(this.ops[call].frame)) ways.set(this.ops[call].frame, call);
    }
    return [op];
  }

  /** A site that may come from the address bar: itself if its calls lead to its op, or else null or another of that op. */
  checked(site) {
    if (!this.ops[site?.at(-1)]) return null;
    const leads = site.every((op, i) => this.ops[op] && this.ops[op].frame === (i ? this.ops[site[i - 1]].callee : 0));
    return leads ? site : this.siteOf(site.at(-1));
  }

  siteAt(step) {
    const calls = this.costs.calls.filter(([, start, end]) => start <= step && step < end);
    return this.checked([...calls.map(([op]) => op), this.costs.steps[step]]);
  }

  /** The steps at which a site's op runs. A call has those of its callee, and an argument the first of its function. */
  stepsOf(site) {
    let [from, to] = [0, this.costs.steps.length];
    for (const [depth, op] of site.entries()) {
      const call = this.costs.calls.find(([id, start, end]) => id === op && from <= start && end <= to);
      if (call) [, from, to] = call;
      else if (depth < site.length - 1) return [];
    }
    const { callee, plain, frame, results } = this.ops[site.at(-1)];
    const steps = Array.from({ length: to - from }, (_, i) => from + i);
    if (this.frames[frame].inputs.includes(results[0])) return [from];
    return callee !== undefined && plain ? steps : steps.filter((step) => this.costs.steps[step] === site.at(-1));
  }
}
