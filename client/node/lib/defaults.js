// A function's own default arguments, which JavaScript shows only in its source.

/** Stands for a default that is an expression, and so is known only inside the call. */
export const COMPUTED = Object.freeze({});

const LEXEME = new RegExp(
  [
    /\/\/.*|\/\*[^]*?\*\//, // a comment
    /"(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'/,
    /`(?:\\[^]|\$\{(?:`[^`]*`|[^`}])*\}|[^`\\])*`/, // a template, and those directly in it
    /\/(?<=[=(,:[!&|?]\s*\/)(?:\\.|\[(?:\\.|[^\]\\])*\]|[^/\\[\n])+\//, // a regular expression
    /-?\d[\w.]*|[\p{ID_Continue}$]+|=>|\S/u,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gu",
);
const STRING = /^(?:"[^"\\]*"|'[^'\\]*'|`[^`\\$]*`)$/;
const JSON_WORD = /^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?)$/;

/**
 * Splits a list at its own commas.
 * @param {string[]} lexemes which start with the list's bracket
 */
function splitList(lexemes) {
  /** @type {string[][]} */
  const items = [[]];
  let depth = 0;
  for (const lexeme of lexemes.slice(1)) {
    if ("([{".includes(lexeme)) depth++;
    if (")]}".includes(lexeme) && depth-- === 0) break;
    if (lexeme === "," && depth === 0) items.push([]);
    else items[items.length - 1].push(lexeme);
  }
  return items;
}

/**
 * @param {string[]} item a parameter, or a property of a pattern
 * @returns {unknown} undefined if it has no default
 */
function readDefault(item) {
  const at = item.indexOf("=");
  const text = item.slice(at + 1).join(" ");
  if (at < 0 || text === "undefined" || text === "void 0") return undefined;
  if (STRING.test(text)) return text.slice(1, -1);
  return JSON_WORD.test(text) ? JSON.parse(text) : COMPUTED;
}

/** @param {Function} tool */
function readParameters(tool) {
  const source = Function.prototype.toString.call(tool);
  const lexemes = (source.match(LEXEME) ?? []).filter((lexeme) => !/^\/[/*]/.test(lexeme));
  const start = lexemes.findIndex((lexeme) => lexeme === "(" || lexeme === "=>");
  return lexemes[start] === "(" ? splitList(lexemes.slice(start)) : [[]];
}

/**
 * Whether its first parameter as a whole has a default, other than {}.
 * @param {Function} tool
 */
export function hasDefaultObject(tool) {
  const [first] = readParameters(tool);
  const end = first[0] === "{" ? splitList(first).flatMap((item) => [...item, ","]).length + 1 : 1;
  return first[end] === "=" && first.slice(end + 1).join("") !== "{}";
}

/**
 * @param {Function} tool
 * @param {readonly string[]} [names] of its parameters; else it takes one object
 * @returns {Record<string, unknown>}
 */
export function readDefaults(tool, names) {
  const parameters = readParameters(tool);
  const properties = parameters[0][0] === "{" ? splitList(parameters[0]) : [];
  const found = names
    ? names.map((name, at) => [name, readDefault(parameters[at] ?? [])])
    : properties.map((item) => [item[0]?.replace(/^["']|["']$/g, ""), readDefault(item)]);
  return Object.fromEntries(found.filter(([, value]) => value !== undefined));
}
