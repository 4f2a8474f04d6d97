const LISTED = 12;

/** Why the results of one op have their shapes: its rule, its operands, and the facts about their symbols. */
function explain(model, id, line, select) {
  const op = model.ops[id];
  const results = op.results.map((value) => model.values[value]);
  const symbols = [...new Set(results.flatMap((value) => value.shape.symbols))];
  const argument = results.length === 1 ? model.arguments.indexOf(op.results[0]) : -1;
  const own = model.facts.filter((fact) => fact.op === id || fact.arguments.includes(argument));
  const others = model.facts.filter((fact) => !own.includes(fact) && fact.symbols.some((s) => symbols.includes(s)));
  const section = (title, items, show) => items.length > 0 && [make("h3", title), some(items, LISTED, show)];
  const link = (target, ...children) => (
    target < 0 ? make("div.entry", children) : button(".link", () => select(target), children)
  );
  const origin = (target) => [model.ops[target].name, model.ops[target].place].filter(Boolean).join(" at ");

  function result({ name, shape }) {
    const sizes = [model.concrete(shape), shape.element, shape.bytesText !== "0" && model.bytes(shape)];
    return make(
      "div.result",
      make("code", name, " ", make("b.shape", shapeLabel(shape))),
      make("span.faint", sizes.filter(Boolean).join(" \u00b7 ")),
      /\D/.test(shape.bytesText) && make("code.faint", `${shape.bytesText} bytes`),
    );
  }

  function operand(index) {
    const { name, shape, op: source } = model.values[index];
    const label = make("code", name, " ", make("span.shape", shapeLabel(shape)));
    return link(source, make("span.pair", label, make("span.faint", model.ops[source].name.split(" ")[0].split(".").pop())));
  }

  function symbol(index) {
    const { name, definition, why, op: source } = model.symbols[index];
    const told = definition === null && make("span.faint.reason", why, source >= 0 && `; from ${origin(source)}`);
    return link(source, make("code", make("span.shape", name), definition === null ? " is not known" : ` = ${definition}`), told);
  }

  function fact({ text, verb, reason, op: source }) {
    const told = source < 0 ? `given: ${reason}` : `${origin(source)} ${verb} it: ${reason}`;
    return link(source, make("code", text), make("span.faint.reason", told));
  }

  function neighbour(other) {
    const [value] = model.ops[other].results.map((index) => model.values[index]);
    return button(".chip.plain.mono", () => select(other), `${value.name} ${value.shape.text}`);
  }

  const neighbours = op.row < 0 ? [] : model.opsOnRow.get(op.row).filter((o) => o !== id && model.ops[o].results.length);
  return [
    make("code.title", op.name),
    make("div.faint", [`in @${op.owner}`, op.place].filter(Boolean).join(" \u00b7 ")),
    some(results, LISTED, result),
    section("Rule", model.rules[op.rule], ([reason, here]) => make("div.entry", reason, make("span.faint", here))),
    section(op.name.startsWith("argument") ? "Comes from" : "Operands", op.operands, operand),
    section("From inside", op.inner, operand),
    section("Symbols", symbols, symbol),
    section("Facts from here", own, fact),
    section("Facts about its symbols", others, fact),
    section("Also on this line, or at other calls", neighbours, neighbour),
    line && [make("h3", "Text"), make("code.faint", line.trim())],
  ];
}
