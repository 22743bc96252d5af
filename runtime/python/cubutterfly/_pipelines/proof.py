"""Has libcubutterfly prove a program's bounds, for work that makes no plan."""

import sys
from functools import lru_cache

from cubutterfly._library import check_pipeline
from cubutterfly._pipelines.call import Call, parse
from cubutterfly._request import packed_strides
from cubutterfly._types import CARRIERS
from cubutterfly._words import BITS
from cubutterfly._workload import Chosen, PipelineWorkload, View
from opwright.generator.pipelines.program import FIXED_TYPES
from opwright.generator.pipelines.shapes import Shapes


@lru_cache(maxsize=1024)
def prove(text: str, sizes: tuple[tuple[str, int], ...], chosen: Chosen | None = None) -> None:
    """Raises the ValueError that a plan would. `sizes` has those that the inputs give, too."""
    program, views = parse(text), []
    shapes = Shapes.from_sizes(program, dict(sizes))
    own = f"uint{BITS * chosen.request.limbs}" if chosen else "float32"
    for array in program.with_role("input"):
        dtype = FIXED_TYPES[array.type].dtype if array.type in FIXED_TYPES else own
        shape, carrier = shapes.own_shape(array), CARRIERS[dtype] if "float8" in dtype else dtype
        views.append((array.name, View(shape, packed_strides(shape), carrier)))
    check_pipeline(PipelineWorkload(text, sizes, tuple(views), None, chosen=chosen))


def prove_call(call: Call) -> None:
    if sys.platform == "linux":  # which alone has libcubutterfly
        sizes = tuple((name, int(size)) for name, size in call.shapes.sizes.items())
        prove(call.program.text, sizes, call.chosen)
