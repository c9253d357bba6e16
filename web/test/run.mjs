// Runs the test files that are named, or all. PYTHON names an interpreter that has netloupe.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

const all = readdirSync(path(".")).filter((name) => name.endsWith(".test.ts"));
const names = process.argv.length > 2 ? process.argv.slice(2) : all;
const outdir = path("../node_modules/.cache/tests");
await build({
  entryPoints: names.map(path),
  outdir,
  outExtension: { ".js": ".mjs" },
  bundle: true,
  platform: "node",
  format: "esm",
  sourcemap: "inline",
});
const files = names.map((name) => `${outdir}/${name.replace(/ts$/, "mjs")}`);
const { status } = spawnSync(
  process.execPath,
  ["--enable-source-maps", "--test", "--test-reporter=spec", ...files],
  { stdio: "inherit", cwd: path("../.."), env: { PYTHON: path("../../.venv/bin/python"), ...process.env } },
);
process.exit(status ?? 1);
