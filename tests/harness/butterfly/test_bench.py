"""The benchmark's logic, on the simulator with little data. Nothing here judges a speed."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from opwright import paths
from opwright.generator import generation
from opwright.generator.butterfly.devices import GpuProfile
from opwright.harness.butterfly.bench import (
    arrays,
    calibration,
    contenders,
    plot,
    pytorch,
    tables,
    workloads,
)
from opwright.harness.butterfly.bench.timing import Timing
from opwright.harness.butterfly.nvidia import cufft_runs
from opwright.harness.measurements import (
    BenchOptions,
    Measurement,
    Mode,
    read_measurements,
    summarise,
)
from opwright.harness.results import Outcome
from opwright.harness.simulators import gpu as simulator
from opwright.harness.suites import SelectionError

# Loaded by every worker: one plan crashes as it is made, one as it runs, and one does nothing.
SABOTAGE = """
import os
from opwright.harness.butterfly.plans import Plan

make = Plan.__init__

def sabotaged(plan, case):
    if case.points == 4:
        os.abort()
    make(plan, case)
    if fault := {8: os.abort, 16: lambda: None}.get(case.points):
        plan.launcher = lambda *_: fault

Plan.__init__ = sabotaged
"""


def opwright(*arguments, **variables):
    environment = os.environ | simulator.environment() | variables
    command = [sys.executable, "-m", "opwright", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "figures.json"
    filters = ("--op", "subset-zeta", "--shape", "256,2^17", "--variants", 2, "--bytes", 2**14)
    done = opwright("bench", *filters, "--json", path)
    assert done.returncode == 0, done.stdout + done.stderr
    return path


def test_every_target_has_a_workload_that_fills_the_data(manifest):
    cases = [workload.case for workload in workloads.target_cases(manifest, BenchOptions())]
    assert {(c.op.key, c.type.dtype, c.shape) for c in cases} == set(workloads.read_targets())
    assert all(0.9 * 2**29 < case.input.bytes <= 2**29 for case in cases)


def test_the_sweep_draws_every_class_of_array(manifest):
    work = list(workloads.sweep_cases(manifest, BenchOptions()))
    cases = [workload.case for workload in work]
    assert len(set(cases)) == 300
    assert {len(case.shape) for case in cases} == {1, 2, 3, 4}
    assert {case.type.dtype for case in cases} == {"complex32", "complex64", "complex128"}
    for word in ("inverse", "from real", "padded", "sliced", "stepped", "transposed"):
        assert sum(word in workload.name for workload in work) > 5
    sizes = [max(case.input.data_bytes, case.output.data_bytes) for case in cases]
    assert 2**20 <= min(sizes) < 2**21 and 2**29 < max(sizes) <= 2**31
    assert all(map(pytorch.computes, cases))
    assert work[:40] == list(workloads.sweep_cases(manifest, BenchOptions(sweep_rows=40)))


@pytest.mark.parametrize("axes", [(0,), (1,), (0, 2), (0, 1, 2)])
@pytest.mark.parametrize("view", ["", "stepped", "transposed"])
def test_an_array_has_numpys_strides(case, axes, view):
    array = {
        "": np.empty((4, 5, 6), np.uint8),
        "stepped": np.empty((4, 5, 12), np.uint8)[..., ::2],
        "transposed": np.empty((4, 6, 5), np.uint8).swapaxes(1, 2),
    }[view]
    placed = arrays.along(case("fft", "complex64 1"), array.shape, axes, view)
    moved = np.moveaxis(array, axes, range(-len(axes), 0))
    assert placed.input.shape[-3:] == moved.shape
    assert placed.input.strides[-3:] == moved.strides


def test_the_listed_arrays(manifest):
    work = {w.name: w.case for w in workloads.layout_cases(manifest, BenchOptions())}
    assert len(list(workloads.layout_cases(manifest, BenchOptions()))) == 28
    assert str(work["128x8192x64 axes=1"]) == (
        "complex64 8192 batch=128 inner=64 reads=524288,1,64 writes=524288,1,64"
    )
    assert work["8x4096x4096 axes=1,2 inverse"].input.shape == (8, 4096, 2049)


def test_cufft_gets_the_layouts_that_it_can_describe(case):
    assert cufft_runs(case("fft", "complex64 8x4 batch=5 reads=strided")) is False  # pitch 13 / 3
    assert cufft_runs(case("fft", "complex64 8 batch=5 inner=3 reads=interleaved")) is False
    assert cufft_runs(case("fft", "complex64 8 inverse")) is False  # it never scales
    assert cufft_runs(case("rfft", "complex64 8x4 batch=5 reads=padded writes=batch-last"))


def test_variants_of_every_kind_are_timed():
    ranked = ["tile-32k-r64", "tile-32k-r80", "tile-4k-r80", "tile-8k-r40", "trail-32k-r64"]
    ranked += ["tile-4k-r80:1+tile-4k-r80:2"]
    assert contenders.choose(ranked, 4) == [*ranked[:2], *ranked[4:]]


def test_the_summary_gives_the_mean_and_the_worst():
    rows = [Measurement("T", "fft", shape=str(r), ratios={"cuFFT": r}) for r in (0.1, 1.04, 1.2)]
    assert list(summarise(rows))[1] == (
        "  2.00 times as fast as cuFFT on the geometric mean of 3; slower by over 3% on 2, "
        "5% on 1, 10% on 1, 100% on 0; at worst 1.20 times as long, on fft  1.2"
    )


@pytest.fixture
def made_up_rows(monkeypatch):
    """The rows of a card on which we take `ours` passes, and cuFFT takes one."""

    def rows(ours, **options):
        times = {contenders.DEFAULT: ours, contenders.CUFFT: 1.0}
        timings = {n: Timing(n, milliseconds=t, copy_milliseconds=1.0) for n, t in times.items()}
        card = SimpleNamespace(name="a card", simulated=False, profile=dict)
        monkeypatch.setattr(tables, "find_gpu", lambda: card)
        monkeypatch.setattr(tables, "time_cases", lambda cases, *_: [timings] * len(cases))
        return list(tables.measure(BenchOptions(sweep_rows=1, **options)))

    return rows


@pytest.mark.parametrize(("ours", "met"), [(1.049, True), (1.053, False)])
def test_a_figure_is_judged_before_it_is_rounded(made_up_rows, ours, met):
    (row,) = made_up_rows(ours, modes=(Mode.SWEEP,))
    assert (row.figures["target"], row.target_met) == (1.05, met)


def test_a_title_says_in_place_only_of_plans_that_are(made_up_rows):
    modes = (Mode.TARGETS, Mode.LAYOUTS, Mode.SWEEP, Mode.FIELDS)
    rows = made_up_rows(1.0, modes=modes, in_place=True)
    said = {("in place" in row.table, "in-place" in row.details["case"]) for row in rows}
    assert said == {(True, True), (False, False)}


def test_fields_mode_checks_and_times_a_product_and_a_ratio(monkeypatch):
    (job,) = (row for row in workloads._read("fields.csv") if row["also"] == "operand")
    job |= {"shape": "4", "words": "batch=64 spectra=64 bit-reversed", "also": "operand order"}
    monkeypatch.setattr(workloads, "_read", lambda _: [job])
    for name, value in simulator.environment().items():
        monkeypatch.setenv(name, value)
    product, ratio = tables.measure(BenchOptions(modes=(Mode.FIELDS,)))
    assert product.outcome is ratio.outcome is Outcome.SIMULATED
    assert ratio.figures["ratio"] == ratio.figures["passes"] / ratio.figures["over"]
    assert product.figures["passes"] > ratio.figures["passes"] / 1.5


def test_a_plot_of_an_unknown_kind_is_refused(report, tmp_path):
    with pytest.raises(SelectionError, match=r"cannot plot to .*a\.pgn; .*png"):
        plot.draw(read_measurements([report]), tmp_path / "a.pgn")


def test_calibration_passes_over_rows_that_no_winner_can_describe(report):
    row = replace(read_measurements([report])[0], outcome=Outcome.EXECUTED)
    volume = replace(row, details={**row.details, "case": "uint32 4x4x4"})
    job = Measurement("Whole jobs", "stft", figures={"passes": 1.0})
    (winner,) = calibration.make_profile([job, volume, row]).winners
    assert winner.shape == (256,)


def test_simulated_figures_say_so_and_meet_no_target(report):
    listed, unlisted = rows = read_measurements([report])
    assert (listed.figures["target"], unlisted.figures["target"]) == (1.03, None)
    for row in rows:
        assert (row.outcome, row.target_met) == (Outcome.SIMULATED, None)
        assert len(row.details["timings"]) == 3
    assert report.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_a_bad_row_costs_no_other(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    search = os.pathsep.join([str(tmp_path), *sys.path])
    filters = ("--op", "subset-zeta", "--shape", "2,4,8,16,32", "--bytes", 4096)
    done = opwright("bench", *filters, "--json", tmp_path / "figures.json", PYTHONPATH=search)
    rows = read_measurements([tmp_path / "figures.json"])
    assert done.returncode == 1
    assert [bool(row.figures["passes"]) for row in rows] == [True, False, False, False, True]
    assert "crashed" in rows[1].note
    assert "crashed" in rows[2].note
    assert "outputs are wrong" in rows[3].note


def test_calibration_refuses_the_simulator(report, tmp_path):
    for source in ((), ("--replay", report)):
        done = opwright("calibrate", "--out", tmp_path, *source)
        assert calibration.SIMULATOR_REFUSAL in done.stderr
        assert done.returncode == 1
    assert not list(tmp_path.iterdir())


def test_a_profile_holds_the_fastest_variants_and_loads_as_a_spec(report, tmp_path):
    rows = [replace(row, outcome=Outcome.EXECUTED) for row in read_measurements([report])]
    profile = calibration.make_profile(rows)
    assert calibration.default_name(profile) == simulator.DEFAULT_PROFILE
    for row, winner in zip(rows, profile.winners, strict=True):
        times = {name: t["milliseconds"] for name, t in row.details["timings"].items()}
        assert times[winner.variant] == min(t for name, t in times.items() if name != "default")

    text = calibration.spec_text("new_card", profile.model_copy(update={"multiprocessors": 7}))
    (tmp_path / "new_card.json").write_text(text)
    cards = {
        card.name: card for card in generation.load(*paths.spec_folders(tmp_path)).of(GpuProfile)
    }
    assert cards["new_card"].winners == profile.winners
    assert json.loads(text)["version"] == 1


@pytest.fixture
def calibrate(report, tmp_path):
    """Calibrates into `tmp_path` from one row of the report, as if a GPU had timed it."""

    def run(row, words=""):
        content = json.loads(report.read_bytes())
        (timed,) = content["measurements"] = [content["measurements"][row]]
        timed["outcome"] = "executed"
        timed["details"]["case"] += words
        (replay := tmp_path / "replay").write_text(json.dumps(content))
        return opwright("calibrate", "--out", tmp_path, "--replay", replay)

    return run


def test_calibration_replaces_only_the_winners_that_it_timed(calibrate, tmp_path):
    def winners(folder=tmp_path):
        return json.loads((folder / "h100.json").read_bytes())["device"]["h100"]["winners"]

    shipped = winners(paths.SPECS / "devices")  # which the new profile shadows, and so inherits
    for row, words in ((0, ""), (0, " inverse unscaled"), (1, " in-place"), (0, "")):
        done = calibrate(row, words=words)
        assert done.returncode == 0, done.stderr
    assert winners()[: len(shipped)] == shipped
    assert [(w["shape"], "inverse" in w, "in_place" in w) for w in winners()[len(shipped) :]] == [
        ([256], False, False),
        ([256], True, False),
        ([2**17], False, True),
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"multiprocessors": 132', '"multiprocessors": 114', "another card's; give a --name"),
        ('"h100"', '"spare"', "`spare` would be lost"),
        ('"batch"', '"btach"', "unknown key"),
    ],
)
def test_calibration_overwrites_nothing_of_value(calibrate, tmp_path, old, new, cause):
    text = (paths.SPECS / "devices" / "h100.json").read_text().replace(old, new, 1)
    (tmp_path / "h100.json").write_text(text)
    done = calibrate(0)
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
    assert (tmp_path / "h100.json").read_text() == text


def test_plans_mode_times_each_plan_cold_and_warm(tmp_path):
    filters = ("--op", "ntt", "--dtype", "uint32", "--shape", 16, "--threads", 1)
    done = opwright("bench", "--mode", "plans", *filters, "--json", tmp_path / "plans.json")
    assert done.returncode == 0, done.stdout + done.stderr
    (row,) = read_measurements([tmp_path / "plans.json"])
    assert row.outcome is Outcome.SIMULATED
    assert min(row.figures["cold"], row.figures["warm"]) > 0
