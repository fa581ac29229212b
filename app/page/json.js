// Reads JSON without changing a number, and writes it for people.

const WIDTH = 46;
const SPREAD = ["graph", "functions", "args", "nodes", "results", "diagnostics"];

/** As `JSON.parse`, but a number that JavaScript would change is written again as it stood. */
export function parseExactly(text) {
  if (!/-0|\d{16}|\d[eE]/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" ? exactNumber(context?.source ?? value) : value,
  );
}

/** Those are -0.0, integers past 2^53, and what is too small for a float. */
export function exactNumber(source) {
  const value = Number(source);
  const isSafe = !Object.is(value, -0) && Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  if (isSafe && !underflows(source)) return value;
  if (JSON.rawJSON) return JSON.rawJSON(source);
  if (Math.abs(value) <= 2 ** 64) {
    throw new Error("This browser would change -0.0 or a large integer. Write it as a string.");
  }
  return value;
}

export function underflows(source) {
  return Number(source) === 0 && /^[^eE]*[1-9]/.test(source);
}

/** A value on one line if that is short, and otherwise spread. A list of numbers is wrapped. */
export function formatValue(value, indent = "", taken = 0) {
  if (!isContainer(value)) return JSON.stringify(value);
  const inner = `${indent}  `;
  const isList = Array.isArray(value);
  const [open, close] = isList ? "[]" : "{}";
  const items = Object.entries(value).map(([key, item]) => {
    const label = isList ? "" : `${JSON.stringify(key)}: `;
    return label + formatValue(item, inner, label.length);
  });
  const line = open + items.join(", ") + close;
  const fits = indent.length + taken + line.length <= WIDTH && !line.includes("\n");
  if (items.length === 0 || (indent && fits)) return line;
  const lines = isList && !value.some(isContainer) ? wrapped(items, WIDTH - inner.length) : items;
  return `${open}\n${inner}${lines.join(`,\n${inner}`)}\n${indent}${close}`;
}

/** One node to a line, as the service writes documents, so that `git diff` shows whole nodes. */
export function formatDocument(value, indent = "", isBodies = false) {
  const inner = `${indent}  `;
  const isList = Array.isArray(value);
  const items = Object.entries(value).map(([key, item]) => {
    const isSpread = (isList ? isBodies : SPREAD.includes(key)) && isContainer(item);
    const text = isSpread ? formatDocument(item, inner, key === "functions") : JSON.stringify(item);
    return `\n${inner}${isList ? "" : `${JSON.stringify(key)}: `}${text}`;
  });
  const [open, close] = isList ? "[]" : "{}";
  return items.length > 0 ? `${open}${items.join(",")}\n${indent}${close}` : open + close;
}

/** A key as a step of a JSON Pointer, and back. */
export const stepOf = (key) => key.replaceAll("~", "~0").replaceAll("/", "~1");
export const keyOf = (step) => step.replaceAll("~1", "/").replaceAll("~0", "~");

function isContainer(value) {
  return typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);
}

function wrapped(items, width) {
  const lines = [];
  for (const item of items) {
    if (lines.at(-1)?.length + item.length + 2 < width) lines.push(`${lines.pop()}, ${item}`);
    else lines.push(item);
  }
  return lines;
}
