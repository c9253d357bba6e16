"""Models that are folders, dropped on the page or chosen in it."""

from tests.browser.chrome import expect
from tests.robustness.exercise import written
from tests.storage.test_model_folders import FOLDERS


def write(tmp_path, name):
    files = FOLDERS[name][1] | {"LICENSE": b"text", "assets/words.txt": b"a b", ".git/HEAD": b"ref"}
    written(tmp_path, {f"{name}/{path}": data for path, data in files.items()})
    return tmp_path / name


def drop(page, *paths):
    """As the system does it, since a script's event has no folders. The pointer moves on over the page's overlay."""
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "dragOver", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})
        page.evaluate("new Promise(requestAnimationFrame)")


def test_a_folder_opens_as_one_model_with_its_weights(serve, visit, tmp_path):
    server = serve()
    page = visit(server.url, state=None)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a folder…").click()
    chooser.value.set_files(write(tmp_path, "net.mlpackage"))
    expect(page).to_have_title("net.mlpackage · netloupe")
    drop(page, write(tmp_path, "saved"))
    expect(page).to_have_title("saved · netloupe")
    drop(page, *(path for path in (tmp_path / "saved").iterdir() if path.name != ".git"))
    expect(page).to_have_title("saved_model.pb · netloupe")
    expect(page.get_by_role("alert")).to_have_count(0)
    models = [each.model for each in server.session.models]
    assert [model.name for model in models] == ["net.mlpackage", "saved", "saved_model.pb"]
    assert all(tensor.has_data for model in models for tensor in model.graph.weights)


def test_an_empty_folder_says_so(show, tmp_path):
    page = show()
    drop(page, tmp_path)
    expect(page.locator("body")).to_contain_text("That folder is empty.")
