"""What a pickle would run is named, however it asks for it. None of these pickles is ever loaded by Python."""

import pickle
import tarfile

import pytest

from netloupe import ModelError
from tests.pytorch.builders import state_dict
from tests.pytorch.pickling import (
    Called,
    Name,
    filled,
    instance,
    members,
    old_pieces,
    pickled,
    saved,
    saved_old,
    zipped,
)
from tests.robustness.exercise import complaints, opened
from tests.robustness.samples import tarred

GETCWD = Name("posix.getcwd")
CALL = Called(GETCWD)
LOAD = Name("torch.storage._load_from_bytes")


def names(data, code="unsafe-call"):
    findings = [finding for finding in opened({"net.pt": data}).findings if finding.code == code]
    assert all(finding.severity == ("error" if code == "unsafe-call" else "warning") for finding in findings)
    assert all(name in finding.message for finding in findings for name in finding.details["names"])
    return [name for finding in findings for name in finding.details["names"]]


def attribute(owner, name):
    return Called("builtins.getattr", (owner, name))


def after(opcodes):
    """A state dict whose pickle starts with these, and drops their result."""
    content = members(state_dict())
    return zipped(content | {"data.pkl": opcodes + b"0" + content["data.pkl"]})


OPCODES = {
    "REDUCE": (b"cmine\nrun\n)R", "mine.run"),
    "INST": (b"(imine\nrun\n", "mine.run"),
    "OBJ": (b"(cmine\nrun\no", "mine.run"),
    "NEWOBJ": (b"csubprocess\nPopen\n)\x81", "subprocess.Popen"),
    "NEWOBJ_EX": (b"csubprocess\nPopen\n)}\x92", "subprocess.Popen"),
    "STACK_GLOBAL": (b"\x8c\x02os\x8c\x06getcwd\x93)R", "os.getcwd"),
    "names from far in the memo": (b"S'os'\np999\n0g999\nVgetcw\\u0064\n\x93)R", "os.getcwd"),
    "a memo entry set twice": (b"ctorch\nSize\nq\x000cmine\nrun\nq\x000h\x00)R", "mine.run"),
    "a computed name": (b"cbuiltins\nstr\nVos\n\x85RVgetcwd\n\x93", "<computed name>.getcwd"),
    "a dotted name": (b"\x80\x04ctorch.nn.functional\ntorch.hub.load\n", "torch.nn.functional.torch.hub.load"),
    "an extension code": (b"\x82\x07", "<extension code>.7"),
    "BUILD on a class": (b"ctorch.nn\nLinear\n}b", "torch.nn.Linear"),
    "SETITEM on a global": (b"cmine\nTABLE\nNNs", "mine.TABLE"),
    "Python 2's spelling": (b"c__builtin__\neval\n", "builtins.eval"),
    "arguments in a list": (b"cmine\nrun\n]R", "mine.run"),
}


@pytest.mark.parametrize(("opcodes", "name"), OPCODES.values(), ids=OPCODES)
def test_each_way_to_ask(opcodes, name):
    assert name in names(after(opcodes))
    assert opened({"net.pt": after(opcodes)}).parameters == 47


INDIRECT = {
    "only named": ({"hook": GETCWD}, "posix.getcwd"),
    "a partial function": (Called(Called("functools.partial", (Name("mine.run"),))), "functools.partial()"),
    "getattr": (Called(attribute(Called("builtins.__import__", ("os",)), "getcwd")), "builtins.__import__.getcwd"),
    "a method's globals": (attribute(Name("torch.nn.Linear"), "__init__"), "torch.nn.Linear.__init__"),
    "a harmless object's method": (attribute(Called("pathlib.Path", ("a",)), "exists"), "pathlib.Path.exists"),
    "a computed attribute": (attribute(Name("mine.Net"), Called("builtins.str", ("a",))), "builtins.getattr"),
    "a subclass's rebuilder": (
        Called("torch._tensor._rebuild_from_type_v2", (Name("mine.run"), Name("torch.Tensor"), (), {})),
        "mine.run",
    ),
    "a base class": (Called("copyreg._reconstructor", (Name("mine.A"), Name("mine.B"), "a b")), "mine.B"),
    "a planted __setstate__": (instance("argparse.Namespace", {"__setstate__": Name("mine.run")}), "mine.run"),
    "a class with a command": (Called("mine.Shell", ("echo hello",)), "mine.Shell"),
    "a nested pickle": (Called(LOAD, (saved_old(CALL),)), "posix.getcwd"),
    "a nested zip": (Called(LOAD, (saved(CALL),)), LOAD.path),
    "a held loader": ([Called(LOAD, (saved_old(1),)), Called("functools.partial", (LOAD, b"a"))], LOAD.path),
    "one of torch's own": (Called("torch.hub.load", ("a", "b")), "torch.hub.load"),
    "a class of torch's that unpickles its state": (
        instance("torch.utils.data.datapipes.datapipe._DataPipeSerializationWrapper", (b"", False)),
        "torch.utils.data.datapipes.datapipe._DataPipeSerializationWrapper",
    ),
}


