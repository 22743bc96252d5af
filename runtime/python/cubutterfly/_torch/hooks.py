"""Every private part of PyTorch that the package uses. One that is missing costs only speed."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import reduce
from typing import Any

import torch
from torch.autograd import forward_ad


def _find(module: str, path: str) -> Any:
    try:
        return reduce(getattr, path.split("."), importlib.import_module(module))
    except (ImportError, AttributeError):
        return None


def _public_stream(device: int) -> int:
    return int(torch.cuda.current_stream(device).cuda_stream)


current_stream = _find("torch._C", "_cuda_getCurrentRawStream") or _public_stream
# Keeps `torch.compile` out of a function that the dispatcher calls.
untraced = _find("torch", "_disable_dynamo") or torch.compiler.disable

_keys_of = _find("torch._C", "_dispatch_keys")
_thread_keys = _find("torch._C", "_dispatch_tls_local_include_set")
_dispatch_modes = _find("torch._C", "_len_torch_dispatch_stack")
_Guards = _find("torch._C", "_dynamo.guards.TensorGuards")
_ORDINARY = (torch.Tensor, torch.nn.Parameter)
_PLAIN_KEYS = (
    *("CPU", "CUDA", "AutogradCPU", "AutogradCUDA", "AutocastCPU", "AutocastCUDA"),
    *("ADInplaceOrView", "BackendSelect"),
)


def _plain_bits() -> int:
    """The dispatch keys that a direct launch may pass over, or none if they cannot be told."""
    key_set = _find("torch._C", "DispatchKeySet")
    keys = [_find("torch._C", f"DispatchKey.{name}") for name in _PLAIN_KEYS]
    needed = (_keys_of, _thread_keys, _find("torch._C", "DispatchKeySet.raw_repr"), *keys)
    if any(hook is None for hook in needed) or not hasattr(forward_ad, "_current_level"):
        return 0
    return int(reduce(lambda bits, key: bits | key_set(key).raw_repr(), keys, 0))


_PLAIN = _plain_bits()


def has_forward_mode() -> bool:
    """Whether a tensor may carry a tangent."""
    return getattr(forward_ad, "_current_level", 0) >= 0


def is_direct(*tensors: Any) -> bool:
    """Whether the tensors' memory holds their values, and no mode or tracer must see the call."""
    if torch.compiler.is_compiling() or not _PLAIN or forward_ad._current_level >= 0:
        return False
    keys = _thread_keys().raw_repr()
    for x in tensors:
        if x is not None:
            if type(x) not in _ORDINARY:
                return False
            keys |= _keys_of(x).raw_repr()
    return not keys & ~_PLAIN


CAN_GUARD = _Guards is not None and _dispatch_modes is not None


def guard(*likes: torch.Tensor, any_shape: bool = False) -> Callable[..., bool]:
    """Tells whether other tensors, and the modes around them, are as these direct ones."""
    # One call compares class, type, device, shape, strides, `requires_grad` and dispatch keys.
    # The keys include the thread's, so they show autocast, `jit.trace` and `vmap`.
    free = [[None] * likes[0].ndim] if any_shape else None
    first, second = (
        _Guards(like, dynamic_dims_sizes=free, dynamic_dims_strides=free).check
        for like in (likes[0], likes[-1])  # apart, since one guard refuses a tensor given twice
    )
    if len(likes) == 1 and (likes[0].is_floating_point() or likes[0].is_complex()):
        return lambda x: first(x) and not _dispatch_modes() and forward_ad._current_level < 0
    default_dtype, dtype = torch.get_default_dtype, torch.get_default_dtype()  # that of integers
    is_single = len(likes) == 1
    return lambda x, other=None: (
        first(x)
        and (is_single or second(other))
        and not _dispatch_modes()
        and forward_ad._current_level < 0
        and default_dtype() is dtype
    )


def guard_all(likes: Sequence[torch.Tensor], any_shape: bool) -> Callable[[Sequence[Any]], bool]:
    """The same for a tuple of distinct tensors, of which the first may have `any_shape`.

    Whether gradients are recorded must also be as it is now, if any of them needs one.
    """
    sizes: list[Any] = [[*like.shape] for like in likes]
    strides: list[Any] = [[*like.stride()] for like in likes]
    if any_shape:
        sizes[0] = strides[0] = [None] * likes[0].ndim
    check = _Guards(*likes, dynamic_dims_sizes=sizes, dynamic_dims_strides=strides).check
    is_grad_enabled, default_dtype = torch.is_grad_enabled, torch.get_default_dtype
    was_enabled, dtype = is_grad_enabled(), default_dtype()
    are_constant = not any(like.requires_grad for like in likes)
    are_floats = all(like.is_floating_point() or like.is_complex() for like in likes)
    return lambda given: (
        check(*given)
        and not _dispatch_modes()
        and forward_ad._current_level < 0
        and (are_constant or is_grad_enabled() is was_enabled)
        and (are_floats or default_dtype() is dtype)
    )


_allow_one_level = _find("torch._functorch.utils", "enable_single_level_autograd_function")
_set_forward_mode = _find("torch.autograd.forward_ad", "_set_fwd_grad_enabled")
_is_forward_mode = _find("torch._C", "_is_fwd_grad_enabled")
_below_autograd = _find("torch._C", "_AutoDispatchBelowAutograd")
# Whether an op's own kernel can record its derivatives under `torch.func`, as built-in ops do.
HAS_LEVELS = all((_allow_one_level, _set_forward_mode, _is_forward_mode, _below_autograd))


def recorder(function: Any) -> Callable[..., torch.Tensor]:
    """`function.apply`, without its slow detour for `torch.func`."""
    apply: Callable[..., torch.Tensor] = super(torch.autograd.Function, function).apply
    return apply


@contextmanager
def one_level() -> Iterator[Callable[[], Any]]:
    """Lets a `recorder` work on the innermost of `torch.func`'s levels.

    A `Function` turns derivatives off while it runs, which would hide it from the outer levels.
    What this yields turns them on again for those alone.
    """
    if not HAS_LEVELS:
        yield nullcontext
        return
    reverse, forward = torch.is_grad_enabled(), _is_forward_mode()

    @contextmanager
    def as_before() -> Iterator[None]:
        with torch.set_grad_enabled(reverse), _set_forward_mode(forward), _below_autograd():
            yield

    with _allow_one_level():
        yield as_before


@contextmanager
def outer_tangents(saved: Sequence[torch.Tensor]) -> Iterator[Sequence[torch.Tensor]]:
    """Lets the outer levels differentiate a `jvp`. Yields the tensors without this level's."""
    if not HAS_LEVELS:
        yield saved
        return
    with _set_forward_mode(True):
        yield [forward_ad.unpack_dual(x, level=0).primal for x in saved]  # type: ignore[no-untyped-call]


def after_autograd(keys: Any) -> Any:
    """The dispatch keys that come after an autograd kernel's own."""
    while True:
        key = keys.highestPriorityTypeId()
        keys = keys.remove(key)
        if "Autograd" in key.name or key.name == "Undefined":
            return keys
