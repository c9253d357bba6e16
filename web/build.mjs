// Bundles the page into the Python package. Each entry point is one carrier of the same viewer.
// With a folder as its argument, it bundles the static site's page and workers into that folder instead.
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

const options = { bundle: true, minify: true, format: "esm", target: "es2022", logLevel: "warning" };
const pageOptions = {
  ...options,
  // Not "binary": its decoder is a loop in JavaScript, which the first picture would wait for.
  loader: { ".ttf": "base64" },
  // A browser hashes the script with its line ends turned into line feeds.
  footer: { js: `/*\n${[...licences, font].join("\n").replaceAll("\r", "")}\n*/` },
};
const carriers = (...names) => names.map((name) => path(`src/carriers/${name}.ts`));

const [siteFolder] = process.argv.slice(2);
if (siteFolder) {
  await build({ ...pageOptions, entryPoints: carriers("site"), outdir: siteFolder });
  await build({
    ...options,
    entryPoints: {
      worker: path("src/worker/main.ts"),
      "service-worker": path("src/worker/service-worker.ts"),
    },
    outdir: siteFolder,
    // Pyodide imports these only when it runs in Node.
    external: ["node:*", "ws"],
    // Native libraries call Pyodide's functions by name, so the names must stay.
    minify: false,
    minifyWhitespace: true,
  });
} else {
  await build({
    ...pageOptions,
    entryPoints: carriers("page", "file", "diff", "widget", "widget-loader"),
    outdir: path("../src/netloupe/viewer/static"),
  });
}
