import pytest
from click.testing import CliRunner

import netloupe
from netloupe import export
from netloupe.cli import commands
from tests.export.outputs import exported


def run(*arguments):
    return CliRunner().invoke(commands, ["export", *map(str, arguments)])


def test_the_extension_picks_the_format_in_any_case(model, tmp_path):
    export(model, tmp_path / "图 1.SVG")
    assert (tmp_path / "图 1.SVG").read_bytes() == exported(model, "svg")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("old.png", {"scale": 900}, "too big"),
        ("old.png", {"scale": float("nan")}, "above 0"),
        ("old.gif", {}, r"\.svg, \.png"),
        ("old.svg", {"theme": "blue"}, "light or dark"),
        ("old.svg", {"fold": True}, "auto, all"),
        ("old.svg", {"start": "stme"}, "Did you mean stem"),
        ("old.svg", {"start": "fc", "end": "stem"}, "wrong way round"),
        ("old.svg", {"overlay": "flops"}, "macs"),
    ],
)
def test_a_failure_says_why_and_leaves_the_old_file(model, tmp_path, name, options, message):
    (tmp_path / name).write_bytes(b"old")
    with pytest.raises(netloupe.ModelError, match=message):
        export(model, tmp_path / name, **options)
    assert (tmp_path / name).read_bytes() == b"old"
    assert {path.name for path in tmp_path.iterdir()} == {name, "net.prototxt"}


def test_a_misspelt_option_is_refused(model, tmp_path):
    with pytest.raises(TypeError, match="no option 'them'"):
        export(model, tmp_path / "net.svg", them="dark")


def test_the_model_itself_is_never_replaced(prototxt):
    path = prototxt.rename(prototxt.with_suffix(".json"))
    with pytest.raises(netloupe.ModelError, match="which is an input"):
        export(netloupe.load(path), path)


def test_unmatched_overlay_names_are_reported(model, prototxt, tmp_path):
    overlay = tmp_path / "times.csv"
    overlay.write_text("stem,1\nghost,2\n", encoding="ascii")
    with pytest.warns(UserWarning, match="ghost"):
        export(model, tmp_path / "net.svg", overlay=overlay)
    assert "ghost" in run(prototxt, "-o", tmp_path / "net.svg", "--overlay", overlay).stderr


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--theme dark --direction right --no-fold", {"theme": "dark", "direction": "right", "fold": "none"}),
        ("--attributes --no-weights --names", {"attributes": True, "weights": False, "names": True}),
        ("--fold 0 --from relu --to b --overlay macs", {"fold": 0, "start": "relu", "end": "b", "overlay": "macs"}),
    ],
)
def test_the_command_does_what_the_function_does(model, prototxt, tmp_path, flags, options):
    result = run(prototxt, "-o", tmp_path / "net.svg", *flags.split())
    assert (result.exit_code, result.stdout) == (0, "")
    assert (tmp_path / "net.svg").read_bytes() == exported(model, "svg", **options)


def test_the_command_names_a_folder_that_is_missing(prototxt, tmp_path):
    result = run(prototxt, "-o", tmp_path / "nowhere" / "net.svg")
    assert result.exit_code == 2
    assert "can't be written" in result.stderr
