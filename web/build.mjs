// Bundles the page into the Python package. Each entry point is one carrier of the same viewer.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

await build({
  entryPoints: { page: path("src/carriers/page.ts") },
  outdir: path("../src/netloupe/viewer/static"),
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  loader: { ".ttf": "binary" },
  legalComments: "eof",
  logLevel: "warning",
});
