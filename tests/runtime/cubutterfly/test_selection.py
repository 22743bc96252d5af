"""Policies, aliases, names and log events."""

import json

import pytest

from opwright import paths

FFT, NTT = ("FFT", "COMPLEX_FP32"), ("NTT", "UINT64")
ROWS = (*FFT, (4096,), 100)
EMBEDDED, INVERSE = {"LengthMode": 1}, {"Direction": (1, 1)}
FUSED = "zero-extended[ID]+direct-output+fused-input"
NTT_IDS = ["ntt-baseline-radix2", "ntt-tile256-radix2", "ntt-hybrid-radix2", "ntt-hybrid-radix4"]

UPSTREAM_IDS = [
    *((f"temporal{tile}-radix{r}", (*FFT, (256,))) for tile in ("", "-tile") for r in (2, 4)),
    ("temporal-warp-register-radix2", ("FWHT", "FP32", (2**15,))),
    ("hierarchical-radix4", ("SUBSET_ZETA", "UINT32", (64,))),
    ("online-radix4", (*FFT, (2**20,))),
    ("online-reorder-radix4", (*FFT, (64, 64))),
    *((name, (*NTT, (4096,))) for name in [*NTT_IDS, "ntt-hybrid2d-radix2", "ntt-hybrid2d-radix4"]),
    ("bluestein-cufft-power2-core", (*FFT, (15,))),
    ("rank2-transpose-bluestein-cufft-power2-core", (*FFT, (3, 5))),
    *((f"bluestein-{name}", (*NTT, (3,))) for name in [*NTT_IDS, "ntt-power2-core"]),
    ("bluestein-ntt[ntt-baseline-radix2]", (*NTT, (3,))),
]


@pytest.mark.parametrize(("alias", "workload"), UPSTREAM_IDS)
def test_an_upstream_id_runs_one_of_our_variants(api, alias, workload):
    plan = api.plan(*workload, algorithm=alias)
    variants = [name for name in api.algorithms(*workload) if name != "cufft"]
    assert plan.source == "EXPLICIT"
    assert any(name in plan.name for name in variants)


@pytest.mark.parametrize(
    ("algorithm", "workload", "cause"),
    [
        ("fastest", FFT, "no algorithm has the ID fastest"),
        ("rank2[cufft", FFT, "no algorithm has the ID"),
        ("ntt-baseline-radix2", FFT, "not legal for this workload on Dry GPU; these are: "),
        ("temporal-radix2", NTT, "not legal"),
        ("bluestein-cufft-power2-core", FFT, "not legal"),
        ("cufft", ("FFT", "COMPLEX_FP16"), "not legal"),
        ("cufft-direct", ("FWHT", "FP32"), "not legal"),
    ],
)
def test_a_bad_explicit_id_is_refused(api, algorithm, workload, cause):
    with pytest.raises(api.Refusal, match=f"INVALID_VALUE.*{cause}"):
        api.plan(*workload, algorithm=algorithm)


def test_every_listed_id_is_accepted_and_reported(api):
    listed = api.algorithms(*ROWS)
    assert [api.plan(*ROWS, algorithm=name).name for name in listed] == listed
    assert (api.plan(*ROWS).name, listed[-1]) == (listed[0], "cufft")


def test_only_an_upstream_bluestein_id_reports_its_convolution_length(api):
    assert api.plan(shape=(4, 5)).physical == (4, 5)
    assert api.plan(shape=(4, 5), algorithm="bluestein-cufft-power2-core").physical == (8, 16)


@pytest.mark.parametrize(
    ("shape", "settings", "name"),
    [
        ((100,), EMBEDDED, FUSED),
        ((100,), EMBEDDED | {"Strides": ([3], 0, [1], 0)}, FUSED),
        ((100,), EMBEDDED | {"Strides": ([1], 0, [2], 0)}, "zero-extended[ID]"),
        ((100,), EMBEDDED | {"Strides": ([1], 0, [1], 129)}, "zero-extended[ID]"),
        ((100,), EMBEDDED | INVERSE, "zero-extended[ID]"),
        ((128,), EMBEDDED | INVERSE, "zero-extended[ID]+direct-output"),
        ((2**26 - 1,), EMBEDDED, "zero-extended[ID]+direct-output"),
        ((8, 8), {}, "rank2[ID]+direct-output"),
        ((8, 8), {"Strides": ([8, 1], 0, [1, 8], 0)}, "rank2[ID]"),
        ((5, 8), EMBEDDED | INVERSE, "zero-extended[rank2[ID]]"),
    ],
)
def test_a_composite_name_says_what_runs(api, shape, settings, name):
    workload = ("FWHT", "FP32", shape)
    plan = api.plan(*workload, **settings)
    assert plan.name == name.replace("ID", api.algorithms(*workload, **settings)[0])
    assert api.plan(*workload, algorithm=plan.name, **settings).name == plan.name
    assert plan.workspace_bytes == 0 or "+fused-input" not in plan.name


