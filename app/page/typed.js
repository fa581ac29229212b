// Reads what was typed, and says where it is wrong.
//
// `JSON.parse` will not do: it drops a repeated key, makes 0 of 1e-400, tells no key's place,
// and words its errors differently in each browser.

import { exactNumber, stepOf, underflows } from "./json.js";

const TOKEN = /[ \t\r\n]*("[^"\\\n]*(?:\\.[^"\\\n]*)*"|[\w.+-]+|[^]|$)/uy;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const WORDS = new Map([true, false, null].map((value) => [String(value), value]));

class TypingError extends Error {
  constructor(message, offset) {
    super(message);
    this.offset = offset;
  }
}

/** The `value`, and the `offsets` in the text of all its parts, by JSON Pointer. */
export function parseTyped(text) {
  const offsets = new Map();
  let [token, start, end] = ["", 0, 0];

  function advance() {
    TOKEN.lastIndex = end;
    [, token] = TOKEN.exec(text);
    [start, end] = [TOKEN.lastIndex - token.length, TOKEN.lastIndex];
  }
  function fail(message) {
    throw new TypingError(message, start);
  }
  function expected(what) {
    if (token === '"') fail("This string does not end on its line.");
    fail(`Expected ${what}, not ${token ? `‘${token.slice(0, 40)}’` : "the end of the text"}.`);
  }
  function take(mark) {
    if (token !== mark) return false;
    advance();
    return true;
  }
  function items(close, readItem) {
    const found = [];
    while (!take(close)) {
      if (found.length > 0 && !take(",")) expected(`‘,’ or ‘${close}’`);
      if (token === close) fail(`JSON has no comma before ‘${close}’.`);
      found.push(readItem(found.length));
    }
    return found;
  }
  function entry(pointer) {
    if (!/^"./.test(token)) expected("a key in double quotes");
    const key = string();
    const inner = `${pointer}/${stepOf(key)}`;
    if (offsets.has(inner)) fail(`The key ${token} stands twice in one object.`);
    offsets.set(inner, start);
    advance();
    if (!take(":")) expected("‘:’");
    return [key, value(inner)];
  }
  function string() {
    let read;
    try {
      read = JSON.parse(token);
    } catch {
      fail("This string holds a tab, or a backslash that starts no escape. Write \\t or \\\\.");
    }
    if (!read.isWellFormed()) fail("This string holds half of a surrogate pair.");
    return read;
  }
  function scalar() {
    if (/^"./.test(token)) return string();
    if (WORDS.has(token)) return WORDS.get(token);
    if (/^-?(NaN|Infinity)$/.test(token)) fail(`JSON has no bare ${token}. Write "${token}".`);
    if (!NUMBER.test(token)) expected("a value");
    if (underflows(token)) fail(`${token} is too small for any float, and would become 0.`);
    if (!Number.isFinite(Number(token))) fail(`${token} is too large for any float.`);
    return exactNumber(token);
  }
  function value(pointer) {
    if (!offsets.has(pointer)) offsets.set(pointer, start);
    if (take("{")) return Object.fromEntries(items("}", () => entry(pointer)));
    if (take("[")) return items("]", (index) => value(`${pointer}/${index}`));
    const read = scalar();
    advance();
    return read;
  }

  advance();
  const read = value("");
  if (token) expected("the end of the text");
  return { value: read, offsets };
}

/** Where in `text` a JSON Pointer leads, as far as it does. */
export function offsetOf(text, pointer) {
  try {
    const { offsets } = parseTyped(text);
    while (!offsets.has(pointer)) pointer = pointer.slice(0, Math.max(0, pointer.lastIndexOf("/")));
    return offsets.get(pointer);
  } catch {
    return 0;
  }
}

/** Every cause of `error`, each with its `offset` in `text` where it has one. */
export function faultsOf(error, text, typed, memberPointer) {
  const faults = error.diagnostics?.map(({ message, pointer }) => ({
    message,
    offset: typed.offsets.get(pointer?.slice(memberPointer.length)),
  })) ?? [error];
  return faults.map(({ message, offset }) => {
    if (offset === undefined) return { message };
    const lines = text.slice(0, offset).split("\n");
    const place = `Line ${lines.length}, column ${lines.at(-1).length + 1}`;
    return { message: `${place}: ${message}`, offset };
  });
}
