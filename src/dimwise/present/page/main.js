const LARGEST_TENSORS = 12;
const SIGNATURE_ROWS = 8;
const TOTALS = [
  ["peak_bytes", "Peak", bytesText],
  ["deployed_bytes", "Deployed", bytesText],
  ["weight_bytes", "Weights", bytesText],
  ["argument_bytes", "Arguments", bytesText],
  ["result_bytes", "Results", bytesText],
  ["flops", "FLOPs", countText],
];

const data = JSON.parse(byId("data").textContent);
const address = new Address(restore);
const listing = new Listing(selectRow, () => remember("search"));
const sizes = new Sizes(resize, visit);
const plot = new Plot(select);
const models = [];
let model = null;
let selected = null; // a site

const totals = () => TOTALS.filter(([key]) => key in model.costs.totals);

function select(site, gesture) {
  if (!site) return;
  // The link that was followed is about to be replaced.
  const tracing = byId("why").contains(document.activeElement);
  showSelection(model.checked(site));
  if (tracing) (byId("why").querySelector(".trace") ?? byId("why").querySelector(".title")).focus({ preventScroll: true });
  remember(gesture);
}

/** For a link that is far from the listing on a narrow screen. */
function visit(site) {
  select(site);
  byId("code").scrollIntoView({ block: "nearest" });
}

/** Of the ops on the row, takes one that has a result, in a function that the selection is in if there is one. */
function selectRow(row, gesture) {
  const ids = listing.opsOn(row);
  if (!ids.length) {
    showSelection(null, row);
    return remember(gesture);
  }
  const frames = [model.ops[selected?.at(-1)]?.callee, ...(selected ?? []).map((op) => model.ops[op].frame)];
  const near = ids.filter((id) => frames.includes(model.ops[id].frame));
  const choices = near.length ? near : ids;
  return select(model.siteOf(choices.find((id) => model.shown(id).length) ?? choices[0], selected ?? []), gesture);
}

function showSelection(site, row = -1) {
  selected = site;
  listing.reveal(site ? model.ops[site.at(-1)].row : row);
  plot.mark(site && model.costs ? model.stepsOf(site) : []);
  showWhy();
  byId("why").scrollTop = 0;
}

function showWhy() {
  const hint = make("p.faint", "Click a line of the program, a tensor or the plot.");
  fill(byId("why"), selected ? explain(model, selected, select) : [hint]);
}

function resize(field) {
  model.update();
  showNumbers();
  remember(field);
}

/** A size's key is an identifier or names an argument, so the other keys start with "@". */
function remember(gesture) {
  const rest = {
    "@entry": data.functions.length > 1 && model.name,
    "@op": selected?.join("."),
    "@line": !selected && data.numbers[listing.selected],
    "@find": listing.search.value,
  };
  const fields = (data.runs ? model.fields : []).map(({ key, text }) => [key, text]);
  address.write([...fields, ...Object.entries(rest).filter(([, value]) => value)], gesture);
}

function restore(state) {
  const entry = Math.max(0, data.functions.findIndex(({ name }) => name === state.get("@entry")));
  if (data.functions.length) showFunction(entry, state);
  else listing.show(null, showAlerts());
  const row = state.has("@line") ? data.numbers.indexOf(Number(state.get("@line"))) : -1;
  const peak = row < 0 && data.runs && model.costs && plot.live.length ? model.siteAt(plot.peak) : null;
  showSelection(model?.checked(state.get("@op")?.split(".").map(Number)) ?? peak, row);
  listing.search.value = state.get("@find") ?? "";
  listing.filter();
}

/** Returns the alert for each row that one is about. An error wins over a warning. */
function showAlerts() {
  function line(row) {
    const go = () => {
      selectRow(row);
      listing.view.focus({ preventScroll: true });
      byId("code").scrollIntoView({ block: "nearest" });
    };
    return row >= 0 && [" ", button(".offer", go, `line ${data.numbers[row]}`)];
  }
  const note = ({ message, reason, row }) => make("div.note", message, line(row), reason && make("div.faint", reason));
  const item = ({ message, row, notes }) => (
    make("div.item", message, !notes.some((other) => other.row === row) && line(row), notes.map(note))
  );
  const box = (selector, title, alerts, footer) => (
    alerts.length > 0 && make(selector, make("strong", title), make("div.items", alerts.map(item)), footer)
  );
  const { unknownOps = [], warnings = [] } = model ?? {};
  const shown = data.runs ? "the program without the sizes that were given" : "the shapes if these ops are passed over";
  const rest = model && make("p.faint", `The rest of this page shows ${shown}.`);
  fill(byId("alerts"), [
    box("div.alert.conflict", "The shapes conflict", data.conflicts, rest),
    box("div.alert.unknown", "Ops without a rule", unknownOps, make("p.faint", "Only their declared types are known.")),
    box("div.alert", "Warnings", warnings),
  ]);
  const alerts = [...unknownOps, ...warnings, ...data.conflicts];
  return new Map(alerts.flatMap((alert) => [alert, ...alert.notes].map(({ row }) => [row, alert])));
}

