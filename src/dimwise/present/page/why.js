const LISTED = 12;

const opAt = (model, site) => [model.ops[site.at(-1)].name, model.ops[site.at(-1)].place].filter(Boolean).join(" at ");
const factOrigin = (model, { verb, reason, site }) => (site ? `${opAt(model, site)} ${verb} it: ${reason}` : `given: ${reason}`);

/** Why the results of one op have their shapes: its rule, its operands, and the facts about their symbols. */
function explain(model, site, select) {
  const [id, calls] = [site.at(-1), site.slice(0, -1)];
  const op = model.ops[id];
  const frame = model.frames[op.frame];
  const results = op.results.map((value) => model.values[value]);
  const symbols = [...new Set(results.flatMap((value) => value.shape.symbols))];
  const position = frame.inputs.indexOf(op.results[0]);
  const own = model.facts.filter((fact) => fact.site?.at(-1) === id || (op.frame === 0 && fact.arguments.includes(position)));
  const others = model.facts.filter((fact) => !own.includes(fact) && fact.symbols.some((s) => symbols.includes(s)));
  const section = (title, items, show) => items.length > 0 && [make("h3", title), some(items, LISTED, show)];
  const link = (target, ...children) => (target ? button(".link", () => select(target), children) : make("div.entry", children));
  const named = (values) => values.filter((value) => !model.values[value].hidden);

  function result({ name, shape, hidden }) {
    const sizes = [model.concrete(shape), shape.element, shape.bytesText !== "0" && model.at(shape.bytes) !== null && model.bytes(shape)];
    return make(
      "div.result",
      make("code", !hidden && `${name} `, make("b.shape", shapeLabel(shape))),
      make("span.faint", sizes.filter(Boolean).join(" \u00b7 ")),
      /\D/.test(shape.bytesText) && make("code.faint", `${shape.bytesText} bytes`),
    );
  }

  /** Shows a value of the function that `path` leads to. */
  const valueIn = (path) => (index) => {
    const { name, shape, op: source } = model.values[index];
    const label = make("code", name, " ", make("span.shape", shapeLabel(shape)));
    const maker = make("span.faint", model.ops[source].name.split(" ")[0].split(".").pop());
    return button(".link.trace", () => select([...path, source]), make("span.pair", label, maker));
  };

  function sources() {
    const call = model.ops[calls.at(-1)];
    if (position < 0) return section(op.name.startsWith("argument") ? "Comes from" : "Operands", named(op.operands), valueIn(calls));
    return call?.plain && section("Comes from", named(call.operands.slice(position, position + 1)), valueIn(calls.slice(0, -1)));
  }

  /** The call that is shown leads out of the function. Another leads to this op as that call runs it. */
  function caller(call) {
    const current = call === calls.at(-1);
    const target = current ? calls : [...model.siteOf(call, calls), id];
    return link(target, make("code", model.describe(call)), make("span.faint", current ? " this call" : " another call"));
  }

  function symbol(index) {
    const { name, definition, why, site: source } = model.symbols[index];
    const told = definition === null && make("span.faint.reason", why, source && `; from ${opAt(model, source)}`);
    return link(source, make("code", make("span.shape", name), definition === null ? " is not known" : ` = ${definition}`), told);
  }

  const fact = (told) => link(told.site, make("code", told.text), make("span.faint.reason", factOrigin(model, told)));

  function neighbour(other) {
    const [value] = model.shown(other);
    return button(".chip.plain.mono", () => select(model.siteOf(other, calls)), `${value.name} ${value.shape.text}`);
  }

  const neighbours = op.row < 0 ? [] : model.opsOnRow.get(op.row).filter((other) => other !== id && model.shown(other).length);
  const callers = calls.length ? [calls.at(-1), ...frame.callers.filter((call) => call !== calls.at(-1))] : [];
  return [
    configured(make("code.title", op.name), { tabIndex: -1 }),
    make("div.faint", [`in @${frame.name}`, op.place].filter(Boolean).join(" \u00b7 ")),
    some(results, LISTED, result),
    section("Rule", model.rules[op.rule], ([reason, here]) => make("div.entry", reason, make("span.faint", here))),
    section("From inside", named(op.inner), valueIn(op.callee === undefined ? calls : site)),
    sources(),
    section("Called by", callers, caller),
    section("Symbols", symbols, symbol),
    section("Facts from here", own, fact),
    section("Facts about its symbols", others, fact),
    section("Also on this line, or at other calls", neighbours, neighbour),
    op.row >= 0 && [make("h3", "Text"), make("code.faint", data.lines[op.row].trim())],
  ];
}
