import contextlib
import re
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opwright.harness import mil

OLDER = """program(1.0)
[buildInfo = dict<tensor<string, []>, tensor<string, []>>({{"coremlc-version", "3505.4.1"}})]
{
  func main<ios16>(tensor<fp32, [1, 2, 1, 32]> x) {
    tensor<string, []> half = const()[name = tensor<string, []>("h"), val = tensor<string, []>("fp16")];
    tensor<fp16, [1, 2, 1, 32]> h = cast(dtype = half, x = x)[name = tensor<string, []>("c")];
    tensor<fp16, [2, 2, 1, 1]> w = const()[name = tensor<string, []>("w"), val = tensor<fp16, [2, 2, 1, 1]>(BLOBFILE(path = tensor<string, []>("@model_path/weights/w.bin"), offset = tensor<uint64, []>(64)))];
    tensor<fp16, [1, 2, 1, 32]> m = conv(weight = w, x = h)[name = tensor<string, []>("m")];
    tensor<fp32, [1, 2, 1, 32]> y = cast(dtype = tensor<string, []>("fp32"), x = m)[name = tensor<string, []>("y")];
  } -> (y);
}
"""  # noqa: E501

QUANTIZED = """program(1.3)[buildInfo=dict<string,string>({{"coremlc-version","3505.4.1"}})]{
func main<ios18>(tensor<fp16,[1,2,1,32]>x){
tensor<fp16,[2,2,1,1]>w=constexpr_affine_dequantize()[axis=int32(0),name=string("w"),
  quantized_data=tensor<int8,[2,2,1,1]>(BLOBFILE(path=string("@model_path/weights/q.bin"),
  offset=uint64(64))),scale=fp16(0x1p-3),zero_point=int8(0)];
int32 one=const()[name=string("one"),val=int32(1)];
tensor<int32,[4]>b=const()[name=string("b"),val=tensor<int32,[4]>([0,1,0,0])];
tensor<fp16,[1,2,1,32]>m=conv(weight=w,x=x,pad_type=string("same"),groups=one)[name=string("m")];
tensor<fp16,[1,4,1,32]>c=concat(axis=one,interleave=bool(false),values=(x,m))[name=string("c")];
tensor<fp16,[1,2,1,32]>p,tensor<fp16,[1,2,1,32]>y=split(x=c,axis=one,num_splits=int32(2))
  [name=string("y")];
tensor<fp16,[1,8,1,32]>t=tile(x=c,reps=tensor<int32,[4]>([1,2,1,1]))[name=string("t")];
tensor<fp16,[1,1,1,32]>s=slice_by_size(x=t,begin=b,size=tensor<int32,[4]>([1,1,1,-1]))
  [name=string("s")];
tensor<fp16,[1,1,1,32]>z=softmax(x=s,axis=int32(-1))[name=string("z")];
}->(y,z);}"""

SWAP = np.array([[0, 8], [8, 0]])
WEIGHTS = {
    "@model_path/weights/w.bin": mil.blob_file((SWAP / 8).astype(np.float16)),
    "@model_path/weights/q.bin": mil.blob_file(SWAP.astype(np.int8)),
}
X = np.arange(64).reshape(1, 2, 1, 32)


@pytest.mark.parametrize(
    "text",
    [OLDER, QUANTIZED, "\ufeff".encode() + OLDER.replace("\n", "\r\n").encode()],
    ids=["older spelling", "int8 weights, no spaces", "BOM and CRLF"],
)
def test_each_dialect_runs(text):
    y = mil.Executable(mil.parse(text), WEIGHTS).run({"x": X})["y"]
    np.testing.assert_array_equal(y, X[:, ::-1])


