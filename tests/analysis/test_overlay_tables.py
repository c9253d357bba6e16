"""Overlay tables: separators in numbers, the choice of a column, and what spreadsheets add."""

import pytest

from netloupe import ModelError
from netloupe.analysis.overlay import overlay_of, read_overlay
from netloupe.model import Graph, Node
from netloupe.storage import BytesSource

# A layer without a name must not make an empty column pass for the names.
GRAPH = Graph("g", [Node(name, "Op", None) for name in ("a", "b", "c", "")])


def read(text, *column):
    return read_overlay(BytesSource("times.txt", text.encode()), GRAPH, *column)


def table(separator, *numbers):
    return "".join(f"{name}{separator}{number}\n" for name, number in zip("abc", numbers, strict=False))


@pytest.mark.parametrize(
    ("text", "line", "value"),
    [
        *((table(separator, "930", "1,250", "12,480"), 2, "1,250") for separator in "\t ;|"),
        *((table(separator, "1.250", "12.480", "930"), 1, "1.250") for separator in "\t ;|"),
        ("layer\tcycles\n\na\t1,250\nb\t12,480\n", 3, "1,250"),
        ("a;1.250\nb;12.480\n", 1, "1.250"),
        ("a\t1.250\t0,5\n", 1, "1.250"),
        ("a;1,250;0.5\n", 1, "1,250"),
        ('a,"1,250","0,5"\n', 1, "1,250"),
        ("a\t1,250\nb\t2.500\n", 1, "1,250"),
    ],
)
def test_a_column_that_reads_both_ways_is_refused(text, line, value):
    with pytest.raises(ModelError, match=f"times.txt: line {line}: {value} could be 1250 or 1.25. Save ") as raised:
        read(text)
    assert "--" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        (table("\t", "1,250", "1,012,480", "930"), [1250, 1012480, 930]),
        (table(" ", "1,250", "12,480.5", "930"), [1250, 12480.5, 930]),
        (table("\t", "1,250", "0.5", "930"), [1250, 0.5, 930]),
        (table("\t", "1,250", "0,930", "7"), [1.25, 0.93, 7]),
        (table("\t", "1,250", "1234,567", "7"), [1.25, 1234.567, 7]),
        (table(";", "1.250", "1.012.480", "930"), [1250, 1012480, 930]),
        (table(";", "1.250", "0.5", "930"), [1.25, 0.5, 930]),
        (table(";", "1,250", "12,480", "0"), [1.25, 12.48, 0]),
        (table("\t", "1.250", "12.480", "0"), [1.25, 12.48, 0]),
        (table(" ", "1.250", "12.480", "9.300"), [1.25, 12.48, 9.3]),
        (table(",", "1.250", "12.480", "930"), [1.25, 12.48, 930]),
        (table(",", '"1,250"', '"12,480"', "930"), [1250, 12480, 930]),
        (table("\t", "1 250", "12'480", "1,23,456"), [1250, 12480, 123456]),
        (table(",", "\N{MINUS SIGN}2", "\N{FULLWIDTH DIGIT THREE}", "#DIV/0!"), [-2, 3, None]),
        ('```json\n[{"name": "a"}, {"name": "b", "ms": 1.250}]\n```', [None, 1.25, None]),
        ('{"a": 1.250, "b": 12.481, "c": 930}', [1.25, 12.481, 930]),
    ],
)
def test_the_column_or_its_separator_settles_the_decimal_mark(text, numbers):
    assert read(text).numbers[:3] == numbers


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,1,250\nb,930\n", "line 1: has a column too many"),
        ("layer,calls,cycles\na,1,930\nb,2,1,250\n", "line 3: has a column too many"),
        ("layer,cycles,\na,1,250,\n", "line 2: has a column too many"),
        ("a 930\nb 1 250\n", "line 2: has a column too many"),
        ("a 0.5 ms\nb 300 us\n", "line 2: is in us"),
        ("a,fast\nb,1\n", "line 1: 'fast' is not a number"),
        ("a;0,5\nb;0.5\n", "line 2: '0.5' is not a number with the decimal comma that others have"),
    ],
)
def test_a_table_is_not_misread(text, words):
    with pytest.raises(ModelError, match=f"times.txt: {words}"):
        read(text)


PROFILE = "Layer\tType\tCycles\tTime (ms)\t\na\tConv\t1,250\t0.5\t7\nb\tRelu\t930\t2\t8\n"


