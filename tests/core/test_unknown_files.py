"""What a file is told that no format claims."""

import pytest

import netloupe


def refusal(folder, name, content):
    (folder / name).write_bytes(content)
    with pytest.raises(netloupe.ModelError) as error:
        netloupe.load(folder / name)
    return str(error.value)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("settings.json", b'{"hidden_size": 768}'),
        ("LABELS.JSON", b'["cat", "dog"]'),
        ("tokenizer.model", b"\n\x0e\n\x05<unk>\x15\0\0\0\0\x18\x02"),
        ("mxnet-0000.params", b"\x12\x01" + bytes(30)),
        ("training_args.bin", b"\xfe\xed" + bytes(30)),
        ("notes.txt", b"hello"),
    ],
)
def test_an_ending_that_many_programs_use_suggests_no_format(tmp_path, name, content):
    message = refusal(tmp_path, name, content)
    assert "is in no known format" in message
    assert "suggests" not in message


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("net.onnx", "ONNX"),
        ("net.param", "ncnn"),
        ("net.param.bin", "ncnn"),
        ("net.pnnx.param", "pnnx"),
        ("model.safetensors.index.json", "safetensors"),
    ],
)
def test_the_longest_ending_of_a_format_suggests_it(tmp_path, name, title):
    assert f"its name suggests {title}, but" in refusal(tmp_path, name, b"hello")
