// Bundles the page into the Python package. Each entry point is one carrier of the same viewer.
import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

const BUNDLED = ["preact", "@preact/signals", "@preact/signals-core", "quick-lru"];
const licences = BUNDLED.map((name) => {
  const folder = path(`node_modules/${name}/`);
  const file = readdirSync(folder).find((each) => each.toLowerCase() === "license");
  return `${name}\n${readFileSync(folder + file, "utf8")}`;
});
const font =
  "Netloupe Sans is a subset of Inter, by the Inter Project Authors, under the SIL Open Font License 1.1.";

await build({
  entryPoints: {
    page: path("src/carriers/page.ts"),
    file: path("src/carriers/file.ts"),
    diff: path("src/carriers/diff.ts"),
    widget: path("src/carriers/widget.ts"),
    "widget-loader": path("src/carriers/widget-loader.ts"),
  },
  outdir: path("../src/netloupe/viewer/static"),
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  // Not "binary": its decoder is a loop in JavaScript, which the first picture would wait for.
  loader: { ".ttf": "base64" },
  // A browser hashes the script with its line ends turned into line feeds.
  footer: { js: `/*\n${[...licences, font].join("\n").replaceAll("\r", "")}\n*/` },
  logLevel: "warning",
});