@pytest.mark.parametrize("column", ["Time (ms)", " TIME (MS)", "time", "4"])
def test_a_column_is_chosen_by_header_or_number_though_another_is_ambiguous(column):
    overlay = read(PROFILE, column)
    assert (overlay.numbers[:2], overlay.title, overlay.unit) == ([0.5, 2], "Time", "ms")
    assert (overlay.column, overlay.columns) == ("Time (ms)", ["Cycles", "Time (ms)", "5"])


def test_the_refusal_offers_the_other_columns():
    with pytest.raises(ModelError, match=r"Or choose another column: Time \(ms\), 5") as raised:
        read(PROFILE)
    assert raised.value.columns == ["Cycles", "Time (ms)", "5"]


@pytest.mark.parametrize("column", ["Type", "1", "0", "9", "²", "energy"])
def test_a_column_without_numbers_lists_those_with(column):
    with pytest.raises(ModelError, match=f"times.txt: has no column {column} with numbers. Choose from Cycles, "):
        read(PROFILE, column)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a,10,20\n", ["2", "3"]),
        ("| a | 10 | 20 |\n", ["2", "3"]),
        ("layer,ms,MS\na,10,20\n", ["2", "3"]),
        ("layer,1,2\na,10,20\n", ["1", "2"]),
        ("layer,,2\na,10,20\n", ["2", "3"]),
        ("Layer name   CPU time   GPU (ms)\na   10   20\n", ["CPU time", "GPU (ms)"]),
        ("layer name cpu gpu\na 10 20\n", ["2", "3"]),
        ("layer,CPU,GPU\n,ms,us\na,10,20\n", ["CPU (ms)", "GPU (us)"]),
        ('[{"name": "a", "cpu": 10, "gpu": 20}]', ["cpu", "gpu"]),
        ('{"a": {"1": 10, "8": 20}}', ["1", "8"]),
    ],
)
def test_each_column_on_offer_can_be_chosen(text, columns):
    assert (read(text).columns, read(text).column, read(text).unmatched) == (columns, columns[0], [])
    assert [read(text, column).numbers[0] for column in columns] == [10, 20]


def test_there_may_be_no_choice(tmp_path):
    (tmp_path / "times.csv").write_text("layer,ms\na,1\n")
    overlay = overlay_of(tmp_path / "times.csv", GRAPH, "MS")
    assert (overlay.columns, overlay.column) == ([], "ms")
    with pytest.raises(ModelError, match="macs: has no columns"):
        overlay_of("macs", GRAPH, "2")
    with pytest.raises(ModelError, match=r"times\.txt: is a timing log, which has no columns"):
        read("a\tforward: 1.25 ms.\n", "2")


CLEAN = "layer,Time (ms)\ngone,9\na,0.5\nb,1200.25\nc,3\n"
SAVED = {
    "title": "Profile of the net,\n,\n" + CLEAN,
    "details": "Device,Pixel 8\nThreads,4\nDate,2024-01-02\n\n" + CLEAN,
    "title naming a layer": "Last layer,c\n" + CLEAN,
    "empty rows": ",\n,\n" + CLEAN.replace("\n", "\n,\n"),
    "empty columns": "".join(f",,{line.replace(',', ',,')},\n" for line in CLEAN.splitlines()),
    "group header": ",Phone\n" + CLEAN,
    "units row": CLEAN.replace("Time (ms)", "Time\n,ms"),
    "units twice": CLEAN.replace("(ms)", "(ms)\n,ms"),
    "total": CLEAN + "Total,1212.75\n",
    "repeated": CLEAN + CLEAN,
    "footer": CLEAN + ",1212.75\nChecked by,QA\n",
}


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("form", SAVED)
def test_a_spreadsheet_reads_like_a_clean_table(form, separator):
    overlay = read(SAVED[form].replace(",", separator))
    assert (overlay.numbers, overlay.unmatched) == ([0.5, 1200.25, 3, None], ["gone"])
    assert (overlay.title, overlay.unit) == ("Time", "ms")


@pytest.mark.parametrize(
    "text",
    [
        "```\n| layer | Time (ms) |\n|---|--:|\n| a | 0.5 |\n| b | 3 |\n```\n",
        "Profile of run 7\nlayer Time (ms)\n----- ----\na 0.5\nb 3\n",
        "layer\tTime (ms)\na\t\t0.5\nb\t3\n",
        "layer,Time\N{FULLWIDTH LEFT PARENTHESIS}ms\N{FULLWIDTH RIGHT PARENTHESIS}\na,0.5\nb,3\n",
    ],
)
def test_a_typed_table_reads_like_a_clean_one(text):
    overlay = read(text)
    assert (overlay.numbers[:2], overlay.title, overlay.unit, overlay.unmatched) == ([0.5, 3], "Time", "ms", [])
