// Formulas are evaluated on BigInt, with Python's floor division. null stands for a value that is not known.

function floorDivide(a, b) {
  if (b === 0n) return 0n;
  const quotient = a / b;
  return a % b !== 0n && (a < 0n) !== (b < 0n) ? quotient - 1n : quotient;
}

const OPERATORS = {
  "+": (parts) => parts.reduce((a, b) => a + b, 0n),
  "*": (parts) => parts.reduce((a, b) => a * b, 1n),
  "//": ([a, b]) => floorDivide(a, b),
  min: (parts) => parts.reduce((a, b) => (b < a ? b : a)),
  max: (parts) => parts.reduce((a, b) => (b > a ? b : a)),
  broadcast: (parts) => parts.find((size) => size !== 1n) ?? 1n,
  and: (parts) => parts.every(Boolean),
  or: (parts) => parts.some(Boolean),
  ">=": ([a]) => a >= 0n,
  "==": ([a]) => a === 0n,
  "!=": ([a]) => a !== 0n,
};

/** The value of every node, given a Map from symbol to BigInt. A node refers only to those before it. */
function evaluate(nodes, symbols) {
  const values = [];
  for (const [operator, ...rest] of nodes) {
    if (operator === "number") values.push(BigInt(rest[0]));
    else if (operator === "symbol") values.push(symbols.get(rest[0]) ?? null);
    else {
      const parts = rest.map((node) => values[node]);
      if (operator === "if") values.push(parts[0] === null ? null : parts[parts[0] ? 1 : 2]);
      else values.push(parts.includes(null) ? null : OPERATORS[operator](parts));
    }
  }
  return values;
}

function scaled(amount, base, units) {
  if (amount === null) return "\u2013";
  let number = Number(amount);
  let power = 0;
  for (; number >= base && power < units.length - 1; power++) number /= base;
  const digits = number >= 1e4 ? number.toExponential(2) : number >= 1000 ? Math.round(number) : Number(number.toPrecision(3));
  return `${digits} ${units[power]}`.trim();
}

const bytesText = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
const countText = (count) => scaled(count, 1000, ["", "k", "M", "G", "T", "P", "E"]);
const exactText = (number) => (number === null ? "not known" : number.toLocaleString("en-US"));

/** One function's tables, and the numbers that they give at the chosen sizes. */
class Model {
  constructor(data) {
    Object.assign(this, data);
    this.ops = data.ops.map(([name, owner, row, place, rule, operands, results, inner]) => (
      { name: data.texts[name], owner: data.texts[owner], place: data.texts[place], row, rule, operands, results, inner }
    ));
    this.values = data.values.map(([name, shape, op]) => ({ name, shape: data.shapes[shape], op }));
    this.opsOnRow = new Map();
    this.ops.forEach((op, id) => {
      if (!this.opsOnRow.has(op.row)) this.opsOnRow.set(op.row, []);
      this.opsOnRow.get(op.row).push(id);
    });
    for (const value of this.values) {
      value.shape.first ??= value;
      value.shape.count = (value.shape.count ?? 0) + 1;
    }
    this.sizes = new Map(data.fields.map(([symbol, value]) => [symbol, BigInt(value)]));
    this.update();
  }

  update() {
    this.numbers = evaluate(this.nodes, this.sizes);
    for (const condition of this.conditions) condition.broken = this.numbers[condition.node] === false;
    this.legal = !this.conditions.some((condition) => condition.broken);
    // The formulas hold only on legal inputs, so others get no numbers.
    if (!this.legal) this.numbers = evaluate(this.nodes, new Map());
  }

  at(node) {
    return node === null ? null : this.numbers[node];
  }

  isDynamic(shape) {
    return !shape.dims || shape.dims.some((node) => this.nodes[node][0] !== "number");
  }

  /** Such as "8 x 128", or nothing where the formula is a number already. */
  concrete(shape) {
    if (!shape.dims || !this.isDynamic(shape)) return "";
    const sizes = shape.dims.map((node) => this.at(node));
    return sizes.every((size) => size === null) || !this.legal ? "" : sizes.map((size) => size ?? "?").join("\u00d7");
  }

  bytes(shape) {
    return (shape.bounded ? "\u2264 " : "") + bytesText(this.at(shape.bytes));
  }
}
