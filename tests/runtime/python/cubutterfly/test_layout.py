from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from cubutterfly._layout import fit, packed_strides


def offsets(sizes, strides):
    return np.tensordot(strides, np.indices(sizes), axes=1)


@st.composite
def views(draw):
    shape = tuple(draw(st.lists(st.integers(1, 4), min_size=1, max_size=5)))
    any_strides = st.tuples(
        *[st.sampled_from([-1, 0, 1, 2, 3, 4, 8, 12, 16, 64, 500])] * len(shape)
    )
    strides = draw(st.just(packed_strides(shape)) | any_strides)
    first = draw(st.integers(0, len(shape) - 1))
    return shape, strides, tuple(range(first, min(first + draw(st.integers(1, 2)), len(shape))))


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(views(), st.booleans())
def test_a_walk_visits_each_line_of_a_view_and_its_place_in_the_output(view, ordered):
    shape, strides, axes = view
    walk = fit(shape, strides, shape, axes, ordered)
    if walk is None:
        assert strides != packed_strides(shape)
        return
    sizes, inputs, outputs = zip(walk.batch, walk.inner, *walk.axes, strict=True)
    last = range(-len(axes), 0)
    for walked, own in ((inputs, strides), (outputs, packed_strides(shape))):
        expected = np.moveaxis(offsets(shape, own), axes, last)
        visited = offsets(sizes, walked)
        assert (visited.ravel() == expected.ravel()).all()
        assert all(a.max() < b.min() for a, b in pairwise(visited))
    assert not ordered or walk.batch.size == np.prod(shape[: axes[0]])
