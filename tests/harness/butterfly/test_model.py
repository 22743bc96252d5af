"""The fit of the static model, on made-up timings. Nothing here judges a speed."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from opwright.harness.butterfly.bench import workloads
from opwright.harness.butterfly.model import fitting, records, weights
from opwright.harness.butterfly.model.__main__ import refit
from opwright.harness.butterfly.model.contests import (
    Estimator,
    match_designs,
    untimed_choices,
    winning_designs,
)
from opwright.harness.butterfly.model.probe import Probe
from opwright.harness.measurements import BenchOptions, read_measurements
from opwright.harness.simulators import gpu as simulator
from opwright.harness.suites import SelectionError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="libcubutterfly needs Linux")


def made_up_timings(manifest, probe, values):
    """A sweep on a card that follows those weights, to within 1%."""
    variants = [v.name for v in manifest.variants if v.registers == 64 and v.method == "direct"]
    shapes = tuple(str(odd << bits) for odd in (1, 3, 5, 7) for bits in range(10, 18))
    options = BenchOptions(ops=("fft",), dtypes=("complex64",), shapes=shapes)
    rng, timings = np.random.default_rng(0), {}
    for workload in workloads.target_cases(manifest, options):
        probe.describe(workload.case)
        times = timings[workload.case] = {}
        for variant in variants:
            for sketch in next(probe.stages(variant))[:1]:
                (time,) = probe.microseconds([sketch.keep()], values)
                times[records.Plan(variant, (sketch.mark,))] = time * rng.uniform(0.99, 1.01)
    return timings


def misses(regrets):
    return sum(regret.ratio > fitting.ALLOWANCE for regret in regrets)


def check_that_a_fit_follows_the_card(manifest, probe):
    truth = probe.shipped.copy()
    truth[probe.names.index("peer_byte")] *= 16
    truth[probe.names.index("cluster_barrier")] *= 4
    contests, stale = match_designs(made_up_timings(manifest, probe, truth), probe)
    assert (len(contests), stale) == (32, 0)
    assert misses(fitting.regrets(probe, contests, probe.shipped)) > 5
    assert not misses(fitting.unseen_regrets(probe, contests))

    changes = dict(zip(probe.names, fitting.fit(probe, contests) / probe.shipped, strict=True))
    assert changes["stage64"] == pytest.approx(1)  # no NTT was timed


def check_that_winners_keep_their_designs(probe):
    winners = list(winning_designs(records.profile(), probe))[::3]
    other = probe.shipped * np.exp(np.random.default_rng(0).normal(size=len(probe.names)))
    timed = [replace(w, microseconds=tuple(Estimator(probe, [w])(other))) for w in winners]
    assert any(fitting.choices(probe, winners, fitting.fit(probe, timed)))
    assert not any(fitting.choices(probe, winners, fitting.fit(probe, timed, winners)))


def check_that_a_choice_can_be_held_to_timed_plans(manifest, probe):
    timings = made_up_timings(manifest, probe, probe.shipped)
    contests, _ = match_designs(timings, probe)
    strays = list(untimed_choices(probe, contests, timings, probe.shipped))
    # The clearest stray. On short rows DRAM sets every variant's time, and no weights part them.
    stray = max(strays, key=lambda each: np.divide(*Estimator(probe, [each])(probe.shipped)))
    held = [contest for contest in contests if contest.case == stray.case]
    find = partial(untimed_choices, probe, held, timings)
    assert list(find(fitting.fit(probe, contests)))
    assert not list(find(fitting.fit(probe, contests, find_strays=find)))


def check_that_it_finds_the_designs_that_were_timed(probe, folder):
    """Inverse Bluestein plans, whose variants each leave several designs open, and stages."""
    filters = "--op fft --dtype complex64 --shape 1019,2x3x5x7x2 --inverse --bytes 16384"
    command = [sys.executable, "-m", "opwright", "bench", *filters.split(), "--variants", "2"]
    environment = os.environ | simulator.environment()
    subprocess.run(
        [*command, "--json", folder / "a.json", "--with", "writes=padded"],
        env=environment,
        check=True,
    )
    with pytest.raises(SelectionError, match="not the simulator's"):
        refit([folder / "a.json"])

    rows = read_measurements([folder / "a.json"])
    timings, stale = records.from_reports(rows + rows, probe)
    records.write(timings, folder / "timings.csv")
    contests, lost = match_designs(records.read(folder / "timings.csv"), probe)
    assert ([len(contest.routes) for contest in contests], stale, lost) == ([2, 2], 0, 0)
    assert len(contests[1].routes[0].designs) > 1
    for contest, row in zip(contests, rows, strict=True):  # it ranks as the library does
        times = Estimator(probe, [contest])(probe.shipped, of_call=True)
        firsts = [contest.routes[i].algorithm for i in np.flatnonzero(times == times.min())]
        assert any(algorithm in row.note.split()[0] for algorithm in firsts)

    rows[0].details["timings"]["default"]["design"] = "of other kernels"
    assert records.from_reports(rows, probe)[1] == 1


def check_the_shipped_weights_against_the_recorded_timings(probe):
    contests, _ = match_designs(records.read(), probe)
    regrets = list(fitting.regrets(probe, contests, probe.shipped))
    assert len(regrets) > 300
    assert misses(regrets) < 0.15 * len(regrets)
    assert max(regret.ratio for regret in regrets) < 2


@pytest.mark.slow_tool
def test_the_fit(manifest, tmp_path):
    """One test, so that no worker waits for another to compile the probe."""
    probe = Probe(simulator.profiles()["h100"].model_dump(exclude={"winners"}))
    check_that_a_fit_follows_the_card(manifest, probe)
    check_the_shipped_weights_against_the_recorded_timings(probe)
    check_that_winners_keep_their_designs(probe)
    check_that_a_choice_can_be_held_to_timed_plans(manifest, probe)
    check_that_it_finds_the_designs_that_were_timed(probe, tmp_path)


def test_writing_the_weights_changes_only_their_values(tmp_path):
    copy = tmp_path / "weights.toml"
    shutil.copy(weights.FILE, copy)
    shipped = weights.read()
    weights.write(shipped, copy)
    assert copy.read_text() == weights.FILE.read_text()
    weights.write(shipped | {"crowded_byte": 0.000012345, "launch": 123456}, copy)
    assert weights.read(copy) == shipped | {"crowded_byte": 1.23e-05, "launch": 123000}
