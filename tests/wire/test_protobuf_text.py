import pytest
from google.protobuf import text_format
from hypothesis import given, settings

from netloupe.errors import LimitError, ModelError
from netloupe.wire.protobuf_text import Quoted, integer, parse, real
from tests.wire.protobuf_oracle import Sample, samples


def rebuilt(message):
    return Sample(
        small=integer(message["small"][0]) if "small" in message else None,
        text=str(message["text"][0]) if "text" in message else None,
        **{name: map(integer, message.get(name, ())) for name in ("loose", "tight")},
        **{name: map(real, message.get(name, ())) for name in ("floats", "doubles")},
        children=map(rebuilt, message.get("children", ())),
    )


@pytest.mark.parametrize(
    "style",
    [{}, {"as_one_line": True, "as_utf8": False}, {"pointy_brackets": True, "use_short_repeated_primitives": True}],
)
@settings(max_examples=40)
@given(sample=samples)
def test_reads_what_google_prints(style, sample):
    document = parse(text_format.MessageToString(sample, **style), "a.txt")
    assert rebuilt(document.message) == sample
    assert not document.irregularities


@pytest.mark.parametrize(
    "text",
    [
        "small:0x1F loose:017,loose:-0x2;tight:[] tight:[1 , 2]",
        "floats: [.5, 2., 1e-4, 1f, -inf, 7] doubles : # note\n 1E+3",
        'text: "a#{" # "\n \'b\\\'\' "\\303\\266\\x41\\n\\u00e9"',
        "children<small:1>;children:{},children:[{small:2},<children{}>] small\n:\n3",
        'children {\ntext: "x"}children {\n}#end',
        "",
    ],
)
def test_unusual_spellings_mean_what_they_do_to_google(text):
    document = parse(text, "a.txt")
    assert rebuilt(document.message) == text_format.Parse(text, Sample())
    assert not document.irregularities


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("children {\n  small: 1\n", "line 3, column 1: .* block at line 1, column 10, but the file ends"),
        ("small: 1\n}", "line 2, column 1: expected a field, but found '}'"),
        ("children < small: 1 }", "line 1, column 21: expected a field, or the '>'"),
        ("small 1", "line 1, column 7: expected ':' or '{' after small"),
        ('\n text: "open\n"', "line 2, column 8: a string does not end"),
        ("loose: [1 2]", "column 11: expected ',' or ']'"),
        ("loose: [1,]", "column 11: expected a value for loose"),
        ("small:", "column 7: expected a value for small, but the file ends"),
    ],
)
def test_errors_have_a_line_and_a_column(text, message):
    with pytest.raises(text_format.ParseError):
        text_format.Parse(text, Sample())
    with pytest.raises(ModelError, match=f"a.txt: .*{message}"):
        parse(text, "a.txt")


@pytest.mark.parametrize(
    ("text", "what"),
    [("// c\nsmall: 1", "//"), ("small: 1;;", "separator"), ("small:\u00a01", "not ASCII"), ("small: 1//c", "//")],
)
def test_common_slips_are_read_and_noted(text, what):
    document = parse(text, "a.txt")
    assert document.message == {"small": ["1"]}
    assert [what in irregularity for irregularity in document.irregularities] == [True]


@pytest.mark.parametrize("word", ["$WIDTH", "${WIDTH}", "{{ width }}", "{width}", "<WIDTH>", "%(width)d", "@W@", "#W#"])
def test_placeholders_stay_bare_words(word):
    message = parse(f"children {{ small: {word} text: 'a' }}", "a.txt").message["children"][0]
    assert message == {"small": [word], "text": ["a"]}
    assert not isinstance(message["small"][0], Quoted)
    assert isinstance(message["text"][0], Quoted)


@pytest.mark.parametrize("word", ["", "08", "1_0", "1.0", "٣", "9" * 5000])
def test_what_is_no_integer(word):
    assert integer(word) is None


def test_nesting_is_limited():
    with pytest.raises(LimitError, match="nesting"):
        parse("a {" * 100_000, "a.txt")
