import numpy as np
import pytest

from opwright.harness import mil
from opwright.harness.mil.rulebook import generated_rulebook

KERNEL = "tensor<fp16, [4, 4, 1, 1]>"
FLAG = "bool no = const(val = bool(false))"


def blob(offset):
    path = 'path = string("@model_path/weights/w.bin")'
    return f"{KERNEL} w = const(val = {KERNEL}(BLOBFILE({path}, offset = uint64({offset}))))"


def cast_to(dtype):
    return f'tensor<{dtype}, [1, 4, 1, 32]> c = cast(x = x, dtype = string("{dtype}"))'


def ports(shape, dtype="fp16", op="relu"):
    tensor = f"tensor<{dtype}, {shape}>"
    return [f"{tensor} y = {op}(x = x)"], {"inputs": f"{tensor} x"}


SQUARE = "tensor<fp16, [1, 4, 1, 1]> m = matmul(x = x, y = x, transpose_y = bool(true))"
RELU, CONV = "T y = relu(x = x)", "T y = conv(x = x, weight = w)"
ATTEND = "T y = scaled_dot_product_attention(query = x, key = x, value = x, attn_mask = x)"
JOIN = "T y = concat(values = (x, x), axis = int32(1))"
SHAPE = "shape = tensor<int32, [4]>([1, 4, 1, 32])"

# A constraint, its severity, the index of the statement at fault (-1: the signature), a program.
BREACHES = [
    ("R1", "warning", -1, *ports([1, 4, 1, 16])),
    ("R4_single_input", "note", -1, [RELU], {"inputs": "T x, T z"}),
    ("R5", "warning", -1, [RELU], {"inputs": "T in2, T in10, T x"}),
    ("R5", "warning", 2, [RELU, "T a = relu(x = x)"], {"outputs": "y, a"}),
    ("R9", "error", 0, [blob(128), CONV], {}),
    ("R9", "error", 0, [blob(0), CONV], {}),
    ("R10", "warning", 0, [JOIN], {"inputs": "tensor<fp16, [1, 2, 1, 32]> x"}),
    ("R11", "error", 0, ["T y = gelu(x = x)"], {}),
    ("R12", "warning", 0, ["T y = silu(x = x)"], {}),
    ("R13", "error", 0, ["T y = rsqrt(x = x)"], {}),
    ("R14", "warning", 0, ["T y = add(x = x, y = fp16(1e-05))"], {}),
    ("R15_bias", "error", 1, [blob(64), "T y = conv(x = x, weight = w, bias = fp16(1))"], {}),
    ("R15_flags", "error", 1, [RELU, SQUARE], {}),
    ("R15_variables", "error", 0, ["T y = relu(x = a)", "T a = relu(x = x)"], {}),
    ("R15_variables", "error", 1, [RELU, RELU], {}),
    ("R15_variables", "error", 1, [RELU], {"outputs": "z"}),
    ("R16", "warning", 0, ["T y = sin(x = x)"], {}),
    ("R16_cast", "warning", 0, [cast_to("int32"), RELU], {}),
    ("R17", "error", 1, [FLAG, f"T y = reshape(x = x, {SHAPE})"], {}),
    ("R18_mean", "note", 1, [RELU, "fp16 m = reduce_mean(x = x)"], {}),
    ("R18_softmax", "note", 0, *ports([1, 4, 1, 96], op="softmax")),
    ("R19", "error", 0, [ATTEND], {}),
    ("R20_blobs", "warning", 0, [blob(192), CONV], {}),
    ("R20_cast", "warning", 0, [cast_to("fp32"), RELU], {}),
    ("R20_ports", "warning", -1, *ports([1, 4, 1, 32], "fp32")),
    ("R21_channels", "warning", -1, *ports([1, 16385, 1, 32])),
    ("R21_seq", "warning", -1, *ports([1, 1, 1, 65568])),
    ("R21_short_seq", "note", -1, *ports([1, 1, 1, 16416])),
    ("R22", "warning", -1, *ports([1, 1025, 1, 8192])),
]


def rules_of(findings):
    return {(finding.rule, finding.severity) for finding in findings}


@pytest.mark.parametrize(("name", "severity", "index", "statements", "signature"), BREACHES)
def test_a_breach_has_its_line_and_workaround(write, name, severity, index, statements, signature):
    [constraint] = [c for c in generated_rulebook().constraints if c.name == name]
    findings = mil.check(mil.parse(write.program(*statements, **signature)))
    first = next(f for f in findings if constraint.message in f.reason)
    assert (first.rule, first.severity) == (constraint.label, severity)
    assert (first.line, first.workaround) == (write.FIRST_LINE + index, constraint.workaround)
    assert {f.rule for f in findings if f.severity != "note"} <= {constraint.label}


