"""The tuning cache's keys, and its file in every state."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

DEVICE = "v1|sm90-mp99|"
KEY = (
    f"{DEVICE}fft|storage6|compute1|direction0|placement0|length-mode0|rank1|shape256|batch1"
    "|in1,256|out1,256"
)


@pytest.fixture
def cache(api, tmp_path):
    api.call("SetCachePath", api.handle, bytes(tmp_path / "tuning.txt"))
    return tmp_path / "tuning.txt"


def test_the_key_of_the_api_documentation(api, dry, cache):
    dry.major, dry.multiprocessors = 7, 80
    api.plan(shape=(3, 5), batch=2, measure=True)
    assert cache.read_text() == (
        "v1|sm70-mp80|fft|storage6|compute1|direction0|placement0|length-mode0|rank2|shape3x5"
        "|batch2|in5,1,15|out5,1,15\tcufft\n"
    )


@pytest.mark.parametrize(
    ("workload", "options", "key"),
    [
        (
            ("NTT", "UINT32", (8,), 2),
            {"Modulus": (17, 32), "Direction": (1, 0), "Strides": ([2], 0, [1], 9)},
            "ntt|storage8|compute1|direction1|placement0|length-mode0|rank1|shape8|batch2"
            "|in2,15|out1,9|modulus17|word32",
        ),
        (
            ("STRUCTURED_2X2", "FP32", (2, 4)),
            {"StageMatrices": [(0, [(1, 0.1, -2, 1e20)], 1), (1, [(1, 0, 0, 1)] * 2, 2)]},
            "structured-2x2|storage2|compute1|direction0|placement0|length-mode0|rank2|shape2x4"
            "|batch1|in4,1,8|out4,1,8|matrices1,0.10000000000000001,-2,1e+20;/1,0,0,1;1,0,0,1;",
        ),
        (
            ("FWHT", "FP32", (100,), 3),
            {"LengthMode": 1},
            "fwht|storage2|compute1|direction0|placement1|length-mode0|rank1|shape128|batch3"
            "|in1,128|out1,128",
        ),
        (
            ("SUBSET_ZETA", "UINT32", (4,)),
            {"InnerBatch": (2, 4, 5), "Convolution": 1},
            "subset-zeta|storage8|compute1|direction0|placement0|length-mode0|rank1|shape4|batch1"
            "|in1,8|out1,9|inner2,4,5|spectra1",
        ),
    ],
)
def test_measure_writes_the_key_that_the_default_reads(api, cache, workload, options, key):
    measured = api.plan(*workload, measure=True, **options)
    assert cache.read_text().split("\t")[0] == DEVICE + key
    cached = api.plan(*workload, **options)
    assert (cached.source, cached.name) == ("USER_CACHE", measured.name)


@pytest.mark.parametrize(
    ("workload", "core", "algorithm"),
    [
        (
            ("FWHT", "FP32", (4, 16), 2),
            "fwht|storage2|@|shape16|batch8|in1,16|out1,16",
            "temporal-radix2",
        ),
        (
            ("FWHT", "FP32", (4, 16), 2),
            "fwht|storage2|@|shape4|batch32|in1,4|out1,4",
            "temporal-radix2",
        ),
        (
            ("NTT", "UINT64", (3, 7), 2),
            "ntt|storage9|@|shape16|batch6|in1,16|out1,16|modulus1152921504606584833|word64",
            "ntt-baseline-radix2",
        ),
    ],
)
def test_upstreams_keys_for_one_axis_are_read(api, cache, workload, core, algorithm):
    core = core.replace("@", "compute1|direction0|placement1|length-mode0|rank1")
    cache.write_text(f"{DEVICE}{core}\t{algorithm}\n")
    assert api.plan(*workload).source == "USER_CACHE"


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        ("{key}\ttemporal-radix2\n{key}\tcufft\n", 0),
        ("\ufeff{key}\tcufft\r\n", 0),
        ("{key}\tcufft", 0),
        ("no tab\n\n{key}\tcufft\n{key}0\ttemporal-radix2\nx{key}\ttemporal-radix2\n{key}", 0),
        ("{key}\tcufft\n{key}\ttemporal-rad", 1),
        ("{key}\tcufft\n{key}\tntt-baseline-radix2\n{key}\tfrom-the-future\n{key}\t\n", 3),
    ],
)
def test_the_last_usable_line_wins(api, cache, text, skipped):
    cache.write_bytes(text.format(key=KEY).encode())
    plan = api.plan()
    assert (plan.name, plan.source) == ("cufft", "USER_CACHE")
    assert api.events() == ["cache-entry-skipped"] * skipped


def test_another_cards_file_and_other_policies_ignore_it(api, dry, cache):
    cache.write_text(f"{KEY}\tcufft\n")
    assert api.plan(algorithm="temporal-radix2").name != "cufft"
    dry.multiprocessors += 1
    assert api.plan().source == "STATIC_MODEL"


def test_a_cached_cufft_is_skipped_where_it_is_not_installed(api, cache, monkeypatch):
    monkeypatch.setenv("CUBUTTERFLY_CUFFT_LIBRARY", "/no/such.so")
    cache.write_text(f"{KEY}\tcufft\n")
    assert api.plan().source == "STATIC_MODEL"
    assert api.events() == ["cache-entry-skipped", "hardware-profile-miss"]


def test_appending_after_a_torn_line_loses_neither(api, cache):
    cache.write_text("v1|sm9")
    api.plan(measure=True)
    assert cache.read_text() == f"v1|sm9\n{KEY}\tcufft\n"


def test_a_path_that_is_no_file_reads_as_empty_and_refuses_to_append(api, cache):
    cache.mkdir()
    assert api.plan().source == "STATIC_MODEL"
    with pytest.raises(api.Refusal, match=r"BACKEND_ERROR.*cannot append.*Is a directory"):
        api.plan(measure=True)


def test_concurrent_writers_leave_whole_lines(api, cache):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda batch: api.plan(batch=batch, measure=True), range(1, 33)))
    expected = {KEY.replace("batch1", f"batch{batch}") + "\tcufft" for batch in range(1, 33)}
    assert sorted(cache.read_text().splitlines()) == sorted(expected)


PIECES = [KEY, f"\n{KEY}\t", "\t", "\n", "\r", "\0", "[", "]", ",", "cufft", "temporal-radix2"]


@settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=8), max_size=30))
def test_no_bytes_make_a_plan_fail_or_hide_a_later_line(api, cache, pieces):
    junk = b"".join(pieces)
    cache.write_bytes(junk)
    assert api.plan().name in api.algorithms()
    cache.write_bytes(junk + f"\n{KEY}\tcufft\n".encode())
    assert api.plan().name == "cufft"
    api.destroy_plans()
