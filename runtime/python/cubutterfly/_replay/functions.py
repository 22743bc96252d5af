"""The decorator that keeps a function's scripts, and tells when a call may replay one."""

from __future__ import annotations  # or each new closure would work its annotations out

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial, wraps
from operator import itemgetter
from typing import Any, ParamSpec, TypeVar

import numpy as np

from cubutterfly._arrays.base import Arrays, Guard
from cubutterfly._cache import NO_SHORTCUT, plan_cache
from cubutterfly._imported import imported
from cubutterfly._launch import Bound, is_staged, this_thread
from cubutterfly._libraries import library_of
from cubutterfly._replay.recording import Recording
from cubutterfly._replay.script import Script
from cubutterfly._replay.trace import UntraceableError

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_OPTION_TYPES = (int, float, bool, str, type(None), tuple, list)
_are_integers = frozenset({int}).issuperset
_shortcuts = plan_cache._shortcuts
# What a shortcut gives for a call that is known to have no script.
_UNTRACEABLE = object()


class _Form:
    """Where a call has its arrays and its options.

    There is one for each list of keywords and types, so that 1, 1.0 and True are never confused.
    """

    def __init__(self, types: Sequence[type]) -> None:
        places = range(len(types))
        options = [i for i in places if types[i] in _OPTION_TYPES or _is_number(types[i])]
        self.arrays = _picker([i for i in places if i not in options])
        self.options = pick = _picker(options)
        if {tuple, list}.intersection(types):
            self.options = lambda given: tuple(map(_frozen, pick(given)))


def _is_number(kind: type) -> bool:
    return issubclass(kind, (np.integer, np.floating))


def _picker(places: Sequence[int]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


def _frozen(option: Any) -> Any:
    if type(option) not in (tuple, list):
        return option
    if not _are_integers(map(type, option)):
        raise TypeError("only a list of integers is an option")
    return tuple(option)


def replayed(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Replays the launches of a function that gives an array, or a tuple of several.

    The function may look at its arrays' layouts and take views of them. It may also make new arrays
    from them, but such a call is not replayed, unless `recording.step` did the work. It must not
    read or change an array's values outside a step. Where its launches all take the first array's
    leading axes as a batch, it must do the same whatever their sizes.
    """

    @lru_cache(maxsize=256)
    def form_of(*words: str | type) -> _Form:
        return _Form([word for word in words if isinstance(word, type)])

    def replaying(*arguments: Any, **keywords: Any) -> Any:
        # Each call of a Python function shows in the time of a warm call, so the look-up is inline.
        torch = imported.torch
        if (torch and torch.compiler.is_dynamo_compiling()) or this_thread.listener:
            return function(*arguments, **keywords)
        values = (*arguments, *keywords.values()) if keywords else arguments
        form = form_of(*keywords, *map(type, values))
        given = form.arrays(values)
        try:
            key = form, form.options(values), given[0].shape
            shortcuts = _shortcuts.get(key, ())
        except NO_SHORTCUT:
            key, shortcuts = None, ()
        for shortcut in shortcuts:
            if (result := shortcut(given)) is not None:
                return function(*arguments, **keywords) if result is _UNTRACEABLE else result
        if key is None:
            return function(*arguments, **keywords)
        return _after_miss(key, given, partial(function, *arguments, **keywords))

    # `torch.compile` limits how often one code object is compiled, so each function needs its own.
    replaying.__code__ = replaying.__code__.replace(co_name=function.__name__)
    return wraps(function)(replaying)


def _after_miss(key: tuple[Any, ...], given: Sequence[Any], call: Callable[[], Any]) -> Any:
    form, options, shape = key
    arrays = library_of(given[0])
    if not arrays.can_replay:
        return call()
    for shortcut in _shortcuts.get(any_rows := (form, options, len(shape), tuple(shape)[-1:]), ()):
        if (result := shortcut(given, key)) is not None:
            return result
    if not _can_record(arrays, given, options):
        return call()
    is_repeat = plan_cache._is_repeat(key)
    is_packed = arrays.is_packed(given[0])
    if not ((is_packed and plan_cache._is_repeat(any_rows)) or is_repeat):
        return call()
    with Recording(arrays) as recording:
        result = call()
    are_alike = arrays.guard_all(given)
    try:
        script = Script(arrays, given, recording, result)
    except UntraceableError:
        _keep(key, are_alike, Bound(lambda _: _UNTRACEABLE))
        return result
    bound = script.bind(tuple(shape))
    assert bound is not None, "a script serves the shape that it recorded"
    _keep(key, are_alike, bound)
    if script.row_axes:
        are_alike = arrays.guard_all(given, any_rows=True)
        plan_cache._add_shortcut(any_rows, _for_any_rows(script, are_alike), bound.plans)
    return result


def _can_record(arrays: Arrays, given: Sequence[Any], options: Sequence[Any]) -> bool:
    if not all(library_of(x) is arrays and arrays.can_guard(x) for x in given):
        return False
    if len({*map(id, given)}) < len(given):  # nothing would show which of the two was read
        return False
    # 0.0 equals -0.0, though a result may show which it was.
    has_zero = any(isinstance(each, (float, np.floating)) and each == 0 for each in options)
    return not (has_zero or is_staged(arrays, arrays.device(given[0])))


def _keep(key: Hashable, are_alike: Guard, bound: Bound) -> None:
    run = bound.run
    plan_cache._add_shortcut(
        key, lambda given: run([*given]) if are_alike(given) else None, bound.plans
    )


def _for_any_rows(script: Script, are_alike: Guard) -> Callable[..., Any]:
    def shortcut(given: Sequence[Any], key: tuple[Any, ...]) -> Any:
        if not are_alike(given) or not (bound := script.bind(tuple(key[-1]))):
            return None
        if plan_cache._is_repeat(key):
            _keep(key, are_alike, bound)
        return bound.run([*given])

    return shortcut
