import pytest

from opwright import paths
from opwright.generator import generation
from opwright.generator.butterfly import weights
from opwright.generator.problems import SpecError


def rendered(folder, text):
    (folder / "mine.toml").write_text(f"version = 1\n{text}")
    catalog = generation.load(*paths.spec_folders(folder))
    return dict(weights.PART.render(catalog))["cubutterfly/model_weights.cpp"]


def test_a_card_has_its_own_weights_and_the_default_for_the_rest(tmp_path):
    source = rendered(tmp_path, "[weights.a100.values]\nlaunch = 12345\n")
    assert source.count(".launch = 12345.0,") == 1
    assert source.count(".dram_byte = ") == 2
    assert "device.multiprocessors == 108) {\n    return kWeightsOn_a100;" in source


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[weights.a100.values]\nlunch = 1\n", "no such weight"),
        ("[weights.a101.values]\nlaunch = 1\n", "no GPU profile is named `a101`"),
        ("[weights.a100]\ndefault = true\nvalues.launch = 1\n", "the default weights are in"),
    ],
)
def test_bad_weights_are_refused(tmp_path, text, message):
    with pytest.raises(SpecError, match=message):
        rendered(tmp_path, text)
