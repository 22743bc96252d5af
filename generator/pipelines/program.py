"""The rendered form of a pipeline: numbered steps on integers and reals, and what uses them.

Under a modular transform, residues take the place of the reals.
Its text has a line for each record, in words that spaces separate. docs/pipelines.md describes it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

VERSION = 1
MAX_ARRAYS, MAX_SCALARS, MAX_RANK = 12, 8, 8
MAX_NODES, MAX_DEPTH = 4000, 200

Kind = Literal["i", "f"]
Role = Literal["input", "output", "temporary"]
Pair = tuple[int, int]
"""The steps that give a real and an imaginary part."""


class StoredType(NamedTuple):
    dtype: str
    word: str
    """The kernels' name for it."""
    carrier: str
    """The storage type of the C interface that holds it."""
    bounds: tuple[int, int] | None = None
    """Those of an integer."""


# `real`, `complex` and `residue` arrays take their types from the call.
FIXED_TYPES: Mapping[str, StoredType] = {
    "float32": StoredType("float32", "float", "fp32"),
    "int8": StoredType("int8", "i8", "int8", (-128, 127)),
    "uint8": StoredType("uint8", "u8", "uint8", (0, 255)),
    "int32": StoredType("int32", "i32", "int32", (-(2**31), 2**31 - 1)),
    "e4m3": StoredType("float8_e4m3fn", "E4m3", "uint8"),
    "e8m0": StoredType("float8_e8m0fnu", "E8m0", "uint8"),
}
TYPES = ("real", "complex", "residue", *FIXED_TYPES)
REDUCTIONS = ("sum", "amax", "amin")
TURNS = ("cos_turn", "sin_turn")
READS = ("read", "read_imag")


class Node(NamedTuple):
    """One step. An `index` has its extent as its argument, a `read` a condition and then its
    subscripts, and a reduction its index, that index's first and end values, and its terms."""

    kind: Kind
    op: str
    word: str = "-"
    """A constant's value, or the name of a size, scalar, index or array."""
    arguments: tuple[int, ...] = ()


class Array(NamedTuple):
    name: str
    role: Role
    type: str
    is_batched: bool
    extents: tuple[int, ...]


class Axis(NamedTuple):
    length: int
    loaded: int
    between: int
    stored: int
    """These three are the indices along it."""


class Write(NamedTuple):
    array: str
    condition: int
    value: Pair
    subscripts: tuple[int, ...]


class Requirement(NamedTuple):
    condition: int
    text: str


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    op: str
    is_inverse: bool
    nodes: tuple[Node, ...]
    arrays: Mapping[str, Array]
    derived: Mapping[str, int]
    requirements: tuple[Requirement, ...]
    rows: tuple[int, ...]
    axes: tuple[Axis, ...]
    load: Pair
    between: Pair | None
    stores: tuple[Write, ...]
    reductions: tuple[Write, ...]
    twists: tuple[int, ...] = ()
    """None, or a constant t for each axis. The transform itself multiplies point j of its signal by
    t^j, and divides by that after an inverse."""
    root_multiple: int = 1
    """The order of a modular op's root over the length. The text leaves it to the op."""

    @cached_property
    def is_modular(self) -> bool:
        return any(array.type == "residue" for array in self.arrays.values())

    def with_role(self, role: Role) -> list[Array]:
        return [array for array in self.arrays.values() if array.role == role]

    def names_of(self, op: str) -> list[str]:
        return [node.word for node in self.nodes if node.op == op]

    @cached_property
    def computes_with_stored_integers(self) -> bool:
        """Whether an array's integers reach a subscript, or integer arithmetic."""
        stored: set[int] = set()
        for number, (kind, op, _, arguments) in enumerate(self.nodes):
            takes_some = not stored.isdisjoint(arguments[op in (*READS, "select") :])
            if takes_some and op in (*READS, *TURNS, "add", "sub", "mul", "floordiv", "mod", "abs"):
                return True
            if kind == "i" and (op == "read" or (takes_some and op in ("min", "max", "select"))):
                stored.add(number)
        return False

    @cached_property
    def text(self) -> str:
        return "".join(" ".join(map(str, words)) + "\n" for words in self._records())

    def _records(self) -> Iterator[tuple[object, ...]]:
        yield "pipeline", VERSION, self.name
        yield "transform", self.op, int(self.is_inverse)
        for node in self.nodes:
            yield node.kind, node.op, node.word, *node.arguments
        for array in self.arrays.values():
            yield "array", array.name, array.role, array.type, int(array.is_batched), *array.extents
        yield from (("derived", *named) for named in self.derived.items())
        yield from (("require", *requirement) for requirement in self.requirements)
        yield "rows", *self.rows
        yield from (("axis", *axis) for axis in self.axes)
        if self.twists:
            yield "twists", *self.twists
        yield "load", *self.load
        if self.between:
            yield "between", *self.between
        for record, writes in (("store", self.stores), ("reduce", self.reductions)):
            for write in writes:
                yield record, write.array, write.condition, *write.value, *write.subscripts
        yield ("end",)


def parse(text: str) -> Program:
    """The inverse of `Program.text`. It trusts the text, which libcubutterfly never does."""
    records: dict[str, list[list[str]]] = {}
    nodes = []
    for key, *words in map(str.split, text.splitlines()):
        if key == "i" or key == "f":
            nodes.append(Node(key, words[0], words[1], _numbers(words[2:])))  # type: ignore[arg-type]
        else:
            records.setdefault(key, []).append(words)

    def pair(words: list[str]) -> Pair:
        return int(words[0]), int(words[1])

    def writes(key: str) -> tuple[Write, ...]:
        return tuple(
            Write(w[0], int(w[1]), pair(w[2:]), _numbers(w[4:])) for w in records.get(key, ())
        )

    ((op, is_inverse),) = records["transform"]
    return Program(
        records["pipeline"][0][1],
        op,
        is_inverse == "1",
        tuple(nodes),
        {w[0]: Array(w[0], w[1], w[2], w[3] == "1", _numbers(w[4:])) for w in records["array"]},  # type: ignore[arg-type]
        {name: int(node) for name, node in records.get("derived", ())},
        tuple(Requirement(int(w[0]), " ".join(w[1:])) for w in records.get("require", ())),
        _numbers(records["rows"][0]),
        tuple(Axis(*_numbers(words)) for words in records["axis"]),
        pair(records["load"][0]),
        pair(records["between"][0]) if "between" in records else None,
        writes("store"),
        writes("reduce"),
        _numbers(records.get("twists", [[]])[0]),
    )


def _numbers(words: list[str]) -> tuple[int, ...]:
    return tuple(map(int, words))
