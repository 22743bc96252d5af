"""The benchmark's whole jobs, each with the same job in PyTorch. pipelines.csv lists them."""

import csv
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

import cubutterfly
from cubutterfly import pipelines

_MIB = 1 << 20


def relative_error(ours: Any, theirs: Any) -> float:
    wide = torch.complex64 if theirs.is_complex() else torch.float32
    return float((ours.to(wide) - theirs.to(wide)).norm() / theirs.to(wide).norm())


@dataclass(frozen=True)
class Job:
    inputs: Sequence[Any]
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    bound: float = 1e-5
    error: Callable[[Any, Any], float] = relative_error


def jobs() -> Iterator[tuple[str, float, Callable[[], Job]]]:
    """Each has a name, a target in passes, and the way to make it."""
    with Path(__file__).with_name("pipelines.csv").open() as file:
        for row in csv.DictReader(file):
            make = partial(globals()[row["maker"]], *map(int, row["arguments"].split()))
            yield row["job"], float(row["target_passes"]), make


def random(*shape: int, dtype: torch.dtype = torch.float32) -> Any:
    return torch.randn(shape, dtype=dtype, device="cuda")


def _audio(n_fft: int, hop: int, rows: int = 128) -> tuple[Any, Any, Callable[[], Any]]:
    x, window = random(rows, 480_000), torch.hann_window(n_fft, device="cuda")
    return x, window, lambda: torch.stft(x, n_fft, hop, window=window, return_complex=True)


def frame_spectra(n_fft: int, hop: int) -> Job:
    x, window, peer = _audio(n_fft, hop)
    return Job([x], lambda: cubutterfly.stft(x, n_fft, hop, window=window), peer)


def frame_powers(n_fft: int, hop: int) -> Job:
    x, window, peer = _audio(n_fft, hop)
    return Job(
        [x], lambda: cubutterfly.spectrogram(x, n_fft, hop, window), lambda: peer().abs() ** 2
    )


def log_bands(n_fft: int, hop: int, bands: int) -> Job:
    """Triangles that are evenly spaced in mels, up to 8 kHz."""
    x, window, peer = _audio(n_fft, hop)
    mels = torch.log1p(torch.linspace(0, 8000, n_fft // 2 + 1, device="cuda") / 700)
    places = mels[:, None] * (bands + 1) / mels[-1] - torch.arange(1, bands + 1, device="cuda")
    filters = (1 - places.abs()).clamp(min=0)
    return Job(
        [x],
        lambda: cubutterfly.mel_spectrogram(x, filters, n_fft, hop, window, log=True),
        lambda: (filters.T @ peer().abs() ** 2).clamp(min=1e-10).log10(),
        bound=1e-4,
    )


def overlap_add(n_fft: int, hop: int) -> Job:
    _, window, forward = _audio(n_fft, hop, rows=64)
    z = forward()
    calls = (partial(owner.istft, z, n_fft, hop, window=window) for owner in (cubutterfly, torch))
    return Job([z], next(calls), next(calls))


def rotation(width: int, block: int) -> Job:
    """PyTorch has no Hadamard transform, so it takes ours between its own steps."""
    x = random(256 * _MIB // width, width, dtype=torch.bfloat16)
    signs = random(width).sign().bfloat16()

    def peer() -> tuple[Any, Any]:
        y = cubutterfly.hadamard((x * signs).float(), block=block, norm="ortho")
        y = y.unflatten(-1, (-1, block))
        scales = y.abs().amax(-1, keepdim=True) / 448
        return (y / scales).to(torch.float8_e4m3fn).flatten(-2), scales[..., 0]

    def error(ours: Any, theirs: Any) -> float:
        differing = (ours[0].view(torch.uint8) != theirs[0].view(torch.uint8)).count_nonzero()
        return max(int(differing) / x.numel(), relative_error(ours[1], theirs[1]))

    ours = partial(cubutterfly.hadamard_quantize, x, "fp8", signs=signs, block=block, group=block)
    return Job([x], ours, peer, 1e-4, error)


def spectral_filter(*shape: int) -> Job:
    x, axes = random(64 * _MIB // math.prod(shape), *shape), tuple(range(-len(shape), 0))
    gain = torch.fft.rfftn(random(*shape)).abs()
    spectrum = gain.to(torch.complex64).contiguous()
    return Job(
        [x, gain],
        lambda: cubutterfly.rfft_convolve(x, spectrum, axis=axes, spectrum=True),
        lambda: torch.fft.irfftn(torch.fft.rfftn(x, dim=axes) * gain, shape, axes),
    )


def _cosines(x: Any) -> Any:
    """Along the last axis: a product with the matrix where that is short, and else by an FFT."""
    n = x.shape[-1]
    angles = torch.arange(n, device=x.device) * (torch.pi / n)
    if n <= 32:
        return x @ (2 * torch.cos((torch.arange(n, device=x.device)[:, None] + 0.5) * angles))
    spectrum = torch.fft.fft(torch.cat([x[..., ::2], x[..., 1::2].flip(-1)], -1))
    return (spectrum * (2 * torch.exp(-0.5j * angles))).real.contiguous()


def cosines(*shape: int) -> Job:
    x = random(64 * _MIB // math.prod(shape), *shape)

    def peer() -> Any:
        return _cosines(x) if len(shape) == 1 else _cosines(_cosines(x).mT).mT

    return Job([x], partial(cubutterfly.dctn, x, axes=tuple(range(1, x.ndim))), peer)


def low_modes(rows: int, side: int, slow: int, fast: int) -> Job:
    x = random(rows, side, side)

    def peer() -> Any:
        bins = torch.fft.rfft2(x)[..., :fast]
        return torch.cat([bins[:, : slow // 2], bins[:, -slow // 2 :]], 1)

    return Job([x], partial(cubutterfly.rfftn_modes, x, (slow, fast)), peer)


def gated_convolution(rows: int, channels: int, length: int) -> Job:
    """Both sides have the filters' spectra ready."""
    u, before, after = (random(rows, channels, length, dtype=torch.bfloat16) for _ in range(3))
    k = random(channels, length)
    ours, theirs = pipelines.right_angle_spectrum(k, length), torch.fft.rfft(k, 2 * length)

    def peer() -> Any:
        product = torch.fft.rfft(u.float() * before, 2 * length) * theirs
        return (torch.fft.irfft(product)[..., :length] * after).bfloat16()

    call = partial(pipelines.right_angle_convolve, u, ours, before, after, 0, length, 1, 1)
    return Job([u, before, after, k], call, peer, 1e-3)


def fir_filter(taps: int) -> Job:
    x, h = random(16, 4_800_000), random(1, taps)
    length, n = x.shape[1], cubutterfly.next_fast_len(x.shape[1] + taps, real=True)

    def peer() -> Any:
        whole = torch.fft.irfft(torch.fft.rfft(x, n) * torch.fft.rfft(h, n), n)
        return whole[:, taps // 2 : taps // 2 + length]

    return Job([x], partial(cubutterfly.fftconvolve, x, h, "same", 1), peer)


def shifted_magnitude(rows: int, side: int) -> Job:
    x = random(rows, side, side, dtype=torch.complex64)
    own = cubutterfly.load_spec(Path(__file__).with_name("shifted_magnitude.toml"))
    ours = partial(own.shifted_magnitude, x)
    return Job([x], ours, lambda: torch.fft.fftshift(torch.fft.fft2(x), (1, 2)).abs())
