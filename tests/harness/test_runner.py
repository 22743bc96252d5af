"""The runner, on jobs made of standard functions, which any worker can unpickle."""

import os
import time
from functools import partial

from opwright.harness.results import Outcome, Result, Subject
from opwright.harness.runner import _Queues, run_suites
from opwright.harness.suites import Job, Selection, Suite

SUBJECT = Subject("op", "variant", "a case")
PASSES = Job(SUBJECT, partial(list, [Result(SUBJECT, Outcome.EXECUTED)]))


def reporting(expression):
    source = (
        "[(r := __import__('opwright.harness.results').harness.results)"
        f".Result(r.Subject('op'), r.Outcome.EXECUTED, str({expression}))]"
    )
    return Job(SUBJECT, partial(eval, source, {}))


def run(*suites, **options):
    return run_suites({"lib": suites}, Selection(seed=3), workers=1, **options)


def test_an_error_a_crash_and_a_hang_each_fail_one_job():
    faults = [partial(int, "nonsense"), os.abort, partial(time.sleep, 600)]
    raises, crashes, hangs = (Job(SUBJECT, fault) for fault in faults)
    results = run(
        Suite("cpu", [raises, PASSES, crashes, PASSES]), Suite("cpu", [hangs], timeout_s=1)
    )
    assert [r.outcome for r in results] == ["failed", "executed", "failed", "executed", "failed"]
    assert "invalid literal" in results[0].detail
    assert "crashed: Abort" in results[2].detail
    assert "hung" in results[4].detail
    assert results[0].repeat == (
        "opwright conform --library lib --backend cpu --op op --variant variant "
        "--case 'a case' --seed 3"
    )


def test_each_suite_has_its_own_environment():
    job = reporting("__import__('os').environ.get('FLAVOUR')")
    results = run(Suite("a", [job], {"FLAVOUR": "mint"}), Suite("b", [job]))
    assert [r.detail for r in results] == ["mint", "None"]


def test_a_worker_keeps_to_its_environment_and_joins_another_last():
    mint, plum, lime = ({"FLAVOUR": name} for name in ("mint", "plum", "lime"))
    long = Suite("a", [], lime, has_long_jobs=True)
    queues = _Queues([*[Suite("a", [], mint)] * 2, Suite("a", [], plum), *[long] * 3])
    workers = [None, None, lime, mint, mint, plum, lime]
    assert [queues.take(environment) for environment in workers] == [3, 0, 4, 1, 2, 5, None]


def test_a_suite_can_ask_for_fresh_workers():
    job = reporting("__import__('os').getpid()")
    first, second, third = (r.detail for r in run(Suite("cpu", [job] * 3, jobs_per_worker=2)))
    assert first == second != third


def test_a_variant_that_no_case_reached_fails():
    missing = Subject("op", "other")
    skips = Job(missing, partial(list, [Result(missing, Outcome.SKIPPED)]))
    results = run(Suite("cpu", [PASSES, skips], must_reach=[SUBJECT, missing]))
    assert [(r.subject, r.outcome) for r in results[2:]] == [(missing, Outcome.FAILED)]


def test_fail_fast_stops_at_the_first_failure():
    fails = Job(SUBJECT, partial(list, [Result(SUBJECT, Outcome.FAILED)]))
    assert len(run(Suite("cpu", [fails, PASSES]), fail_fast=True)) == 1
