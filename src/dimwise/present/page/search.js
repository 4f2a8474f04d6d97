const squeezed = (text) => text.toLowerCase().replace(/\s+/g, "").replaceAll("\u00d7", "x");

/** The words of a query. Spaces do not divide what is in brackets, nor the sizes of "8 x 256". */
function wordsOf(query) {
  const words = [""];
  let depth = 0;
  for (const character of query.replace(/(?<=\d)\s*[x\u00d7]\s*(?=\d)/gi, "x")) {
    depth += "([".includes(character) - (depth > 0 && ")]".includes(character));
    if (depth === 0 && /\s/.test(character)) words.push("");
    else words[words.length - 1] += character;
  }
  return words.map(squeezed).filter(Boolean);
}

/** The ways to write a shape: by its formulas, and by its sizes at the values in the fields. */
function spellings(model, shape) {
  const formulas = squeezed(shape.text).slice(1, -1);
  const sizes = (model.concrete(shape) || (model.isDynamic(shape) ? "" : formulas)).split(/[\u00d7,]/).filter(Boolean);
  const lists = [formulas, sizes.join(",")].filter(Boolean);
  const bare = sizes.length > 1 ? [sizes.join("x"), `${sizes.join("x")}x${shape.element}`] : [];
  return [...lists.flatMap((list) => [`(${list})`, `[${list}]`, list.includes(",") && list]), ...bare];
}

/** For each word, a test of a row's text and shapes. A word that spells a shape finds only that shape, as a whole. */
function searchTests(model, query) {
  return wordsOf(query).map((word) => {
    const spelt = new Set(model?.shapes.filter((shape) => spellings(model, shape).includes(word)));
    const inText = /[([]/.test(word) ? ({ tight }) => tight.includes(word) : ({ text }) => text.includes(word);
    if (!spelt.size && !/^\d+(x\d+)+$/.test(word)) return inText;
    // Square brackets are also how MLIR writes lists.
    return (row) => row.shapes.some((shape) => spelt.has(shape)) || (word[0] === "[" && inText(row));
  });
}
