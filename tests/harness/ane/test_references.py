from functools import partial

import numpy as np

from opwright.harness.ane.ops import Use, manifest_ops
from opwright.harness.results import Subject
from opwright.harness.runner import run_suites
from opwright.harness.suites import Job, Selection, Suite


def test_a_reference_that_numpy_cannot_work_out_fails_with_its_cause_alone():
    def job(reference):
        op = manifest_ops()["relu"].model_copy(update={"reference": reference})
        use = Use.draw(op, {"C": 2, "S": 16}, np.random.default_rng(0))
        return Job(Subject("relu"), partial(use.reference, {"x": np.ones((2, 16))}))

    suite = Suite("cpu", [job("x[5]"), job("x[0]")])
    index, shape = (result.detail for result in run_suites({"ane": [suite]}, Selection(), 1))
    assert index.startswith("the reference `x[5]` fails: index 5 is out of bounds")
    assert shape.startswith("the reference `x[0]` fails: its shape is (16,), and the output's is")
    assert "Traceback" not in index + shape


def test_int8_weights_are_padded_only_before_another_field():
    op, odd = manifest_ops()["relu"], np.ones(3, np.int8)
    assert Use(op, {}, {"a": odd, "b": odd}).packed_weights == bytes([1, 1, 1, 0, 1, 1, 1])
