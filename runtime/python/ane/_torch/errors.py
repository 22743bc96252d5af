"""The one error that names all of a model's unsupported operators, so that one try finds them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

_MODULES_SHOWN = 4
_WAY_OUT = """\
To add an operator, start a spec with `opwright new composite NAME`, name the operator in it with
`torch = ["aten.NAME"]`, and run `opwright build`. See docs/ane-models.md."""


class Unsupported(NamedTuple):
    operator: str
    module: str
    reason: str


class UnsupportedModelError(ValueError, NotImplementedError):
    """Lists every operator of a model that cannot be imported."""

    def __init__(self, problems: Iterable[Unsupported]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        modules = defaultdict(list)
        for operator, module, reason in self.problems:
            modules[operator, reason].append(module)
        lines = ["the model uses operators that libane cannot run:"]
        for (operator, reason), places in modules.items():
            shown = ", ".join(places[:_MODULES_SHOWN])
            rest = len(places) - _MODULES_SHOWN
            lines.append(f"  {operator} in {shown}{f' and {rest} more' * (rest > 0)}: {reason}")
        return "\n".join([*lines, _WAY_OUT])
