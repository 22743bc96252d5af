"""Reads a pipeline's formulas into a graph.

An array is read only where the conditions around it hold, so that `x[i] if i < n else 0` is safe.
Each part of a formula is therefore read under those conditions, and a named line anew for each.
"""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

from opwright.generator.formula import blocks
from opwright.generator.formula.expression import OPERATORS, parse_syntax, quote
from opwright.generator.formula.functions import Function
from opwright.generator.formula.primitives import CONSTANTS
from opwright.generator.formula.steps import MAX_CALL_DEPTH
from opwright.generator.pipelines import calls
from opwright.generator.pipelines.graph import Complex, Graph, Value
from opwright.generator.pipelines.program import FIXED_TYPES, READS, REDUCTIONS, Array
from opwright.generator.problems import FormulaError, suggest

MAX_VISITS = 100_000

Line = Callable[[int], Value]
"""A named formula's value, under a condition."""


@dataclass(frozen=True)
class Scope:
    names: Mapping[str, Value | Line]
    arrays: Mapping[str, Array] = field(default_factory=dict)
    """Those that may be read."""
    takes_reductions: bool = False
    depth: int = 0

    def with_names(self, names: Mapping[str, Value | Line]) -> "Scope":
        return replace(self, names={**self.names, **names})


class Reader:
    def __init__(self, graph: Graph, functions: Mapping[str, Function]) -> None:
        self.graph = graph
        self._functions = {name: each for name, each in functions.items() if each.formula}
        self._visits = 0

    def size(self, tree: ast.expr, scope: Scope) -> int:
        value = self.integer(tree, scope, self.graph.true)
        if self.graph.sources[value]:
            reason = f"`{quote(tree)}` depends on more than sizes"
            raise FormulaError(reason, "use only sizes and numbers here")
        if not all(map(self.graph.is_integer, self.graph.ancestry(value))):
            reason = f"`{quote(tree)}` depends on how reals round"
            raise FormulaError(reason, "compare integers, such as `n > 2 * m` for `n / 2 > m`")
        return value

    def integer(self, tree: ast.expr, scope: Scope, under: int) -> int:
        value = self.value(tree, scope, under)
        if isinstance(value, Complex) or not self.graph.is_integer(value):
            way_out = "use sizes, indices and whole numbers, with `//` in place of `/`"
            raise FormulaError(f"`{quote(tree)}` is no integer", way_out)
        return value

    def condition(self, tree: ast.expr, scope: Scope, under: int) -> int:
        return self.graph.truth(self._real(tree, scope, under))

    def block(self, text: str, scope: Scope, under: int) -> Value:
        *lines, (_, result) = blocks.parse(text, (), lambda line, _: parse_syntax(line))
        for name, tree in lines:
            scope = self.with_line(scope, name, tree)
        return self.value(result, scope, under)

    def with_line(self, scope: Scope, name: str, tree: ast.expr) -> Scope:
        line = cache(partial(self.value, tree, scope))
        line(self.graph.true)  # shows its faults, even if nothing uses it
        return scope.with_names({name: line})

    def subscripts(self, array: Array, tree: ast.expr) -> list[ast.expr]:
        given = tree.elts if isinstance(tree, ast.Tuple) else [tree]
        if len(given) != len(array.extents):
            reason = f"`{array.name}` is given {len(given)} subscripts"
            raise FormulaError(reason, f"it takes {len(array.extents)}; batch axes need none")
        return given

    def value(self, tree: ast.expr, scope: Scope, under: int) -> Value:
        self._visits += 1
        if self._visits > MAX_VISITS:
            raise FormulaError("is too intricate to expand", "use fewer nested conditions")
        graph, part = self.graph, partial(self.value, scope=scope, under=under)
        match tree:
            case ast.Constant(value=complex() as number):
                return Complex(graph.zero, graph.constant(number.imag))
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                return graph.constant(number)
            case ast.UnaryOp(ast.USub(), ast.Constant(value=int() | float() as number)):
                return graph.constant(-number)
            case ast.Name(id=name):
                return self._named(name, scope, under)
            case ast.Subscript(ast.Name(id=name), subscripts):
                return self._read(name, subscripts, scope, under)
            case ast.UnaryOp(symbol, a) if OPERATORS.get(type(symbol)) in calls.ARITIES:
                return calls.call(graph, OPERATORS[type(symbol)], part(a))
            case ast.BinOp(a, symbol, b) if OPERATORS.get(type(symbol)) in calls.ARITIES:
                return calls.call(graph, OPERATORS[type(symbol)], part(a), part(b))
            case ast.Compare(first, symbols, others) if all(type(s) in OPERATORS for s in symbols):
                sides, holds = (
                    [self._real(each, scope, under) for each in (first, *others)],
                    graph.true,
                )
                for comparison, left, right in zip(symbols, sides, sides[1:], strict=False):
                    holds = graph.both(
                        holds, graph.compare(OPERATORS[type(comparison)], left, right)
                    )
                return holds
            case ast.BoolOp(joint, [first, *others]):
                holds, name = self.condition(first, scope, under), OPERATORS[type(joint)]
                for other in others:
                    is_open = holds if name == "and" else graph.negation(holds)
                    then = self.condition(other, scope, graph.both(under, is_open))
                    holds = graph.add("i", name, holds, then)
                return holds
            case ast.IfExp(test, a, b):
                holds = self.condition(test, scope, under)
                chosen = self.value(a, scope, graph.both(under, holds))
                otherwise = self.value(b, scope, graph.both(under, graph.negation(holds)))
                return graph.select(holds, chosen, otherwise)
            case ast.Call(ast.Name(id=name), arguments, []) if name in REDUCTIONS:
                return self._reduction(name, arguments, scope, under)
            case ast.Call(ast.Name(id=name), arguments, []):
                return self._call(name, [part(each) for each in arguments], scope, under)
            case ast.Call(ast.Attribute(ast.Name("np" | "numpy" | "math"), name)):
                way_out = f"only a reference has modules; {suggest(name, self._callable())}"
            case ast.BinOp(op=ast.BitXor()):
                way_out = "write `**` for a power"
            case ast.BinOp(op=ast.RShift() | ast.LShift() | ast.BitAnd() | ast.BitOr()):
                way_out = "write `q // 16 % 16` for `q >> 4 & 15`, or `16 * a + b` for `a << 4 | b`"
            case ast.Slice():
                way_out = "a formula gives one element, so write each subscript as an integer"
            case _:
                way_out = "use numbers, names, `x[i]`, arithmetic, calls and `a if test else b`"
        raise FormulaError(f"`{quote(tree)}` is outside the formula language", way_out)

    def _real(self, tree: ast.expr, scope: Scope, under: int) -> int:
        if isinstance(value := self.value(tree, scope, under), Complex):
            raise FormulaError(f"`{quote(tree)}` is complex", "take `abs` or `real` of it here")
        return value

    def _named(self, name: str, scope: Scope, under: int) -> Value:
        if name in scope.names:
            known = scope.names[name]
            return known(under) if callable(known) else known
        if name in scope.arrays and not scope.arrays[name].extents:
            return self._read(name, ast.Tuple([]), scope, under)
        if name in scope.arrays:
            raise FormulaError(f"`{name}` is an array", f"give its subscripts, as in `{name}[j]`")
        if name in CONSTANTS:
            return self.graph.constant(CONSTANTS[name])
        raise FormulaError(f"unknown name `{name}`", suggest(name, [*scope.names, *scope.arrays]))

    def _read(self, name: str, tree: ast.expr, scope: Scope, under: int) -> Value:
        if (array := scope.arrays.get(name)) is None:
            way_out = suggest(name, scope.arrays) if scope.arrays else "use only sizes here"
            if name == "y":
                way_out = "`store` sees one value at a time; write it to a temporary for `reduce`"
            raise FormulaError(f"`{name}` is no array that can be read here", way_out)
        at = [self.integer(each, scope, under) for each in self.subscripts(array, tree)]
        if array.type == "complex":
            return Complex(*(self.graph.add("f", op, under, *at, word=name) for op in READS))
        if array.type in FIXED_TYPES and FIXED_TYPES[array.type].bounds is not None:
            return self._read_integer(name, at, under)
        return self.graph.add("f", "read", under, *at, word=name)

    def _read_integer(self, name: str, at: list[int], under: int) -> int:
        """The condition's own read of that element, if it has one.

        The proof of the bounds then sees that `x[p[j]] if 0 <= p[j] < n` tests its subscript.
        """
        graph, holding = self.graph, {*self.graph.conjuncts(under)}
        for step in graph.ancestry(under):
            _, op, word, arguments = graph.nodes[step]
            is_same = (op, word, arguments[1:]) == ("read", name, tuple(at))
            if is_same and holding.issuperset(graph.conjuncts(arguments[0])):
                return step
        return graph.add("i", "read", under, *at, word=name)

    def _callable(self) -> list[str]:
        return [*(calls.ARITIES.keys() - OPERATORS.values()), *self._functions, *REDUCTIONS]

    def _call(self, name: str, values: list[Value], scope: Scope, under: int) -> Value:
        function = self._functions.get(name)
        if function is None and name not in calls.ARITIES:
            raise FormulaError(f"unknown function `{name}`", suggest(name, self._callable()))
        wanted = len(function.parameters) if function else calls.ARITIES[name]
        if len(values) != wanted:
            raise FormulaError(f"`{name}` is given {len(values)} arguments", f"it takes {wanted}")
        if function is None:
            return calls.call(self.graph, name, *values)
        if scope.depth == MAX_CALL_DEPTH:
            reason = f"calls nest more than {MAX_CALL_DEPTH} deep at `{name}`"
            raise FormulaError(reason, "a function cannot call itself")
        inside = Scope(dict(zip(function.parameters, values, strict=True)), depth=scope.depth + 1)
        return self.block(function.formula or "", inside, under)

    def _reduction(self, name: str, arguments: list[ast.expr], scope: Scope, under: int) -> Value:
        graph = self.graph
        match arguments:
            case [
                ast.GeneratorExp(
                    terms,
                    [
                        ast.comprehension(
                            ast.Name(id=variable),
                            ast.Call(ast.Name("range"), [count], []),
                            [] | [_] as tests,
                        )
                    ],
                )
            ] if scope.takes_reductions:
                extent = self.size(count, scope)
            case _:
                way_out = f"write `{name}(TERM for i in range(COUNT))`, in the key `reduce`"
                raise FormulaError(f"this `{name}` is outside the formula language", way_out)
        number = scope.depth
        index = graph.add("i", "index", extent, word=f"{variable}.{number}")
        first, end = graph.constant(0), extent
        match tests:
            case [ast.Compare(low, [ast.LtE(), ast.Lt()], [ast.Name(id=tested), high])] if (
                tested == variable
            ):
                first = graph.add("i", "max", first, self.integer(low, scope, under))
                end = graph.add("i", "min", end, self.integer(high, scope, under))
            case [test]:
                way_out = f"write `if FIRST <= {variable} < END`, or move the test into the term"
                raise FormulaError(f"a loop cannot have the test `{quote(test)}`", way_out)
        # Loops inside one another may share a name, and still need indices of their own. One that
        # comes from a named line, as a variance's mean does, shows only once the term is read.
        read = self.value if name == "sum" else self._real
        while True:
            inside = replace(scope.with_names({variable: index}), depth=scope.depth + 1)
            value = read(terms, inside, under)
            steps = graph.ancestry(first, end, *(value if isinstance(value, Complex) else [value]))
            loops = [graph.nodes[step] for step in steps if graph.nodes[step].op in REDUCTIONS]
            if all(loop.arguments[0] != index for loop in loops):
                break
            number += 1
            index = graph.add("i", "index", extent, word=f"{variable}.{number}")
        if isinstance(value, Complex):
            return Complex(*(graph.add("f", name, index, first, end, part) for part in value))
        return graph.add("f", name, index, first, end, graph.number(value))
