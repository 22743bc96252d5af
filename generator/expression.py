"""Formulas: a small subset of Python expressions, parsed once and spelt for each back end."""

import ast
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from opwright.generator.problems import suggest

MAX_CHARACTERS = 4000
MAX_DEPTH = 64

# Operators are calls under these names, so a back end is one table from name to spelling.
OPERATORS: Mapping[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.BitAnd: "bitand",
    ast.BitOr: "bitor",
    ast.BitXor: "bitxor",
    ast.USub: "neg",
    ast.Invert: "invert",
    ast.Not: "not",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.IfExp: "select",
}


@dataclass(frozen=True)
class Number:
    value: int | float


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple["Expression", ...]


Expression = Number | Name | Call
Value = TypeVar("Value")


class FormulaError(Exception):
    def __init__(self, reason: str, way_out: str) -> None:
        super().__init__(f"{reason}; {way_out}")
        self.reason, self.way_out = reason, way_out


def parse_syntax(text: str) -> ast.expr:
    """Python's own tree of an expression within the limits. Nothing is executed."""
    if len(text) > MAX_CHARACTERS:
        reason = f"{len(text)} characters is past the limit of {MAX_CHARACTERS}"
        raise FormulaError(reason, "shorten the expression")
    too_deep = FormulaError(f"nested deeper than {MAX_DEPTH} levels", "flatten the expression")
    try:
        tree = ast.parse(f"({text}\n)", mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise FormulaError(f"not an expression: {error.args[0]}", "use Python syntax") from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH + 1):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep
    return tree


def parse(text: str, names: Collection[str], functions: Mapping[str, int]) -> Expression:
    """`functions` gives the argument count of each function and operator that may be used."""

    def call(function: str, node: ast.expr, *arguments: ast.expr) -> Call:
        if function not in functions:
            if isinstance(node, ast.Call):
                raise FormulaError(f"unknown function `{function}`", suggest(function, functions))
            reason = f"the operator of `{ast.unparse(node)}` has no meaning here"
            raise FormulaError(reason, f"use one of: {', '.join(sorted(functions))}")
        if len(arguments) != functions[function]:
            reason = f"`{function}` is given {len(arguments)} arguments"
            raise FormulaError(reason, f"it takes {functions[function]}")
        return Call(function, tuple(map(convert, arguments)))

    def convert(node: ast.expr) -> Expression:
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                return Number(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(value=int() | float() as value)):
                return Number(-value)
            case ast.Name(id=name):
                if name not in names:
                    raise FormulaError(f"unknown name `{name}`", suggest(name, names))
                return Name(name)
            case ast.Call(ast.Name(id=function), arguments, []):
                return call(function, node, *arguments)
            case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
                return call(OPERATORS[type(operator)], node, operand)
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return call(OPERATORS[type(operator)], node, left, right)
            case ast.Compare(left, [operator], [right]) if type(operator) in OPERATORS:
                return call(OPERATORS[type(operator)], node, left, right)
            case ast.BoolOp(operator, [*others, last]):
                rest = ast.BoolOp(operator, others) if len(others) > 1 else others[0]
                return call(OPERATORS[type(operator)], node, rest, last)
            case ast.IfExp(test, body, orelse):
                return call(OPERATORS[ast.IfExp], node, test, body, orelse)
        raise FormulaError(
            f"`{ast.unparse(node)}` is outside the formula language",
            "use numbers, names, operators, plain calls and `a if test else b`",
        )

    return convert(parse_syntax(text))


def fold(
    expression: Expression,
    number: Callable[[int | float], Value],
    name: Callable[[str], Value],
    call: Callable[[str, list[Value]], Value],
) -> Value:
    """Computes a value for each node, leaves first: text, an array, a MIL variable."""
    match expression:
        case Number(value):
            return number(value)
        case Name(identifier):
            return name(identifier)
        case Call(function, arguments):
            return call(function, [fold(argument, number, name, call) for argument in arguments])


def spell(
    expression: Expression,
    spellings: Mapping[str, str],
    number: Callable[[int | float], str] = repr,
    name: Callable[[str], str] = str,
) -> str:
    """Source text, from format strings such as `{"add": "({0} + {1})"}`."""
    return fold(expression, number, name, lambda function, args: spellings[function].format(*args))


def walk(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, Call):
        for argument in expression.arguments:
            yield from walk(argument)
