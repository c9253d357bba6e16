"""TorchScript archives, with code as PyTorch prints it, without torch."""

import textwrap

import numpy as np

from tests.pytorch.pickling import Called, Pickler, filled, instance, tensor, zipped

LINEAR = """
class Linear(Module):
  __parameters__ = ["weight", "bias", ]
  __buffers__ = []
  weight : Tensor
  bias : Tensor
  def forward(self: __torch__.Linear,
    input: Tensor) -> Tensor:
    weight = self.weight
    return torch.linear(input, weight, self.bias)
"""


def linear(outputs, inputs):
    return instance("__torch__.Linear", {"weight": filled(outputs, inputs), "bias": filled(outputs)})


def method(body, parameters="x: Tensor", result="Tensor", name="forward"):
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return f"  def {name}(self: __torch__.Net,\n    {parameters}) -> {result}:\n{lines}\n"


def archive(methods, state=None, *, code="", constants=(), examples=None, version=10, members=None):
    """Of the class `Net`. `code` follows it in the same file."""
    content = {}
    pickles = {"data": instance("__torch__.Net", state or {}), "constants": tuple(constants)}
    if examples is not None:
        pickles["traced_inputs"] = {"forward": examples}
    for name, value in pickles.items():
        pickler = Pickler()
        content[f"{name}.pkl"] = pickler.dumps(value)
        for storage, key in pickler.storages.items():
            content[f"{name}/{key}"] = b"" if name == "traced_inputs" else storage.values.tobytes()
    content["code/__torch__.py"] = f"class Net(Module):\n  __parameters__ = []\n{methods}{LINEAR.lstrip()}{code}"
    return zipped(content | {"version": f"{version}\n"} | (members or {}))


def scripted(body, parameters="x: Tensor", result="Tensor", **options):
    return archive(method(body, parameters, result), **options)


def example(*shape, dtype="float32"):
    return tensor(np.zeros(shape, dtype))


def traced():
    """Halves its channels by a size that it reads, with a module whose name is a keyword."""
    body = """
        stem = getattr(self, "0")
        _0 = (stem).forward(x, )
        n = ops.prim.NumToTensor(torch.size(_0, 0))
        c = ops.prim.NumToTensor(torch.size(_0, 1))
        _1 = int(torch.floor_divide(c, CONSTANTS.c0))
        _2 = torch.chunk(torch.view(_0, [int(n), 2, _1]), 2, 1)
        a, b, = _2
        _3 = torch.mul(torch.add_(a, b), CONSTANTS.c1)
        return ((self.in).forward(_3, ), torch.div(b, c))
    """
    state = {"training": False, "0": linear(6, 4), "in": linear(2, 3)}
    constants = tensor(2, "int64"), tensor(0.5, "float64")
    return scripted(body, result="Tuple[Tensor, Tensor]", state=state, constants=constants, examples=[example(5, 4)])


def recurrent(**options):
    """A loop over time that collects its states, a loop that depends on values, and a branch."""
    body = """
        h = torch.zeros([torch.size(x, 0), 4], dtype=ops.prim.dtype(x), device=ops.prim.device(x))
        states = annotate(List[Tensor], [])
        for t in range(torch.size(x, 1)):
          h0 = torch.tanh(torch.add((self.cell).forward(h, ), torch.select(torch.slice(x), 1, t)))
          _0 = torch.append(states, h0)
          h = h0
        _1 = bool(torch.gt(torch.max(torch.abs(h)), 0.25))
        while _1:
          h1 = torch.mul(h, 0.5)
          _1, h = bool(torch.gt(torch.max(torch.abs(h1)), 0.25)), h1
        if bool(torch.gt(torch.sum(x), 0)):
          y = torch.neg(h)
        else:
          y = h
        return (y, torch.stack(states, 1))
    """
    return scripted(body, result="Tuple[Tensor, Tensor]", state={"cell": linear(4, 4)}, **options)


