"""Any rank, layout, stored type and extent, on the simulator."""

import os

import c_views as views
import numpy as np
import pytest
from c_views import (
    COMPLEX32,
    assert_close,
    first_with,
    noise,
    resized,
    run,
    scattered,
    values_of,
    whole,
)

SEEDS = range(*map(int, os.environ.get("LAYOUT_SEEDS", "0,12").split(",")))
PRIME = 998244353


def draw_transform(random):
    kind = random.choice(["fft", "fft", "rfft", "irfft", "fwht", "ntt"])
    rank = random.choice([1, 1, 2, 2, 3, 4])
    pool = [1, 2, 4, 8, 16, 64, 256, 2048]
    if "fft" in kind:
        pool += [3, 6, 10, 17, 30, 37, 100, 106, 1000]
    while True:
        lengths = [int(n) for n in random.choice(pool, rank)]
        batches = [int(n) for n in random.choice([1, 2, 3, 8, 70], random.integers(4))]
        if np.prod(lengths + batches) <= 60000:
            break
    axes = [int(axis) for axis in random.permutation(rank + len(batches))[:rank]]
    return kind, lengths, batches, axes


@pytest.mark.parametrize("seed", SEEDS)
def test_a_drawn_view_gives_numpys_answer_and_nothing_else_is_written(simulate, seed):
    random = np.random.default_rng(seed)
    kind, lengths, batches, axes = draw_transform(random)
    bins = [*lengths[:-1], lengths[-1] // 2 + 1]
    reads, writes = (bins if kind == name else lengths for name in ("irfft", "rfft"))
    if random.random() < 0.4:
        reads = [int(random.integers(1, n + 3)) for n in reads]
    if random.random() < 0.3:
        writes = [int(random.integers(1, n + 1)) for n in writes]

    def shape_with(extents):
        rest, given = iter(batches), dict(zip(axes, extents, strict=True))
        return [given.get(axis) or next(rest) for axis in range(len(axes) + len(batches))]

    op, storage, inputs, outputs = {
        "fft": ("FFT", "COMPLEX_FP32", ["c8", "c8", "f4", "i2", "c16"], ["c8", "c8", "c16"]),
        "rfft": ("RFFT", "COMPLEX_FP32", ["f4", "f4", "f2", "u1"], ["c8", "c8", "c16"]),
        "irfft": ("RFFT", "COMPLEX_FP32", ["c8", "c8", COMPLEX32, "f4"], ["f4", "f4", "f8"]),
        "fwht": ("FWHT", "FP32", ["f4", "f4", "f2", "i1"], ["f4", "f4", "f8"]),
        "ntt": ("NTT", "UINT32", ["u4", "i4", "i8", "i1", "u8"], ["u4", "i4", "i8"]),
    }[kind]
    source_type, target_type = (each[random.integers(len(each))] for each in (inputs, outputs))
    source, _ = scattered(random, shape_with(reads), source_type, may_repeat=True)
    target, memory = scattered(random, shape_with(writes), target_type)
    if random.random() < 0.4:
        source = source.copy()
        memory = target = target.copy()
    print(kind, lengths, axes, source.shape, source.strides, target.shape, target.strides)
    before, kept = memory.copy(), target.copy()
    settings = {"Modulus": (PRIME, 32)} if kind == "ntt" else {"scale": -0.75}
    if kind == "irfft":
        settings["Direction"] = (1, 0)
    run(simulate(), op, storage, source, target, axes, lengths, random.choice, **settings)

    values = resized(values_of(source), axes, bins if kind == "irfft" else lengths)
    if kind == "ntt":
        assert (target == resized(views.ntt(values, axes, PRIME), axes, writes)).all()
    else:
        values = values.astype(float) if values.dtype == object else values
        expected = {
            "fft": lambda: np.fft.fftn(values, axes=axes),
            "rfft": lambda: np.fft.rfftn(values, axes=axes),
            "irfft": lambda: np.fft.irfftn(values, lengths, axes, norm="forward"),
            "fwht": lambda: views.walsh(values, axes),
        }[kind]()
        error = np.abs(values_of(target) + 0.75 * resized(expected, axes, writes)).max()
        assert error <= 16 * np.finfo("f4").eps * np.abs(expected).max()
    target[...] = kept
    assert memory.tobytes() == before.tobytes()


@pytest.mark.parametrize(
    ("shape", "skeleton"),
    [
        ((16, 16, 16), "tile"),
        ((32, 32, 32), "cluster"),
        ((6, 64, 20), "trail"),
        ((3, 4, 5, 6), "tile"),
    ],
)
def test_a_volume_takes_one_kernel(simulate, shape, skeleton):
    source = noise(np.random.default_rng(0), (3, *shape), "c8")
    target, axes = np.empty_like(source), range(1, source.ndim)
    plan = run(simulate(), "FFT", "COMPLEX_FP32", source, target, axes, pick=whole(skeleton))
    assert len(plan.kernel_sources()) == 1
    assert_close(target, np.fft.fftn(values_of(source), axes=axes), "f4")


def test_rank_eight_with_more_batch_axes_than_the_arguments_hold(simulate):
    source = noise(np.random.default_rng(0), [2] * 17, "f4").T
    target, axes = np.empty(source.shape, "f4"), list(range(1, 17, 2))
    run(simulate(), "FWHT", "FP32", source, target, axes, pick=whole("passes"))
    assert_close(target, views.walsh(values_of(source), axes), "f4")


@pytest.mark.parametrize("in_place", [False, True])
def test_columns_that_outgrow_l2_trail_in_groups(simulate, in_place):
    source = noise(np.random.default_rng(0), (1024, 1280), "c8")
    expected = np.fft.fft(values_of(source), axis=0)
    target, settings = (source if in_place else np.empty_like(source)), {"Placement": in_place}
    plan = run(
        simulate(), "FFT", "COMPLEX_FP32", source, target, [0], None, whole("trail"), **settings
    )
    assert_close(target, expected, "f4")
    assert plan.workspace_bytes <= source.nbytes + 1024


def test_columns_of_a_bitwise_op_travel_as_vectors(simulate):
    source = noise(np.random.default_rng(0), (3, 256, 72), "f2")
    target = np.empty_like(source)
    plan = run(simulate(), "FWHT", "FP16", source, target, [1], scale=1 / 16)
    assert "Fp16, 4>" in plan.kernel_sources()[0]
    assert_close(target, views.walsh(values_of(source), [1]) / 16, "f2")


@pytest.mark.parametrize("pick", [whole("trail"), first_with("+")])
def test_a_launch_takes_any_smaller_batch(simulate, pick):
    source = noise(np.random.default_rng(0), (7, 3, 20, 9), "c8")
    target = np.zeros((7, 3, 20, 16), "f4")
    settings = {"Direction": (1, 1), "batch": 4}
    plan = run(
        simulate(), "RFFT", "COMPLEX_FP32", source, target, [2, 3], [20, 16], pick, **settings
    )
    assert plan.batch_range() == (1, 7)
    assert_close(target[:4], np.fft.irfft2(values_of(source[:4])), "f4")
    assert not target[4:].any()


def test_filters_broadcast_by_their_steps(simulate):
    random = np.random.default_rng(0)
    source, spectra = noise(random, (2, 3, 37, 5), "c8"), noise(random, (3, 5, 53), "c8")
    target = np.empty((2, 3, 40, 5), "c8")
    settings = {"Convolution": 15, "steps": {1: (5, 0), 3: (1, 0)}, "spectra": spectra}
    run(simulate(), "FFT", "COMPLEX_FP32", source, target, [2], [53], **settings)
    product = np.fft.fft(values_of(source), 53, 2) * spectra.transpose(0, 2, 1)
    assert_close(target, np.fft.ifft(product, axis=2)[:, :, :40], "f4")


def test_primes_follow_their_steps_through_stages(simulate):
    primes = [PRIME, 7681, 12289]
    source = noise(np.random.default_rng(0), (2, 8, 3, 16), "i8")
    target = np.empty(source.shape, "u4")
    settings = {"Moduli": (primes, 3, 32), "steps": {0: (0, 2), 2: (0, 1)}}
    run(simulate(), "NTT", "UINT32", source, target, [1, 3], None, first_with("+"), **settings)
    for outer, inner in np.ndindex(2, 3):
        prime = primes[(2 * outer + inner) % 3]
        expected = views.ntt(values_of(source[outer, :, inner]), [0, 1], prime)
        assert (target[outer, :, inner] == expected).all()


def test_each_axis_and_side_has_its_own_order(simulate):
    source = noise(np.random.default_rng(0), (8, 64), "c8")
    target, orders = np.empty_like(source), ([1, 0], [0, 1])
    run(simulate(), "FFT", "COMPLEX_FP32", source, target, [0, 1], LogicalOrders=orders)
    assert_close(
        target, np.fft.fft2(values_of(source[views.reversal(8)]))[:, views.reversal(64)], "f4"
    )


def test_a_longer_input_is_cropped_row_by_row(simulate):
    source = noise(np.random.default_rng(0), (3, 11), "c8")
    target = np.empty((3, 8), "c8")
    simulate().plan(shape=(8,), batch=3, StoredExtents=([11], [8])).launch(source, target)
    assert_close(target, np.fft.fft(values_of(source), 8), "f4")


def test_outputs_may_interleave_without_nesting(simulate):
    source, memory = noise(np.random.default_rng(0), (2, 3), "c8"), np.zeros(8, "c8")
    target = np.lib.stride_tricks.as_strided(memory, (2, 3), (24, 16))
    run(simulate(), "FFT", "COMPLEX_FP32", source, target, [1])
    assert_close(target, np.fft.fft(values_of(source)), "f4")


def test_the_real_transform_types_name_the_signal(simulate):
    api, source = simulate(), noise(np.random.default_rng(0), (4, 6), "f4")
    spectrum, back = np.empty((4, 4), "c8"), np.empty_like(source)
    api.plan("FFT", "FP32", (4, 6), FftTransformType=1, OutputScale=2.0).launch(source, spectrum)
    api.plan("FFT", "FP32", (4, 6), FftTransformType=2).launch(spectrum, back)
    assert_close(spectrum, 2 * np.fft.rfft2(values_of(source)), "f4")
    assert_close(back, 2 * values_of(source), "f4")


def test_a_cluster_limit_of_one_leaves_no_clusters(api):
    assert any("cluster" in each for each in api.algorithms(shape=(32768,)))
    assert not any("cluster" in each for each in api.algorithms(shape=(32768,), ClusterLimit=1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"batch": 5}, "the plan takes 1 to 4"), ({"scale": np.inf}, "is not finite")],
)
def test_a_launch_is_refused_with_its_cause(api, arguments, cause):
    with pytest.raises(api.Refusal, match=cause):
        api.plan(batch=4).launch(np.empty((4, 256), "c8"), np.empty((4, 256), "c8"), **arguments)