@pytest.mark.parametrize(("value", "name"), INDIRECT.values(), ids=INDIRECT)
def test_indirect_calls(value, name):
    assert name in names(saved({"w": filled(2), "other": value}))


def test_pickles_nested_without_end():
    value = CALL
    for _ in range(5):
        value = Called(LOAD, (saved_old(value, 3),))
    assert names(saved(value, 3)) == [LOAD.path]


@pytest.mark.parametrize("index", range(5))
def test_each_pickle_of_the_old_form(index):
    pieces = old_pieces(state_dict())
    pieces[index] = pickled(CALL)[:-1] + b"0" + pieces[index]
    assert "posix.getcwd" in complaints({"net.pt": b"".join(pieces)})


def test_a_magic_number_in_another_spelling_hides_nothing():
    pieces = old_pieces(CALL)
    pieces[0] = pickled(Called("builtins.int", (str(pickle.loads(pieces[0])),)))
    assert names(b"".join(pieces)) == ["posix.getcwd"]


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_a_bare_pickle(protocol):
    assert names(pickled(CALL, protocol)) == ["posix.getcwd"]


@pytest.mark.parametrize("ending", [b"", b"\xff", b"h\x63."])
def test_a_pickle_that_breaks_after_the_call(ending):
    with pytest.raises(ModelError, match=r"not known to be harmless: posix\.getcwd"):
        opened({"net.pt": zipped({"data.pkl": pickled(CALL)[:-1] + ending})})


@pytest.mark.parametrize(
    ("other", "words"),
    [({"DATA.pkl": pickled(CALL)}, "data.pkl more than once"), ({"archive_format": b"pt2"}, "both an exported")],
)
def test_an_archive_that_can_be_read_in_two_ways_is_refused(other, words):
    with pytest.raises(ModelError, match=words):
        opened({"net.pt": zipped(members(state_dict()) | other)})


def test_a_file_that_is_both_a_pickle_and_a_tar_file_is_refused():
    with pytest.raises(ModelError, match="both a pickle and a tar file"):
        opened({"net.pt": tarred({"cmine\nNet\n.": b""}, tarfile.USTAR_FORMAT)})


def test_the_constants_of_torchscript():
    script = {
        "data.pkl": pickled(instance("__torch__.Net", {})),
        "code/__torch__.py": b"class Net(Module):\n  def forward(self, x: Tensor) -> Tensor:\n    return x\n",
        "version": b"3",
    }
    assert names(zipped(script | {"constants.pkl": pickled(())}), "needs-code") == []
    assert names(zipped(script | {"CONSTANTS.pkl": pickled((CALL,))})) == ["posix.getcwd"]


def test_the_type_of_none_is_harmless():
    assert opened({"net.pt": saved({"w": filled(2), "kind": type(None)})}).findings == []


def test_weights_that_are_given_to_a_call_still_show():
    assert opened({"net.pt": saved(Called("mine.run", ("text", state_dict())))}).parameters == 47


ORDINARY = {
    "models.yolo.Detect": instance("models.yolo.Detect", {"stride": 8}),
    "unet.double_conv": instance("unet.double_conv", {}),
    "__main__.Net": Called("copyreg._reconstructor", (Name("__main__.Net"), Name("builtins.object"), None), {}),
    "code.nets.Net": instance("code.nets.Net", {}),
    "mine.Mode": Called("mine.Mode", ("fast",)),
    "mine.Output": Called("mine.Output"),
    "mine.collate": Called("functools.partial", (Name("mine.collate"),)),
    "mine.Net.forward": attribute(instance("mine.Net", {}), "forward"),
}


@pytest.mark.parametrize(("name", "value"), ORDINARY.items(), ids=ORDINARY)
def test_an_authors_classes_are_only_a_warning(name, value):
    data = saved({"w": filled(2), "other": value})
    assert names(data) == []
    assert name in names(data, "needs-code")