function signatureRows(noun, shapes, names, opOf) {
  const all = shapes.map((shape, position) => ({ shape, position, label: names[position] ?? `${noun} ${position}` }));
  const shown = all.length > SIGNATURE_ROWS ? all.filter(({ shape }) => model.isDynamic(shape)) : all;
  const rows = shown.map(({ shape, position, label }) => make(
    "tr",
    make("td.faint", opOf ? button("", () => visit([opOf(position)]), label) : label),
    make("td.mono.shape", shape.text),
    make("td.mono.faint", model.concrete(shape)),
  ));
  const rest = configured(make("td.faint", `${exactText(all.length - shown.length)} static`), { colSpan: 2 });
  return [rows, shown.length < all.length && make("tr", make("td.faint", `other ${noun}s`), rest)];
}

function undecided() {
  const needs = model.broken.length ? "legal sizes" : `a value for ${model.missing.map(({ label }) => label).join(", ")}`;
  return make("span.faint", `Undecided: this needs ${needs}.`);
}

function showTensors() {
  const all = model.shapes.filter((shape) => shape.first).map((shape) => [shape, model.at(shape.bytes)]);
  const unranked = all.filter(([, bytes]) => bytes === null);
  if (model.broken.length || (model.missing.length && unranked.some(([shape]) => shape.bytes !== null))) return fill(byId("tensors"), [undecided()]);
  const sized = all.filter(([, bytes]) => bytes).sort(([, a], [, b]) => (a > b ? -1 : a < b ? 1 : 0));
  const rows = sized.slice(0, LARGEST_TENSORS).map(([shape, bytes]) => {
    const bar = make("span.bar");
    bar.style.width = `${Math.max(1, Number((bytes * 100n) / sized[0][1]))}%`;
    const label = make("code", make("span.shape", shape.text), " ", shape.element, make("span.faint", ` \u00d7${shape.count}`));
    const row = button(".tensor", () => visit([shape.first.op]), make("span.pair", label, make("span", model.bytes(shape))), bar);
    return configured(row, { title: `${shape.count} of this shape; the first is ${shape.first.name}` });
  });
  const left = unranked.length > 0 && `Not ranked, as their sizes are not known: ${unranked.slice(0, 4).map(([shape]) => shape.text).join(", ")}`;
  return fill(byId("tensors"), [left && make("div.faint.entry", left, unranked.length > 4 ? ", \u2026" : "."), rows]);
}

function showPeak() {
  const site = plot.live.length > 0 && model.siteAt(plot.peak);
  const known = site && [
    make("span.faint", model.costs.totals.peak_bytes.unknown ? "Of the values that are counted, the most is live at " : "Peak at "),
    button(".offer", () => visit(site), plot.peak ? model.describe(site.at(-1)) : "the start"),
    make("span.faint", site.length > 1 && ` in @${model.frames[model.ops[site.at(-1)].frame].name}`),
  ];
  fill(byId("peak"), [known || ((model.broken.length > 0 || model.missing.length > 0) && undecided())]);
}

function showNumbers() {
  const inputs = model.frames[0].inputs.map((value) => model.values[value]);
  sizes.draw();
  fill(byId("signature"), [
    signatureRows("arg", inputs.map((value) => value.shape), model.argumentNames, (position) => inputs[position].op),
    signatureRows("result", model.results.map((shape) => model.shapes[shape]), model.resultNames),
  ]);
  if (model.costs) {
    fill(byId("totals"), totals().map(([key, label, text]) => {
      if (model.costs.totals[key].unknown) return make("div", make("span.faint", label), configured(make("b", "unknown"), { id: key }));
      const number = model.at(model.costs.totals[key].node);
      return make("div", make("span.faint", label), configured(make("b", text(number)), { id: key, title: exactText(number) }));
    }));
    plot.show(model);
    showPeak();
  }
  showTensors();
  showWhy();
  if (listing.search.value) listing.filter(); // It may be for concrete sizes.
  else listing.draw();
}

function showFunction(index, state) {
  const changes = model !== (models[index] ??= new Model(data.functions[index]));
  model = models[index];
  selected = null;
  for (const field of model.fields) field.text = data.runs ? state.get(field.key) ?? field.start : "";
  model.update();
  byId("entry").selectedIndex = index;
  byId("headline").textContent = model.headline;
  byId("assumes").textContent = model.assumes.length ? `Assumes: ${model.assumes.join("; ")}.` : "";
  byId("memory").hidden = !model.costs;
  if (model.costs) {
    byId("notes").textContent = model.costs.notes.map(sentence).join(" ");
    fill(byId("formulas"), totals().map(([key, label]) => [make("dt.faint", label), make("dd.mono", model.costs.totals[key].text)]));
  }
  sizes.show(model);
  if (changes) listing.show(model, showAlerts());
  showNumbers();
}

document.title = `${data.name} \u00b7 dimwise`;
byId("file").textContent = data.name;
fill(byId("entry"), data.functions.map(({ name }) => make("option", `@${name}`)));
byId("entry").hidden = data.functions.length < 2;
byId("entry").onchange = (event) => {
  restore(new URLSearchParams({ "@entry": data.functions[event.target.selectedIndex].name }));
  remember();
};
byId("headline").hidden = byId("overview").hidden = !data.runs;
if (!data.functions.length) {
  byId("explanation").hidden = true;
  byId("program").className = "alone";
}
address.restore();