def test_columns_of_a_small_prime_take_raders_method_in_one_round(simulate):
    source = noise(np.random.default_rng(0), (5, 100), "c8")
    target = np.empty_like(source)
    run(simulate(), "FFT", "COMPLEX_FP32", source, target, [0], pick=whole("rader-tile"))
    assert_close(target, np.fft.fft(values_of(source), axis=0), "f4")


@pytest.mark.parametrize(
    ("shape", "skeleton"),
    [((2, 64, 61), "tile"), ((2, 256, 61), "bands"), ((1, 1024, 1283), "trail")],
)
def test_a_prime_count_of_columns_is_rounded_up_with_idle_ones(simulate, shape, skeleton):
    source = noise(np.random.default_rng(0), shape, "c8")
    memory = np.zeros((*shape[:2], shape[2] // 4 * 4 + 4), "c8")
    target = memory[..., : shape[2]]
    plan = run(simulate(), "FFT", "COMPLEX_FP32", source, target, [1], pick=whole(skeleton))
    assert f".columns = {shape[2]}," in plan.kernel_sources()[0]
    assert_close(target, np.fft.fft(values_of(source), axis=1), "f4")
    assert not memory[..., shape[2] :].any()


@pytest.mark.parametrize("skeleton", ["tile", "bands"])
@pytest.mark.parametrize("offset", [0, 3])
def test_tiles_overlap_where_rows_do_not_start_on_sectors(simulate, skeleton, offset):
    source = noise(np.random.default_rng(0), (16, 256, 301), "c8")
    memory = np.full(source.size + 8, np.nan, "c8")
    target = memory[offset : offset + source.size].reshape(source.shape)
    plan = run(simulate(), "FFT", "COMPLEX_FP32", source, target, [1], pick=whole(skeleton))
    assert ".overlap = {.columns = 3" in plan.kernel_sources()[0]
    assert_close(target, np.fft.fft(values_of(source), axis=1), "f4")
    assert np.isnan(memory).sum() == 8


@pytest.mark.parametrize("length", [3, 5, 6, 7, 15, 17, 100])
def test_a_few_short_rows_take_the_direct_method(simulate, length):
    assert not simulate().plan(shape=(length,), batch=2).name.startswith(("bluestein", "rader"))


def test_a_real_volume_trails_with_a_plane_in_each_block(simulate):
    source = noise(np.random.default_rng(0), (3, 48, 64, 64), "f4")
    target = np.empty((3, 48, 64, 33), "c8")
    plan = run(simulate(), "RFFT", "COMPLEX_FP32", source, target, [1, 2, 3], pick=whole("trail"))
    assert "Phase0, Phase2>" in plan.kernel_sources()[0]
    assert_close(target, np.fft.rfftn(values_of(source), axes=(1, 2, 3)), "f4")


def test_interleaved_planes_share_one_lane(simulate):
    source = noise(np.random.default_rng(0), (3, 5, 12, 16), "c8")
    target = np.empty_like(source)
    plan = run(simulate(), "FFT", "COMPLEX_FP32", source, target, [1, 2], pick=whole("tile"))
    assert ".below = 12" in plan.kernel_sources()[0]
    assert_close(target, np.fft.fft2(values_of(source), axes=(1, 2)), "f4")


def test_a_tile_does_not_scatter_planes_a_power_of_two_apart(api):
    """On an H100 it takes over twice as long as the other skeletons."""
    source, target = np.empty((16, 9, 2**15), "c16"), np.empty((16, 16, 2**15), "f8")
    settings = views.settings_for(source, target, [0, 1]) | {"Direction": (1, 0)}
    assert "tile" not in api.plan("RFFT", "COMPLEX_FP64", (16, 16), **settings).name
