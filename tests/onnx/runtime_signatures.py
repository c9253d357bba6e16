"""The signatures of ONNX Runtime's own operators, from the installed runtime.

`python -m tests.onnx.runtime_signatures` rewrites the file from which `check` takes them.
"""

import json
from pathlib import Path

from onnx import defs
from onnxruntime.capi._pybind_state import get_all_operator_schema

from netloupe.formats.onnx import checks
from netloupe.formats.onnx.checks.signatures import type_name

FILE = Path(checks.__file__).with_name("runtime_operators.json")
DOMAINS = ("", "com.microsoft", "com.microsoft.nchwc")


def signatures():
    standard = {(schema.domain, schema.name, schema.since_version) for schema in defs.get_all_schemas_with_history()}
    found = {}
    for schema in sorted(get_all_operator_schema(), key=lambda each: (each.domain, each.name, each.since_version)):
        name = f"{schema.domain}.{schema.name}".lstrip(".")
        if (schema.domain, schema.name, schema.since_version) in standard or schema.domain not in DOMAINS:
            continue
        if schema.deprecated and name in found:
            found[name]["removed_in"] = schema.since_version
            continue
        attributes = dict(sorted(schema.attributes.items()))
        found[name] = {
            "inputs": [port(each) for each in schema.inputs],
            "outputs": [port(each) for each in schema.outputs],
            "types": {
                each.type_param_str: sorted(map(type_name, each.allowed_type_strs)) for each in schema.type_constraints
            },
            "attributes": {key: attribute.type.name for key, attribute in attributes.items()},
            "required": [key for key, attribute in attributes.items() if attribute.required],
        }
    return found


def port(parameter):
    row = [parameter.name, type_name(parameter.typeStr), parameter.option.name]
    return row if parameter.isHomogeneous else [*row, False]


if __name__ == "__main__":
    rows = (f"  {json.dumps(name)}: {json.dumps(signature)}" for name, signature in signatures().items())
    FILE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