@pytest.mark.parametrize(
    ("literal", "value"),
    [
        ("fp16(0x1.0cp-17)", 134 * 2.0**-24),
        ("fp16(-0.5)", -0.5),
        ("fp16(9.765625e-4)", 2.0**-10),
        ("fp16(2049)", 2048),
        ("fp16(70000)", np.inf),
        ("fp16(-inf)", -np.inf),
        ("bool(true)", True),
        ("uint64(18446744073709551615)", 2**64 - 1),
        ("tensor<int32, [2, 2]>([[1, -2], [3, 4]])", [[1, -2], [3, 4]]),
        (r'string("a\"b")', 'a"b'),
    ],
)
def test_literals(write, literal, value):
    [statement] = mil.parse(write.program(f"T y = const(val = {literal})")).statements
    np.testing.assert_array_equal(statement.arguments["val"].value, value)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("T y = relu(x = x", "did not expect `[` at column"),
        ("T y = relu(x = $)", "did not expect '$'"),
        ("tensor<fp61, [1]> y = relu(x = x)", "did you mean `fp16`?"),
        ("tensor<fp16, [1, -4]> y = relu(x = x)", "write it like tensor<fp16"),
        ("tensor<fp16, [1, 0]> y = relu(x = x)", "none is empty"),
        ("T y = add(x = x, x = x)", "`x` is given twice"),
        ("T y = add(x = x, y = int8(128))", "does not fit int8"),
        ("T y = add(x = x, y = int32(1.5))", "does not fit int32"),
        ('T y = add(x = x, y = fp16("1"))', "is not a fp16"),
        ("T y = add(x = x, y = tensor<fp16, [3]>([1, 2]))", "3 elements, but 2 are written"),
        ('T y = add(x = x, y = fp16(BLOBFILE(path = string("w"))))', "a path and an offset"),
    ],
)
def test_an_error_names_its_line_and_cause(write, statement, message):
    with pytest.raises(mil.MilError, match=re.escape(message)) as caught:
        mil.parse(write.program("T a = relu(x = x)", statement))
    assert [finding.line for finding in caught.value.findings] == [write.FIRST_LINE + 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "the end of the text"),
        (b"program(1.3)\n\xff", "line 2: .* not UTF-8"),
        (OLDER[:-3], "the end of the text"),
    ],
    ids=["empty", "binary", "cut short"],
)
def test_what_is_no_program(text, message):
    with pytest.raises(mil.MilError, match=message):
        mil.parse(text)


def test_text_past_the_limit_is_refused_unread():
    with pytest.raises(mil.MilError, match=f"limit of {mil.MAX_TEXT_BYTES} bytes"):
        mil.parse("?" * (mil.MAX_TEXT_BYTES + 1))


def test_work_grows_linearly(write):
    def calls(length):
        steps = [f"T v{i + 1} = add(x = v{i}, y = v{i // 2})" for i in range(length)]
        text = write.program(*steps, inputs="T v0", outputs=f"v{length}")
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            mil.Executable(mil.parse(text)).run({"v0": np.zeros(128)})
        finally:
            sys.setprofile(None)
        return len(events)

    calls(1)
    assert calls(1000) < 10.5 * calls(100)


@pytest.mark.parametrize("filler", ["[", "(", '"', "tensor<", "1e-", " ", "tensor<fp16, [1,"])
def test_a_megabyte_of_one_token_is_refused(write, filler):
    with pytest.raises(mil.MilError):
        mil.parse(write.program(f"T y = add(x = fp16({filler * (2**20 // len(filler))}))"))


TOKENS = [re.findall(r'"[^"]*"|[\w.]+|\S', text) for text in (OLDER, QUANTIZED)]
ODD_WORDS = ["0", "-1", "999999999", "9" * 5000, "1e999", "0x1p9999", "nan", "()", "\0", "é", ""]


def _kin(token):
    """Tokens that often leave the text well formed, so the checker and the ops are reached too."""
    if token[0].isdigit():
        return ODD_WORDS[:7]
    words = [
        word for tokens in TOKENS for word in tokens if word[0].isalpha() == token[0].isalpha()
    ]
    return [*words, *sorted(mil.ops.OPS)] if token[0].isalpha() else words


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_a_mutated_program_runs_or_is_refused(data):
    tokens = list(data.draw(st.sampled_from(TOKENS)))
    for _ in range(data.draw(st.integers(1, 2))):
        at = data.draw(st.integers(0, len(tokens) - 1))
        choices = st.sampled_from(_kin(tokens[at] or "x")) | st.sampled_from(ODD_WORDS)
        tokens[at] = data.draw(choices)
    with contextlib.suppress(mil.MilError):
        executable = mil.Executable(mil.parse(" ".join(tokens).replace("- ", "-")), WEIGHTS)
        results = executable.run({"x": X})
        assert [results[v.name].shape for v in executable.outputs] == [
            v.type.shape for v in executable.outputs
        ]
