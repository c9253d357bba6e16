"""A fault that several layers repeat is one finding; different faults stay apart."""

import netloupe
from tests.acuity.builders import graph_file, layer


def errors(layers):
    model = netloupe.load(graph_file(layers))
    found = [finding for finding in netloupe.check(model) if finding.severity == "error"]
    assert len(model.graph.findings) == len(found)
    return found


def scaled_image(name, side, channels=16):
    """As a converter writes it that has lost the last axis of a per-channel scale."""
    return {
        f"{name}_image": layer("input", shape=[1, channels, side, side]),
        f"{name}_scale": layer("variable", shape=[channels]),
        f"{name}_column": layer("reshape", f"{name}_scale", shape=[channels, 1]),
        name: layer("multiply", f"{name}_image", f"{name}_column"),
    }


def test_a_constant_of_one_wrong_shape_is_one_cause_at_any_image_size():
    [finding] = errors(scaled_image("a", 40) | scaled_image("b", 20) | scaled_image("c", 20))
    assert (finding.code, finding.node.name) == ("shape-mismatch", "a")
    assert "2 more layers have the same fault: b, c." in finding.message
    assert "a_column:out0 is made of constants" in finding.message


def test_constants_of_other_shapes_are_other_causes():
    assert [finding.node.name for finding in errors(scaled_image("a", 40) | scaled_image("b", 40, 8))] == ["a", "b"]


def test_layers_that_stumble_over_the_same_sizes_are_one_finding():
    inputs = {name: layer("input", shape=[1, size]) for name, size in {"x": 3, "y": 4, "z": 5}.items()}
    sums = {"a": layer("add", "x", "y"), "b": layer("add", "x", "z"), "c": layer("add", "x", "y")}
    first, second = errors(inputs | sums)
    assert (first.node.name, second.node.name) == ("a", "b")
    assert "1 more layer has the same fault: c." in first.message


def test_fcos_has_one_error(corpus):
    model = netloupe.load(corpus / "acuity/fcos/fcos.json")
    [finding] = [finding for finding in netloupe.check(model) if finding.severity == "error"]
    assert "256×1" in finding.message
    assert "39 more layers" in finding.message
