const LARGEST_TENSORS = 12;
const SIGNATURE_ROWS = 8;
const TOTALS = [
  ["peak_bytes", "Peak", bytesText],
  ["argument_bytes", "Arguments", bytesText],
  ["result_bytes", "Results", bytesText],
  ["flops", "FLOPs", countText],
];

const data = JSON.parse(byId("data").textContent);
const listing = new Listing(data, select);
const plot = new Plot(select);
const models = [];
let model = null;
let selected = -1;

function select(op) {
  if (!(op >= 0)) return;
  selected = op;
  listing.reveal(model.ops[op].row);
  plot.mark(op);
  showWhy();
  byId("why").scrollTop = 0;
}

function showWhy() {
  if (selected < 0) return fill(byId("why"), [make("p.faint", "Click a line of the program, a tensor or the plot.")]);
  return fill(byId("why"), explain(model, selected, data.lines[model.ops[selected].row], select));
}

function showAlerts() {
  const alert = (kind, title, text) => make(`div.alert${kind}`, make("strong", title), make("pre", text));
  const rest = model ? "\n\nThe rest of this page shows the program without the sizes that were given." : "";
  fill(byId("alerts"), [
    data.conflict && alert(".conflict", "The shapes conflict", data.conflict + rest),
    model?.unknownOps.length > 0 && alert("", "Ops without a rule", model.unknownOps.join(", ")),
    model?.warnings.length > 0 && alert("", "Warnings", model.warnings.join("\n")),
  ]);
}

function field([index]) {
  const symbol = model.symbols[index];
  const input = configured(make("input"), { type: "number", id: `size-${index}`, value: model.sizes.get(index) ?? "" });
  input.oninput = () => {
    const whole = /^-?\d{1,40}$/.test(input.value);
    if (whole) model.sizes.set(index, BigInt(input.value));
    else model.sizes.delete(index);
    input.setAttribute("aria-invalid", !whole);
    model.update();
    showNumbers();
  };
  const label = configured(make("label", symbol.name), { htmlFor: input.id });
  return [label, input, make("code.faint", symbol.definition ?? "run-time data")];
}

function showLegality() {
  const complete = model.sizes.size === model.fields.length;
  const verdict = !model.legal ? "not a legal input" : complete ? "legal" : "enter whole numbers";
  configured(byId("verdict"), { textContent: verdict, className: model.legal && complete ? "" : "broken" });
  const shown = model.conditions.filter((condition) => condition.broken || !condition.evident);
  fill(byId("conditions"), shown.map(({ text, broken }) => (
    make(broken ? "code.chip.broken" : "code.chip", `${broken ? "\u2717" : "\u2713"} ${text}`)
  )));
}

function signatureRows(noun, shapes, opOf) {
  const all = shapes.map((shape, position) => ({ shape, position }));
  const shown = all.length > SIGNATURE_ROWS ? all.filter(({ shape }) => model.isDynamic(shape)) : all;
  const rows = shown.map(({ shape, position }) => make(
    "tr",
    make("td.faint", opOf ? button("", () => select(opOf(position)), `${noun} ${position}`) : `${noun} ${position}`),
    make("td.mono.shape", shape.text),
    make("td.mono.faint", model.concrete(shape)),
  ));
  const rest = configured(make("td.faint", `${exactText(all.length - shown.length)} static`), { colSpan: 2 });
  return [rows, shown.length < all.length && make("tr", make("td.faint", `other ${noun}s`), rest)];
}

function showTensors() {
  const sized = model.shapes.map((shape) => [shape, model.at(shape.bytes)]).filter(([shape, bytes]) => shape.first && bytes);
  sized.sort(([, a], [, b]) => (a > b ? -1 : a < b ? 1 : 0));
  fill(byId("tensors"), !model.legal ? [] : sized.slice(0, LARGEST_TENSORS).map(([shape, bytes]) => {
    const bar = make("span.bar");
    bar.style.width = `${Math.max(1, Number((bytes * 100n) / sized[0][1]))}%`;
    const label = make("code", make("span.shape", shape.text), " ", shape.element, make("span.faint", ` \u00d7${shape.count}`));
    const row = button(".tensor", () => select(shape.first.op), make("span.pair", label, make("span", model.bytes(shape))), bar);
    return configured(row, { title: `${shape.count} of this shape; the first is ${shape.first.name}` });
  }));
}

function showNumbers() {
  const inputs = model.arguments.map((value) => model.values[value]);
  showLegality();
  fill(byId("signature"), [
    signatureRows("arg", inputs.map((value) => value.shape), (position) => inputs[position].op),
    signatureRows("result", model.results.map((shape) => model.shapes[shape])),
  ]);
  if (model.costs) {
    fill(byId("totals"), TOTALS.map(([key, label, text]) => {
      const number = model.at(model.costs.totals[key].node);
      return make("div", make("span.faint", label), configured(make("b", text(number)), { id: key, title: exactText(number) }));
    }));
    plot.show(model);
  }
  showTensors();
  showWhy();
  listing.draw();
}

function showFunction(index) {
  model = models[index] ??= new Model(data.functions[index]);
  selected = -1;
  byId("headline").textContent = model.headline;
  byId("assumes").textContent = model.assumes.length ? `Assumes: ${model.assumes.join("; ")}.` : "";
  byId("memory").hidden = !model.costs;
  fill(byId("fields"), model.fields.map(field));
  if (model.costs) {
    byId("notes").textContent = model.costs.notes.map(sentence).join(" ");
    fill(byId("formulas"), TOTALS.map(([key, label]) => [make("dt.faint", label), make("dd.mono", model.costs.totals[key].text)]));
  }
  showAlerts();
  listing.show(model);
  showNumbers();
  if (model.costs && plot.live.length) select(model.costs.steps[plot.peak]);
}

document.title = `${data.name} \u00b7 dimwise`;
byId("file").textContent = data.name;
if (data.functions.length) {
  fill(byId("entry"), data.functions.map(({ name }) => make("option", `@${name}`)));
  configured(byId("entry"), { hidden: data.functions.length < 2, onchange: (event) => showFunction(event.target.selectedIndex) });
  showFunction(0);
} else {
  byId("headline").hidden = byId("overview").hidden = byId("explanation").hidden = true;
  byId("program").className = "alone";
  showAlerts();
  listing.show(null);
}
