"""Code that would take for ever, or fill the memory, meets a stated limit."""

import pytest

import netloupe
from netloupe import limits
from netloupe.errors import LimitError
from tests.pytorch.script_builders import scripted


def repeated(start, line, times=80):
    return "\n".join([start, *[line] * times])


def doubling_calls(depth):
    call = "def f{}(x: Tensor) -> Tensor:\n  return __torch__.f{next}(__torch__.f{next}(x, ), )\n"
    return (
        "".join(call.format(n, next=n + 1) for n in range(depth)) + f"def f{depth}(x: Tensor) -> Tensor:\n  return x\n"
    )


def nested(head, depth):
    return "".join(f"{'  ' * level}{head}\n" for level in range(depth)) + f"{'  ' * depth}x = torch.relu(x)\nreturn x"


REFUSED = {
    "recursion": ("return (self).forward(x, )", "", "levels of nesting"),
    "doubling calls": ("return __torch__.f0(x, )", doubling_calls(24), "statements and calls"),
    "deep blocks": (nested("if True:", 500), "", "levels of nesting"),
    "deep branches": (nested("if bool(x):", 60), "", "levels of subgraphs"),
    "nested loops": (nested("for i in range(30):", 9), "", "statements and calls"),
    "doubling text": (repeated('a = "ab"', "a = torch.add(a, a)"), "", "items in a list or text"),
    "doubling format": (repeated('a = "ab"', 'a = torch.format("{}{}", a, a)'), "", "items in a list or text"),
    "replacing": (repeated('a = "aaaaa"', 'a = torch.replace(a, "a", a)'), "", "items in a list or text"),
    "doubling list": (repeated("a = [1]", "torch.extend(a, a)"), "", "items in a list or text"),
    "long list": ("a = torch.mul([1], 1000000000000)", "", "items in a list or text"),
    "doubling result": (repeated("a = x", "a = (a, a)") + "\nreturn a", "", "items in a model's files"),
    "doubling operand": (repeated("a = 1", "a = [a, a]", 50) + "\nreturn torch.tensor(a)", "", "items in a model's"),
    "list in itself": ("a = [1]\ntorch.append(a, a)\nreturn torch.eq(a, a)", "", "levels of nesting"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_it_is_refused(case, monkeypatch):
    monkeypatch.setattr(limits, "SCRIPT_STEPS", limits.SCRIPT_STEPS._replace(most=5_000))
    monkeypatch.setattr(limits, "ITEMS", limits.ITEMS._replace(most=200_000))
    body, code, limit = REFUSED[case]
    with pytest.raises(LimitError, match=limit):
        netloupe.load(scripted(body, code=code))


NOT_FOLLOWED = {
    "huge number": (repeated("a = 3", "a = torch.mul(a, a)"), "more than 64 bits"),
    "huge shift": ("a = torch.__lshift__(1, 1000000000000)", "more than 64 bits"),
    "long literal": (f"a = {'9' * 10_000}", "is not understood"),
    "deep brackets": (f"a = {'(' * 10_000}", "is not understood"),
    "long chain": (f"a = x{'[0]' * 10_000}", "is not understood"),
    "huge range": ("a = [1]\nfor i in range(1000000000000):\n  torch.append(a, i)", "more than 4,096 steps"),
    "endless loop": ("a = 1\nwhile True:\n  a = torch.neg(a)", "more than 4,096 steps"),
    "python": ('a = eval("1")', "it calls eval"),
}


@pytest.mark.parametrize("case", NOT_FOLLOWED)
def test_it_ends_in_an_unknown_layer(case):
    body, reason = NOT_FOLLOWED[case]
    model = netloupe.load(scripted(f"{body}\nreturn x"))
    assert reason in model.findings[0].message
    assert model.graph.outputs[0].producer in model.uncounted


def test_a_long_loop_over_tensors_is_one_layer():
    model = netloupe.load(scripted("for i in range(1000000000000):\n  x = torch.relu(x)\nreturn x"))
    assert [(node.op, node.attributes) for node in model.graph.nodes] == [("prim::Loop", {"count": 10**12})]
