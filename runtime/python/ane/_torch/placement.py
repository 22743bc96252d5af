"""Which nodes the host computes: light arithmetic on the inputs that fp16 would get wrong."""

import torch

from ane._torch.kinds import CONVOLUTIONS, LOGARITHMS
from ane._torch.nodes import LARGEST_HALF, Node, Place, evaluate, in_order

_MATRIX_PRODUCTS = {"addmm", "baddbmm", "bmm", "matmul", "mm"}
_LAYERS = {"conv_transpose1d", "conv_transpose2d", "embedding", "linear", *CONVOLUTIONS}
_LAYERS |= {"gru", "lstm", "scaled_dot_product_attention"}

_HALF_BITS = 11
# In relative L2. It is eight of fp16's largest roundings.
_ALLOWED_ERROR = 2.0**-8


def place_of(node: Node) -> Place:
    """Integer and boolean inputs start on the host, and floating-point ones on the device."""
    if _is_heavy(node) or any(each.place is Place.DEVICE for each in node.operands):
        return Place.DEVICE
    return Place.HOST


def move_to_host(outputs: list[Node]) -> None:
    """Moves what is made from floating-point inputs before any layer, where fp16 would harm it.

    That is integers, masks and logarithms, and whatever magnifies rounding on the example, as
    taking a mean of 2020 from a year does, or the sine of a large angle.
    """
    # Each light node as the graph would compute it. Constants are rounded as they are read.
    rough: dict[Node, torch.Tensor] = {}
    moved: set[Node] = set()
    for node in in_order(outputs):
        operands = [each for each in node.operands if not each.is_constant]
        if node.is_constant or _is_heavy(node) or any(each not in rough for each in operands):
            continue
        if node.is_computed_on_device:
            if not (node.is_integer or _makes_a_mask(node) or node.kind in LOGARITHMS):
                value = evaluate(node, lambda each: _rounded(rough.get(each, each.value)))
                if _is_near(value, node.value):
                    rough[node] = value
                    continue
            for needed in in_order([node], moved):
                moved.add(needed)
                needed.place = Place.HOST if needed.is_computed_on_device else needed.place
        rough[node] = node.value


def _rounded(values: torch.Tensor) -> torch.Tensor:
    """To fp16's precision, but not to its range, which rescaling takes care of."""
    if not values.is_floating_point():
        return values
    fraction, exponent = torch.frexp(values)
    return torch.ldexp((fraction * 2**_HALF_BITS).round() / 2**_HALF_BITS, exponent)


def _is_near(values: torch.Tensor, exact: torch.Tensor) -> bool:
    if values.shape != exact.shape or exact.is_complex():  # the import will refuse these
        return True
    values, exact = (each.double().nan_to_num(0, 0, 0) for each in (values, exact))
    return bool((values - exact).norm() <= _ALLOWED_ERROR * exact.norm())


def _is_heavy(node: Node) -> bool:
    if not node.value.is_floating_point():
        return False
    # An outer product is how positions become the angles of a rotary embedding.
    is_product = node.kind in _MATRIX_PRODUCTS and node.operands[-2].shape[-1] > 1
    return is_product or node.kind in _LAYERS


def _makes_a_mask(node: Node) -> bool:
    """As `(1 - mask) * -1e9` does."""
    numbers = [each for each in node.arguments.values() if isinstance(each, float | int)]
    numbers += [float(each.value) for each in node.operands if each.is_constant and not each.shape]
    return node.kind == "mul" and any(number <= -LARGEST_HALF for number in numbers)
