import pytest

from opwright import paths
from opwright.generator import generation
from opwright.generator.problems import SpecError


@pytest.fixture
def load_text(tmp_path):
    """The catalog of the built-in specs and one more file."""

    def load(text, name="mine.toml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return generation.load(paths.BUILT_IN_SPECS, tmp_path)

    return load


@pytest.fixture
def problems_of(load_text):
    """Each problem as `LINE KEY: reason; way out`. All must be in that one file."""

    def problems(text, name="mine.toml"):
        with pytest.raises(SpecError) as refusal:
            load_text(text, name)
        found = refusal.value.problems
        assert all(problem.file.endswith(name) for problem in found), found
        return [f"{p.line} {p.key}: {p.reason}; {p.way_out}" for p in found]

    return problems