@pytest.mark.parametrize(
    ("shape", "further_events"),
    [((8,), []), ((6,), ["algorithm-selection"]), ((8, 8), ["composite-selection"])],
)
def test_an_unmeasured_card_warns_once(api, dry, shape, further_events):
    dry.major, dry.multiprocessors = 7, 80
    plan = api.plan(shape=shape)
    assert (plan.source, api.events()) == (
        "STATIC_MODEL",
        ["hardware-profile-miss", *further_events],
    )
    level, _, message = api.log[0]
    assert level == "WARNING"
    assert all(word in message for word in ("Dry GPU", api.algorithms(shape=shape)[0], "MEASURE"))


def test_a_kernel_that_does_not_fit_gives_way_to_the_next_variant(api, dry):
    dry.refused_placements = 1
    assert api.plan(*ROWS).name == api.algorithms(*ROWS)[1]
    dry.refused_placements = 10**6
    with pytest.raises(api.Refusal, match=r"NOT_SUPPORTED.*no kernel variant"):
        api.plan(*ROWS)


def favor(api, dry, workload):
    """Makes a variant the fastest that the static model does not choose, and gives its ID."""
    first, *others = (api.plan(*workload, algorithm=name) for name in api.algorithms(*workload))
    plan = next(plan for plan in others if plan.kernel_sources() != first.kernel_sources())
    plan.bind(1 << 32)
    plan.execute(2 << 32, 3 << 32)
    dry.favored = dry.kernel_hash
    api.destroy_plans()
    return plan.name


def test_measure_keeps_the_fastest_and_the_default_reads_it_back(api, dry, tmp_path):
    fastest = favor(api, dry, ROWS)
    api.call("SetCachePath", api.handle, bytes(tmp_path / "cache"))
    measured, cached = api.plan(*ROWS, measure=True), api.plan(*ROWS)
    assert (measured.name, measured.source) == (fastest, "RUNTIME_MEASURED")
    assert (cached.name, cached.source) == (fastest, "USER_CACHE")
    assert api.events() == ["measure-complete"]
    api.destroy_plans()
    assert (dry.live_allocations, dry.live_modules) == (0, 0)


def test_cufft_wins_only_by_measurement_on_packed_data(api):
    """The dry cuFFT is faster than any kernel in complex64, and slower in complex128."""
    assert api.plan(measure=True).name == "cufft"
    assert api.plan(storage="COMPLEX_FP64", measure=True).name != "cufft"
    assert api.plan(measure=True, Strides=([2], 0, [1], 0)).name != "cufft"
    assert api.plan().name != "cufft"


def test_everything_works_without_cufft(api, monkeypatch):
    monkeypatch.setenv("CUBUTTERFLY_CUFFT_LIBRARY", "/no/such.so")
    assert api.plan(measure=True).name in api.algorithms()
    assert "cufft" not in api.algorithms()
    with pytest.raises(api.Refusal, match=r"BACKEND_ERROR.*pip install nvidia-cufft"):
        api.plan(algorithm="cufft")


def test_measure_without_room_for_its_trial_data(api, dry):
    dry.memory_is_full = True
    with pytest.raises(api.Refusal, match=r"ALLOC_FAILED.*trial data"):
        api.plan("FWHT", "FP32", measure=True)


@pytest.mark.parametrize(
    ("length", "batch", "source"),
    [
        (4096, 16384, "MEASURED_TABLE"),
        (4096, 50000, "MEASURED_TABLE"),
        (4096, 16, "STATIC_MODEL"),
        (4000, 16384, "STATIC_MODEL"),
    ],
)
def test_a_measured_winner_serves_its_shape_at_any_large_batch(api, dry, length, batch, source):
    profile = json.loads((paths.SPECS / "devices" / "h100.json").read_bytes())["device"]["h100"]
    dry.major, dry.multiprocessors = 9, profile["multiprocessors"]
    plan = api.plan(shape=(length,), batch=batch)
    assert plan.source == source
    assert ("workload-profile-miss" in api.events()) == (source == "STATIC_MODEL")
    if source == "MEASURED_TABLE":
        wanted = {"operator": "fft", "storage": "complex_fp32", "shape": [length]}
        plain = (w for w in profile["winners"] if not {"inverse", "in_place"} & w.keys())
        (winner,) = (w for w in plain if wanted.items() <= w.items())
        assert plan.name == winner["variant"]


@pytest.mark.parametrize(
    ("length", "batch", "skeleton"),
    [
        (2**10, 2**16, "tile"),
        (2**15, 2**11, "cluster"),
        (2**19, 2**7, "trail"),
        (2**24, 4, "bands"),
        (2**20, 1, "passes"),
    ],
)
def test_the_model_gives_an_h100_the_skeleton_that_suits_the_row(simulate, length, batch, skeleton):
    assert simulate("h100").algorithms(shape=(length,), batch=batch)[0].startswith(skeleton)


@pytest.mark.parametrize(
    ("workload", "slow"),
    [
        (("FFT", "COMPLEX_FP64", (1129, 512), 58), "rader-passes-32k-r64"),  # radix 47 spills
        (("HADAMARD", "BF16", (3072,), 87381), "tile-8k-r40"),
    ],
)
def test_the_model_passes_over_a_variant_that_is_slow_on_an_h100(simulate, workload, slow):
    assert slow in simulate("h100").algorithms(*workload)[1:]
