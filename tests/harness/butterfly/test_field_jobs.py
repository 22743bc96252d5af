"""The benchmark's rows for the fields, from made-up timings."""

from dataclasses import replace

import numpy as np

from opwright.harness.butterfly.bench import field_jobs, page, workloads
from opwright.harness.measurements import BenchOptions, Measurement


def made_up(workload):
    case = workload.case
    passes = 2.0 + 0.08 * case.bit_reversed + 0.5 * (case.op.wrap != "cyclic") + bool(case.spectra)
    figures = {"passes": passes, "target": workload.target and workload.target.passes}
    table = "a card: fields, in passes"
    return Measurement(table, case.op.key, case.type.dtype, workload.name, figures=figures)


def test_a_product_counts_both_transforms_and_a_ratio_has_the_dearer_case_on_top(manifest):
    options = BenchOptions(dtypes=("uint64",), shapes=("2^16",))
    work = list(workloads.field_cases(manifest, options))
    timed = {each.case: made_up(each) for each in field_jobs.with_relatives(manifest, work)}
    rows = list(field_jobs.assemble(manifest, work, timed.items()))
    (product,) = (row for row in rows if "product" in row.shape)
    assert round(product.figures["passes"], 2) == 4.11  # (2.58 + 3.58) / 1.5
    assert product.target_met is False
    ratios = page.blocks([row for row in rows if "ratio" in row.figures])["field ratios"]
    assert "| uint64 2^16 bit-reversed: bit-reversed over natural | 1.04 | 1.04 | 1.05 |" in ratios
    assert "2^16 bit-reversed: negacyclic over cyclic | **1.24** | **1.24** | 1.15 |" in ratios


def test_each_row_comes_as_soon_as_its_cases_are_timed(manifest):
    work = list(workloads.field_cases(manifest, BenchOptions()))
    cases, timed = field_jobs.with_relatives(manifest, work), []
    coming = ((each.case, made_up(each)) for each in cases if not timed.append(each))
    counts = [len(timed) for _ in field_jobs.assemble(manifest, work, coming)]
    assert len(counts) == len(work) + sum(len({*job.also} - {"operand"}) for job in work)
    assert max(np.diff([0, *counts])) <= 2 and counts[-1] == len(cases)


def test_a_ratio_just_past_its_limit_is_a_miss(manifest):
    job = next(workloads.field_cases(manifest, BenchOptions()))
    timed = [
        (each.case, replace(made_up(each), figures={"passes": passes, "target": None}))
        for each, passes in zip(
            field_jobs.with_relatives(manifest, [job]), (1.053, 1), strict=False
        )
    ]
    _, ratio = field_jobs.assemble(manifest, [job], timed)
    assert (ratio.figures["ratio"], ratio.target_met) == (1.053, False)
