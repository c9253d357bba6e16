// Runs compile_modules.py in Pyodide: bytecode has to come from the Python that will load it.
import { readFileSync } from "node:fs";
import { loadPyodide } from "pyodide";

const python = await loadPyodide({ env: { PYTHONHASHSEED: "0" } });
python.mountNodeFS("/stage", process.argv[2]);
try {
  python.runPython(readFileSync(new URL("compile_modules.py", import.meta.url), "utf8"));
} catch (error) {
  // Left to Node, the report would quote Pyodide's source, which is one very long line.
  console.error(error.message);
  process.exitCode = 1;
}
