// The service's messages name edits and options. This puts them in the words of the page.

/** What the page calls each. */
export const LABELS = {
  drop_writes: "Drop unread writes",
  extract: "Keep only what it needs",
  force: "Force",
  freeze: "Freeze",
  infer_shapes: "Infer shapes",
  inference: "For inference",
  remove_stale_colocations: "Remove stale colocations",
  set_shape: "Set shape",
  set_value: "Set value",
  simplify: "Simplify",
  strip_asserts: "Remove assertions",
  strip_shapes: "Remove recorded shapes",
  tags: "Meta graph",
  unfuse: "Unfuse",
};

// The first alternative passes over a user's own text, which stands in quotes.
const TERM = /(?<!\w)'(?:[^'\\]|\\.)*'|`(\w+)`|--(force)\b/g;
const VALUE_FLAG = /--set-value (?:'([^']*)'|(\S+))/g;

export function inPageWords(message) {
  return message.replace(VALUE_FLAG, "$1$2").replace(TERM, (text, name, flag) => {
    return Object.hasOwn(LABELS, name ?? flag) ? `“${LABELS[name ?? flag]}”` : text;
  });
}

/** The edits and options that a message names. */
export function termsIn(message) {
  return [...message.matchAll(TERM)].map(([, name]) => name).filter(Boolean);
}

/** The `constant=value` pairs that a refusal suggests. */
export function valuesIn(message) {
  return [...message.matchAll(VALUE_FLAG)].map(([, quoted, bare]) => quoted ?? bare);
}
