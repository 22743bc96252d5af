"""A modular op's `load`, read as the record of its factor that the runtimes take."""

from typing import NamedTuple

from opwright.generator.formula.expression import Call, Expression, Name, Number, parse, walk
from opwright.generator.formula.geometric import Splitter
from opwright.generator.problems import FormulaError

# The `root_order` and the `load` for which each `wrap` stands.
WRAPS = {"cyclic": ("n", "x * shift ** j"), "negacyclic": ("2 * n", "x * (shift * w) ** j")}
ROOT_ORDERS = r"^((2|4|8|16|32|64) \* )?n$"
_X, _J, _W, _SHIFT = map(Name, ("x", "j", "w", "shift"))
_OPERATORS = {"mul": 2, "pow": 2, "add": 2, "sub": 2, "neg": 1}
_LARGEST_POWER = 1000


class Twist(NamedTuple):
    """Point j takes (shift w^root_power)^j, where w has the order N root_multiple."""

    root_multiple: int
    root_power: int

    @property
    def wrap(self) -> str:
        """The `wrap` that says the same, or `twisted`."""
        return next((name for name, keys in WRAPS.items() if twist_of(*keys) == self), "twisted")

    @property
    def may_stop_short(self) -> bool:
        """Whether the last stage splits each x^2 - w^(4 k + 2), so that a field may do without."""
        return self.root_multiple == 2 * self.root_power == 2


def twist_of(root_order: str, load: str) -> Twist:
    """Raises a FormulaError unless the twiddles can take the whole load in."""
    formula = parse(load, ("x", "j", "w", "shift"), _OPERATORS)
    ratio, rest = Splitter[Expression](_Expressions(), _J).split(formula)
    if rest != _X or not {*ratio} <= {_W, _SHIFT}:
        reason = "is not `x` times powers `** j` of `shift` and `w`"
        way_out = "write one such as `x * (shift * w ** 3) ** j`; a pipeline takes any other load"
        raise FormulaError(reason, way_out)
    if ratio.get(_SHIFT) != 1:
        raise FormulaError("every NTT takes the caller's shift", "have one factor `shift ** j`")
    if abs(power := ratio.get(_W, 0)) > _LARGEST_POWER:
        raise FormulaError(f"it has the power {power} of `w`", f"use at most {_LARGEST_POWER}")
    return Twist(root_multiple(root_order), power)


def root_multiple(root_order: str) -> int:
    return int(root_order.removesuffix("n").removesuffix(" * ") or 1)


class _Expressions:
    one: Expression = Number(1)

    def operation(self, term: Expression) -> tuple[str, tuple[Expression, ...]]:
        return (term.function, term.arguments) if isinstance(term, Call) else ("", ())

    def joined(self, op: str, *arguments: Expression) -> Expression:
        return Call(op, arguments)

    def inverse(self, term: Expression) -> Expression:
        return Call("pow", (term, Number(-1)))

    def literal(self, term: Expression) -> int | None:
        return term.value if isinstance(term, Number) and isinstance(term.value, int) else None

    def is_constant(self, term: Expression) -> bool:
        return {_X, _J}.isdisjoint(walk(term))

    def depends(self, term: Expression, index: Expression) -> bool:
        return index in walk(term)