_CLASSES = """
class Mode(Enum):
  FAST = 1
  EXACT = 2
class Pair(NamedTuple):
  first : Tensor
  second : int
class Box:
  x : Tensor
  def __init__(self: __torch__.Box,
    x: Tensor) -> NoneType:
    self.x = x
    return None
  def __enter__(self: __torch__.Box) -> Tensor:
    return self.x
  def __exit__(self: __torch__.Box,
    a: Any,
    b: Any,
    c: Any) -> NoneType:
    return None
class Shift(Module):
  __parameters__ = []
  def __setstate__(self: __torch__.Shift,
    state: Tuple[int, Tensor]) -> NoneType:
    self.times = (state)[0]
    self.amount = (state)[1]
    return None
  def forward(self: __torch__.Shift,
    input: Tensor) -> Tensor:
    return torch.add(input, self.amount, alpha=self.times)
def scaled(input: Tensor,
    factor: Optional[float]=None,
    offset: float=-1.) -> Tensor:
  if torch.__is__(factor, None):
    factor0 = 3.
  else:
    factor0 = unchecked_cast(float, factor)
  return torch.add(torch.mul(input, factor0), offset)
""".lstrip()


def settings():
    """Constants decide all of it. It gives 3 * (x + 2 * [1, 2]) - 1 + 7, and x times 1.5 and times 4."""
    body = r"""
        _0 = "expected 2 axes, got {}"
        if torch.ne(torch.dim(x), 2):
          ops.prim.RaiseException(torch.format(_0, torch.dim(x)), "builtins.ValueError")
        else:
          pass
        box = __torch__.Box.__new__(__torch__.Box)
        _1 = (box).__init__((self.shift).forward(x, ), )
        with box as inner:
          pair = __torch__.Pair(inner, torch.len("a\tb"))
        if torch.eq(self.mode, __torch__.Mode.EXACT):
          y : Union[Tensor, int] = __torch__.scaled((pair).first, )
        else:
          y = 0
        if isinstance(y, Tensor):
          y0 = unchecked_cast(Tensor, y)
        else:
          y0 = uninitialized(Tensor)
        sizes = [1, 9]
        _2 = torch._set_item(sizes, -1, (pair)[1])
        torch.insert(sizes, 0, ops.prim.max(sizes))
        def __forked_function():
          return torch.add(y0, torch.sum(sizes))
        out = {"main": torch.wait(fork(__forked_function))}
        _3 = torch.items(self.gains)
        for _4 in range(torch.len(_3)):
          name, gain, = _3[_4]
          if torch.startswith(torch.lower(name), "\303\251"):
            torch.warn("left out")
          else:
            torch._set_item(out, name, torch.mul(x, gain))
        if self.training:
          torch.clear(out)
        else:
          pass
        return out
    """
    state = {
        "training": False,
        "mode": Called("__torch__.Mode", (2,)),
        "shift": instance("__torch__.Shift", (2, tensor([1, 2], "float32"))),
        "gains": {"a": 1.5, "Été": 0.0, "b": 4.0},
    }
    methods = method(body, result="Dict[str, Tensor]") + method("return torch.relu(x)", name="encode")
    return archive(methods, state, code=_CLASSES, members={"extra/config.txt": "{}"})


def lists():
    body = """
        _0 = uninitialized(Tensor)
        parts = torch.split(xs[0], 2, 1)
        sums = annotate(List[Tensor], [])
        for _1 in range(torch.len(parts)):
          _2 = torch.append(sums, torch.sum(parts[_1], [1]))
        held = [table["a"], xs[0]]
        for _3 in range(40):
          _4 = torch._set_item(held, 0, torch.add(held[0], held[1]))
        if torch.gt(count, torch.size(xs[0], 0)):
          _5, _6, step = True, torch.stack(sums), 1
        else:
          _5, _6, step = False, _0, 2
        if _5:
          y = _6
        else:
          y = torch.slice(held[0], 0, None, None, step)
        return y
    """
    parameters = "xs: List[Tensor],\n    table: Dict[str, Tensor],\n    count: int,\n    mask: Optional[Tensor]=None"
    return scripted(body, parameters, examples=[[example(3, 4)], {"a": example(3, 4)}])


def samples():
    return {
        "script-traced": {"net.pt": traced()},
        "script-recurrent": {"net.pt": recurrent(examples=[example(2, 3, 4)])},
        "script-unsized": {"net.pt": recurrent()},
        "script-settings": {"net.pt": settings()},
        "script-lists": {"net.pt": lists()},
    }