def test_the_workarounds_are_clean(write):
    text = write.program(
        FLAG,
        "bool yes = const(val = bool(true))",
        "tensor<fp16, [1, 4, 1, 1]> m = matmul(x = x, y = x, transpose_x = no, transpose_y = yes)",
        "T l = log(x = x, epsilon = fp16(0x1.0ep-17))",
        f"T r = reshape(x = l, {SHAPE})",
        blob(64),
        "T y = conv(x = r, weight = w)",
    )
    assert mil.check(mil.parse(text), strict=True) == []


def test_limits_and_notes_follow_the_chip(write):
    statements, signature = ports([1, 1, 1, 131072])
    program = mil.parse(write.program(*statements, **signature))
    assert rules_of(mil.check(program, chip="M4")) == {("R21", "note")}
    assert ("R21", "warning") in rules_of(mil.check(program, chip="m3"))
    assert ("R20", "note") in rules_of(mil.check(program, chip="m1"))


def test_a_disputed_rule_warns_unless_strict(write):
    program = mil.parse(write.program("T y = silu(x = x)"))
    assert rules_of(mil.Executable(program).warnings) == {("R12", "warning")}
    with pytest.raises(mil.MilError, match="R12"):
        mil.Executable(program, strict=True)


def test_the_working_set_counts_only_what_is_alive(write):
    chain = ["T a = relu(x = x)", "T b = relu(x = a)", "T c = relu(x = b)"]
    assert mil.working_set(mil.parse(write.program(*chain, "T y = relu(x = c)"))) == 2 * 256
    assert mil.working_set(mil.parse(write.program(*chain, "T y = add(x = c, y = x)"))) == 3 * 256


@pytest.mark.parametrize(
    ("statement", "reason", "workaround"),
    [
        ("T y = rellu(x = x)", "knows no op `rellu`", "did you mean `relu`?"),
        ("T y = softmax(x = x, axes = int32(1))", "no argument `axes`", "did you mean `axis`?"),
        ("T y = const(val = x)", "`val` names a variable", "in place"),
        ("T y = add(x = x)", "needs the argument `y`", "add `y = ...`"),
        ("T y = add(x = x, y = fp32(1))", "mixes fp16 and fp32", "`cast`"),
        ("T y = add(x = x, y = (x, x))", "`y` takes one value", "parentheses"),
        ("T y = less(x = x, y = x)", "gives tensor<bool, [1, 4, 1, 32]>", "correct the type"),
        ("T y = add(x = x, y = tensor<fp16, [2]>([1, 2]))", "cannot broadcast", "equal, or 1"),
        ("T y = reduce_sum(x = x)", "`reduce_sum` gives fp16", "correct the type"),
        ("T y = softmax(x = x, axis = int32(4))", "out of bounds", "shapes and values"),
        ("T y = conv(x = x, weight = tensor<fp16, [1, 1, 1, 1]>([1]))", "x's channels", "shapes"),
        ("T y = tile(x = x, reps = tensor<int32, [2]>([99999, 99999]))", "simulator's limit", ""),
    ],
)
def test_faults_of_the_language(write, statement, reason, workaround):
    [finding] = mil.check(mil.parse(write.program("T a = relu(x = x)", statement)))
    assert (finding.rule, finding.severity, finding.line) == ("MIL", "error", write.FIRST_LINE + 1)
    assert reason in finding.reason
    assert workaround in finding.workaround


GOOD = mil.blob_file(np.eye(4, dtype=np.float16))


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (None, "no weight file"),
        (GOOD[128:], "no header"),
        (GOOD[:-2], "ends 2 bytes short"),
        (mil.blob_file(np.eye(3, dtype=np.float16)), "has 18 bytes"),
        (mil.blob_file(np.eye(4, dtype=np.int8)), "element type 4 is not fp16"),
    ],
)
def test_a_bad_weight_file_is_refused(write, file, reason):
    weights = {"@model_path/weights/w.bin": file} if file else {}
    with pytest.raises(mil.MilError, match=reason):
        mil.Executable(mil.parse(write.program(blob(64), CONV)), weights)


def test_weights_are_read_only_from_the_models_folder(write, tmp_path):
    (tmp_path / "w.bin").write_bytes(GOOD)
    (tmp_path / "model").mkdir()
    for path in ("../w.bin", str(tmp_path / "w.bin")):
        program = mil.parse(write.program(blob(64).replace("weights/w.bin", path), CONV))
        assert mil.read_weights(program, tmp_path / "model") == {}
