/** Examples of the search language, each with what it finds. */
export const EXAMPLES: [query: string, meaning: string][] = [
  ["conv float32", "All words, in a name, type, element type or shape"],
  ['"conv1"', "Exactly this"],
  ["/^conv\\d+$/", "A regular expression, also over attributes"],
  ["op:Conv -op:Depth", "One field; a minus sign excludes matches"],
  ["kernel=3 stride=2", "An attribute, or a setting in any format's spelling"],
  ["macs>10M", "A cost: macs, params or bytes"],
];
