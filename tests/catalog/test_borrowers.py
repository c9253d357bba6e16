import pytest

from netloupe.catalog import Catalog, Operator
from netloupe.catalog.user import with_user_catalogs
from netloupe.storage import BytesSource
from tests.catalog.test_extras import BUILTIN, file, laid_over


def test_only_a_users_file_makes_borrowers():
    assert {catalog.borrowers for catalog in (*BUILTIN.values(), Catalog([Operator("a", rule="same")]))} == {
        frozenset()
    }


@pytest.mark.parametrize(
    ("entry", "borrowers"),
    [
        ({"name": "Gain", "rule": "same"}, {"Gain"}),
        ({"name": "ReLU", "rule": "scalar"}, {"ReLU"}),
        ({"name": "ReLU", "kind": "sigmoid"}, {"ReLU"}),
        ({"name": "ReLU", "kind_from": {"attribute": "engine", "kinds": {"1": "sigmoid"}}}, {"ReLU"}),
        ({"name": "SoftmaxLoss", "rule": "same"}, {"SoftmaxWithLoss"}),
        ({"name": "ReLU", "category": "Math", "rule": BUILTIN["caffe"].get("ReLU").rule}, set()),
    ],
)
def test_new_entries_and_those_with_another_rule_or_kind_are_borrowers(entry, borrowers):
    assert laid_over("caffe", entry).borrowers == borrowers


def test_the_borrowers_of_all_files_count():
    dialect = BytesSource("list.json", b'[{"name": "Listed"}, {"name": "ReLU", "category": "Layer"}]')
    files = [file({"name": "Gain"}), dialect, file({"name": "Other"}, format="onnx")]
    assert with_user_catalogs(BUILTIN["caffe"], files).borrowers == {"Gain", "Listed"}
