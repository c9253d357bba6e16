/** The search language, as in netloupe/analysis/query. Both are tested with tests/analysis/query_vectors.json. */

import type { Form } from "../../protocol";

export class QueryError extends Error {}

export interface Term {
  source: string;
  negated: boolean;
  /** The field's name in lower case. Empty for a plain word. */
  field: string;
  relation: string;
  text: string;
  folded: string;
  isExact: boolean;
  pattern: RegExp | null;
  numbers: number[];
}

/** The layers to search. */
export interface Haystack {
  count: number;
  fieldNames: Iterable<string>;
  forms(layer: number, field: string): Form[] | undefined;
}

// A space after a comma does not end a term, so that a list can be copied from a layer's panel.
const TOKEN = /(?:, (?=\S)|[^\s"]|"[^"]*")+|"/g;
const FIELD = /^(\w[\w.]*|(?:"[^"]*")+)(<=|>=|!=|[:=<>])(.*)$/s;
const NUMBER = /^([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)([a-z]*)$/;
const UNITS = new Map(
  Object.entries({
    "": 1,
    k: 1e3,
    m: 1e6,
    g: 1e9,
    t: 1e12,
    kb: 1e3,
    mb: 1e6,
    gb: 1e9,
    kib: 2 ** 10,
    mib: 2 ** 20,
    gib: 2 ** 30,
  }),
);
/** Aliases of standard fields. A layer has its own field of such a name only if that differs from the standard one. */
const ALIASES = new Map(
  Object.entries({ type: "op", params: "parameters", pad: "padding", group: "groups" }),
);
const WORD_FIELDS = ["name", "op", "type", "writes", "weight", "dtype", "shape"];
const PATTERN_FIELDS = [...WORD_FIELDS, "attribute"];
const STANDARD_FIELDS = [
  ..."name op writes weight dtype shape attribute".split(" "),
  ..."kind category activation reads parameters macs bytes kernel stride dilation padding groups".split(" "),
];
const ORDERS: Record<string, ((a: number, b: number) => boolean) | undefined> = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
};

/** Normalises case, "×" and spaces after commas, for matching unquoted terms. */
const fold = (text: string) => text.toLowerCase().replaceAll("×", "x").replaceAll(", ", ",");
const isQuoted = (text: string) => /^".*"$/s.test(text);
/** Removes a term's quotation marks. Inside them, a doubled mark stands for one. */
const unquoted = (text: string) => (isQuoted(text) ? text.slice(1, -1).replaceAll('""', '"') : text);

export function parse(query: string): Term[] {
  const tokens: string[] = query.match(TOKEN) ?? [];
  if (tokens.includes('"')) throw new QueryError("A quotation mark is not closed.");
  return tokens.map(termOf);
}

function termOf(token: string): Term {
  const negated = token.startsWith("-") && token.length > 1;
  const source = negated ? token.slice(1) : token;
  const [, field, relation, raw] = FIELD.exec(source) ?? ["", "", ":", source];
  if (!raw && relation !== ":") throw new QueryError(`${source} needs a value after it.`);
  const isExact = isQuoted(raw);
  const text = unquoted(raw);
  const numbers = numbersOf(text);
  if (relation in ORDERS && numbers.length !== 1) {
    throw new QueryError(`${field}${relation} needs a number, such as 3, 0.5 or 10M.`);
  }
  const pattern = /^\/.+\/$/s.test(raw) ? patternOf(raw) : null;
  const name = unquoted(field).toLowerCase();
  return { source, negated, field: name, relation, text, folded: fold(text), isExact, pattern, numbers };
}

function patternOf(text: string): RegExp {
  try {
    return new RegExp(text.slice(1, -1), "i");
  } catch {
    throw new QueryError(`${text} is not a valid regular expression.`);
  }
}

function numbersOf(text: string): number[] {
  const parts = fold(text)
    .replace(/^[[\]()]+|[[\]()]+$/g, "")
    .split(/[x,]/);
  const numbers = parts.map((part) => {
    const match = NUMBER.exec(part);
    return match ? Number(match[1]) * (UNITS.get(match[2]) ?? Number.NaN) : Number.NaN;
  });
  return numbers.some(Number.isNaN) ? [] : numbers;
}

/** The indices of the layers that satisfy every term. */
export function select(terms: Term[], haystack: Haystack): number[] {
  const known = new Set([...STANDARD_FIELDS, ...haystack.fieldNames]);
  for (const { field, relation } of terms) {
    if (relation === ":" || known.has(field) || ALIASES.has(field)) continue;
    const alike = [...known].filter((name) => name.slice(0, 3) === field.slice(0, 3));
    const hint = alike.length ? ` Did you mean ${alike.sort().slice(0, 3).join(" or ")}?` : "";
    throw new QueryError(`No layer has a field named ${field}.${hint}`);
  }
  const found = [];
  for (let layer = 0; layer < haystack.count; layer++) {
    if (terms.every((term) => satisfies(haystack, layer, term) !== term.negated)) found.push(layer);
  }
  return found;
}

function satisfies(haystack: Haystack, layer: number, term: Term): boolean {
  const anyText = (fields: string[], test: (text: string) => boolean) =>
    fields.some((field) =>
      haystack.forms(layer, field)?.some((form) => typeof form === "string" && test(form)),
    );
  if (!term.field)
    return anyText(term.pattern ? PATTERN_FIELDS : WORD_FIELDS, (text) => fitsText(text, term));
  const alias = ALIASES.get(term.field);
  const forms = haystack.forms(layer, term.field) ?? (alias ? haystack.forms(layer, alias) : undefined);
  // Names such as input:0 and onnx::Conv_7 only look like a field.
  if (!forms)
    return term.relation === ":" && anyText(WORD_FIELDS, (text) => fold(text).includes(fold(term.source)));
  return forms.some((form) => fits(form, term)) !== (term.relation === "!=");
}

function fits(form: Form, term: Term): boolean {
  const order = ORDERS[term.relation];
  if (typeof form === "string") return !order && fitsText(form, term);
  const numbers = Array.isArray(form) ? form : [form];
  if (order) return numbers.some((number) => order(number, term.numbers[0]));
  const wanted = term.numbers.length === 1 ? numbers.map(() => term.numbers[0]) : term.numbers;
  return wanted.length === numbers.length && numbers.every((number, place) => isClose(number, wanted[place]));
}

export function fitsText(text: string, term: Term): boolean {
  if (term.pattern) return term.pattern.test(text);
  if (term.isExact) return text.replaceAll("×", "x") === term.text.replaceAll("×", "x");
  return term.relation === ":" ? fold(text).includes(term.folded) : fold(text) === term.folded;
}

/** Compares numbers with a tolerance, since fractions have often been rounded to float32. */
function isClose(number: number, wanted: number): boolean {
  return Math.abs(number - wanted) <= Math.abs(number) * (number % 1 ? 1e-6 : 1e-15);
}
