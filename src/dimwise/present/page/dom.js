// Strings are only ever appended as text nodes, so nothing from the program can become markup.

const byId = (id) => document.getElementById(id);

/** `selector` is a tag and its classes, as in "span.faint". Children that are empty or false are left out. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  return fill(element, children);
}

function fill(element, children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const configured = (element, properties) => Object.assign(element, properties);
const button = (selector, onclick, ...children) => configured(make(`button${selector}`, ...children), { onclick });
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** The first few items, and how many more there are. */
function some(items, limit, show) {
  const rest = items.length - limit;
  return [items.slice(0, limit).map(show), rest > 0 && make("div.faint.entry", `and ${exactText(rest)} more`)];
}

const shapeLabel = (shape) => shape.text + (shape.elements ? ` = ${shape.dims?.length ? `[${shape.elements}]` : shape.elements}` : "");
