"""Runs SciPy's own FFT tests with `cubutterfly` as the back end, and counts what passes.

    python -m opwright.harness.python.scipy_suite [pytest options]

This module is also the pytest plugin that does it.
"""

import os
import sys
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest
import scipy.fft

import cubutterfly

_SERVED = ("served by cubutterfly", True)


class _Backend:
    """Notes whether the package took a call, since a test that it did not proves nothing."""

    __ua_domain__ = cubutterfly.__ua_domain__
    served = False

    @classmethod
    def __ua_function__(cls, method: Any, arguments: Any, options: Any) -> Any:
        result = None
        try:
            result = cubutterfly.__ua_function__(method, arguments, options)
            return result
        finally:
            cls.served |= result is not NotImplemented


@pytest.fixture(autouse=True)
def _use_backend(request: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    # The tests of SciPy's own engine import its functions directly. Give them the public ones.
    for name in scipy.fft.__all__:
        if callable(getattr(request.module, name, None)):
            monkeypatch.setattr(request.module, name, getattr(scipy.fft, name))
    scipy.fft.set_global_backend(_Backend)
    _Backend.served = False


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    try:
        return (yield)
    finally:
        if _Backend.served:
            item.user_properties.append(_SERVED)


def pytest_configure() -> None:
    scipy.fft.register_backend("scipy")


def pytest_terminal_summary(terminalreporter: Any) -> None:
    counts = Counter(
        outcome
        for outcome in ("passed", "failed")
        for report in terminalreporter.stats.get(outcome, ())
        if _SERVED in map(tuple, report.user_properties)
    )
    terminalreporter.write_line(
        f"SciPy {scipy.__version__}: {counts['passed']} passed and {counts['failed']} failed, "
        "of the tests that reached cubutterfly"
    )


if __name__ == "__main__":
    plugin = ["-p", "opwright.harness.python.scipy_suite", "-p", "no:cacheprovider"]
    tests = ["--pyargs", "scipy.fft", "-k", "not real_transforms", "-m", "not slow"]
    sys.exit(pytest.main([*plugin, *tests, "-c", os.devnull, "-q", *sys.argv[1:]]))
