"""Short-time transforms, with the arguments of `torch.stft`, `torch.istft` and torchaudio.

Frames lie one after another in memory, and a result is a view with its bins or bands first.
"""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from cubutterfly import _arguments, _operands, pipelines
from cubutterfly._arrays.base import Arrays
from cubutterfly._libraries import library_of
from cubutterfly._replay import recording
from cubutterfly._replay.functions import replayed
from cubutterfly._request import Request
from cubutterfly._types import REAL_OF, SIXTEEN_BITS

__all__ = ["istft", "mel_spectrogram", "spectrogram", "stft"]

_PAD_MODES = ("reflect", "constant", "replicate", "circular")  # in the order of the specs' `mode`
_LEAST_ENVELOPE = 1e-11


@replayed
def stft(
    input: Any,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Any = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Any:
    """The spectrum of each windowed frame, as (..., bins, frames). See `torch.stft`."""
    arrays, (n_fft, hop) = library_of(input), _framing(n_fft, hop_length)
    x = _operands.numbers(arrays, input, "stft", "input")
    window = None if window is None else _operands.numbers(arrays, window, "stft", "window")
    window = _centred(arrays, window, win_length, n_fft, x)
    _arguments.choice(pad_mode, "pad_mode", _PAD_MODES)
    _check_flags(center, normalized, onesided, return_complex)
    is_complex = _is_complex(arrays, x) or _is_complex(arrays, window)
    if onesided and is_complex:
        raise ValueError("`onesided` needs a real signal and a real window")
    pad = n_fft // 2 if center else 0
    _check_length(x, n_fft, pad, pad_mode)
    is_halved = not is_complex if onesided is None else onesided
    transform = pipelines.short_time_rfft if is_halved else pipelines.short_time_fft
    scale = n_fft**-0.5 if normalized else 1.0
    result = arrays.moveaxis(
        transform(x, window, hop, pad, _PAD_MODES.index(pad_mode), scale), -1, -2
    )
    if return_complex is False:
        return arrays.namespace.stack([result.real, result.imag], axis=-1)
    return result


@replayed
def istft(
    input: Any,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Any = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Any:
    """The signal of spectra (..., bins, frames), with the same bits on every run.

    As `torch.istft` does, it waits for the window, to check that every sample has some weight.
    """
    arrays, (n_fft, hop) = library_of(input), _framing(n_fft, hop_length)
    z = _operands.numbers(arrays, input, "istft", "input")
    _check_flags(center, normalized, onesided, return_complex)
    if z.ndim < 2 or not _is_complex(arrays, z) or z.shape[-1] == 0:
        given = f"{arrays.dtype_name(z.dtype)} of {tuple(z.shape)}"
        raise ValueError(f"istft needs complex spectra of (..., bins, frames), not {given}")
    if window is not None:
        checked = _operands.numbers if return_complex else _operands.reals
        window = checked(arrays, window, "istft", "window")
    window = _centred(arrays, window, win_length, n_fft, z)
    bins, frames = z.shape[-2:]
    is_halved = bins != n_fft if onesided is None else onesided
    if bins != (wanted := n_fft // 2 + 1 if is_halved else n_fft):
        raise ValueError(f"the spectra have {bins} bins, but n_fft = {n_fft} needs {wanted}")
    if return_complex and is_halved:
        raise ValueError("`return_complex` needs spectra that are not `onesided`")
    if hop > (win_length or n_fft):
        raise ValueError(f"hop_length {hop} is longer than the window")
    whole, start = n_fft + hop * (frames - 1), n_fft // 2 if center else 0
    length = whole - 2 * start if length is None else _arguments.integer(length, "length")
    if length < 1:
        raise ValueError(f"the signal would have {length} samples")
    promise = recording.step(lambda _, window: arrays.promised_values(window), z, window)
    inverse = pipelines.overlap_add_ifft if return_complex else pipelines.overlap_add_irfft
    scale = n_fft**0.5 if normalized else 1.0
    signal = inverse(arrays.moveaxis(z, -1, -2), window, hop, start, length, scale)
    check = partial(_check_overlaps, hop, frames, start, min(start + length, whole))
    recording.step(lambda _, promise: check(promise()), z, promise)  # while the GPU works
    return signal


@replayed
def spectrogram(x: Any, n_fft: int, hop_length: int, window: Any, power: float = 2.0) -> Any:
    """`abs(stft(x, ...)) ** power` as (..., bins, frames): centred, with reflection."""
    arrays, (n_fft, hop) = library_of(x), _framing(n_fft, hop_length)
    x, window = _signal_and_window(arrays, "spectrogram", x, window, n_fft)
    whole = int(power) if isinstance(power, (int, float)) and power in (1, 2) else 0
    return arrays.moveaxis(pipelines.power_spectrogram(x, window, hop, whole, power), -1, -2)


@replayed
def mel_spectrogram(
    x: Any, filters: Any, n_fft: int, hop_length: int, window: Any, log: bool = False
) -> Any:
    """The power spectrogram through `filters` of (bins, bands), as (..., bands, frames).

    `log` gives the logarithm to base 10, with a floor of 1e-10 under the power.
    """
    arrays, (n_fft, hop) = library_of(x), _framing(n_fft, hop_length)
    x, window = _signal_and_window(arrays, "mel_spectrogram", x, window, n_fft)
    filters, bins = _operands.reals(arrays, filters, "mel_spectrogram", "filters"), n_fft // 2 + 1
    if filters.ndim != 2 or filters.shape[0] != bins:
        raise ValueError(f"`filters` needs the shape ({bins}, bands), not {tuple(filters.shape)}")
    if arrays.is_traced or _arguments.has_derivative(filters):  # a zero has a derivative too
        int32 = arrays.dtype("int32")
        first, end = (recording.filled(arrays, x, filters.shape[1:], int32, n) for n in (0, bins))
    else:
        first, end = pipelines.band_limits(filters)
    is_log = int(bool(_arguments.flag(log, "log")))
    bands = pipelines.band_spectrogram(x, window, filters, first, end, hop, is_log)
    return arrays.moveaxis(bands, -1, -2)


def _framing(n_fft: int, hop_length: int | None) -> tuple[int, int]:
    n_fft = _arguments.integer(n_fft, "n_fft")
    hop = n_fft // 4 if hop_length is None else _arguments.integer(hop_length, "hop_length")
    if n_fft < 1 or hop < 1:
        raise ValueError(f"n_fft and hop_length must be positive, not {n_fft} and {hop}")
    return n_fft, hop


def _check_flags(*flags: Any) -> None:
    names = ("center", "normalized", "onesided", "return_complex")
    for value, name in zip(flags, names, strict=True):
        _arguments.flag(value, name)


def _signal_and_window(arrays: Arrays, function: str, x: Any, window: Any, n_fft: int) -> Any:
    """Those of a spectrogram, whose window has its own length."""
    x, width = _operands.reals(arrays, x, function, "x"), None
    if window is not None:
        window = _operands.reals(arrays, window, function, "window")
        width = window.shape[0] if window.ndim == 1 else None
    window = _centred(arrays, window, width, n_fft, x)
    _check_length(x, n_fft, n_fft // 2, "reflect")
    return _as_autocast_has_it(arrays, x), window


def _as_autocast_has_it(arrays: Arrays, x: Any) -> Any:
    """A spectrogram has its signal's type, and a power soon overflows 16 bits."""
    if arrays.dtype_name(x.dtype) not in SIXTEEN_BITS:
        return x
    precision = arrays.adjusted(Request("rfft"), x).precision
    return x if precision is None else arrays.cast(x, arrays.dtype(precision))


def _is_complex(arrays: Arrays, x: Any) -> bool:
    return arrays.dtype_name(x.dtype) in REAL_OF


def _check_length(x: Any, n_fft: int, pad: int, mode: str) -> None:
    length = x.shape[-1] if x.ndim else 0
    least = max(1, n_fft - 2 * pad, {"reflect": pad + 1, "circular": pad}.get(mode, 0))
    if length < least:
        raise ValueError(
            f"n_fft = {n_fft} needs a signal of at least {least} samples, not {length}"
        )


def _centred(arrays: Arrays, window: Any, win_length: int | None, n_fft: int, like: Any) -> Any:
    width = n_fft if win_length is None else _arguments.integer(win_length, "win_length")
    if not 0 < width <= n_fft:
        raise ValueError(f"the window's length is {width}, not 1 to n_fft = {n_fft}")
    if window is None:
        window = recording.filled(arrays, like, (width,), arrays.dtype("float32"), 1)
    if tuple(window.shape) != (width,):
        raise ValueError(f"the window needs the shape ({width},), not {tuple(window.shape)}")
    if width == n_fft:
        return window
    return recording.step(lambda _, window: _padded(arrays, window, n_fft - width), like, window)


def _padded(arrays: Arrays, window: Any, zeros: int) -> Any:
    ends = [arrays.filled(window, (n,), window.dtype, 0) for n in (zeros // 2, zeros - zeros // 2)]
    return arrays.concatenate([ends[0], window, ends[1]])


def _check_overlaps(hop: int, frames: int, start: int, end: int, window: Any) -> None:
    """The weights repeat between the two ends, so a few frames show them all."""
    if window is None:  # its values are not known yet
        return
    n = len(window)
    kept = min(frames, 2 * (n // hop) + 4)
    end = max(end - (frames - kept) * hop, min(end, n + hop))
    if _least_weight(window.tobytes(), window.dtype, hop, kept, start, end) < _LEAST_ENVELOPE:
        raise ValueError(
            "the window's overlaps leave a sample with no weight, so it has no inverse"
        )


@lru_cache(maxsize=8)
def _least_weight(stored: bytes, dtype: Any, hop: int, frames: int, start: int, end: int) -> float:
    """This can take longer than the kernel, and a program has few windows."""
    window = np.frombuffer(stored, dtype)
    places = (hop * np.arange(frames)[:, None] + np.arange(len(window))).ravel()
    squares = np.tile(window * window, frames)
    weights = np.hypot(np.bincount(places, squares.real), np.bincount(places, squares.imag))
    return float(weights[start:end].min(initial=np.inf))
