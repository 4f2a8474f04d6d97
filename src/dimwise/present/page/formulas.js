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

const operandsOf = ([operator, ...rest]) => (operator === "number" || operator === "symbol" ? [] : rest);

/** The value of every node, or of those in `wanted`, given a Map from symbol to BigInt. A node refers only to those before it. */
function evaluate(nodes, symbols, wanted = nodes.keys()) {
  const values = [];
  for (const id of wanted) {
    const [operator, first] = nodes[id];
    const parts = operandsOf(nodes[id]).map((node) => values[node]);
    if (operator === "number") values[id] = BigInt(first);
    else if (operator === "symbol") values[id] = symbols.get(first) ?? null;
    else if (operator === "if") values[id] = parts[0] === null ? null : parts[parts[0] ? 1 : 2];
    else values[id] = parts.includes(null) ? null : OPERATORS[operator](parts);
  }
  return values;
}

/** The nodes that `roots` are computed from, and those, in order. */
function nodesUnder(nodes, ...roots) {
  const found = new Set(roots);
  for (const id of found) for (const operand of operandsOf(nodes[id])) found.add(operand);
  return [...found].sort((a, b) => a - b);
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
