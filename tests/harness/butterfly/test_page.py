import pytest

from opwright.harness.butterfly.bench import page
from opwright.harness.measurements import Measurement
from opwright.harness.results import Outcome, write_report
from opwright.harness.suites import SelectionError

PAGE = "Before.\n<!-- powers -->\nold\n<!-- end -->\n<!-- host -->\nkept\n<!-- end -->\n"


def row(shape, passes, outcome=Outcome.EXECUTED):
    figures = {"passes": passes, "target": 1.25, "cuFFT": 2 * passes}
    table, details = "on a card: targets, in passes over 512 MiB", {"case": shape, "peer": "cuFFT"}
    return Measurement(
        table, "fft", "complex64", shape, outcome, figures, passes <= 1.25, "", details
    )


def refreshed(folder, *rows):
    write_report(folder / "report.json", measurements=rows)
    (folder / "page.md").write_text(PAGE)
    page.refresh([folder / "report.json"], folder / "page.md")
    return (folder / "page.md").read_text()


def test_a_block_takes_its_figures_and_the_others_stay(tmp_path):
    table = [
        "| Shape | complex64 | cuFFT |",
        "| --- | --- | --- |",
        "| up to 2^12 | 0.98 to 1.00 | 1.96 to 2.00 |",
        "| 2^16 | **1.50** (1.25) | 3.00 |",
    ]
    text = refreshed(tmp_path, row("65536", 1.5), row("8", 1.0), row("4096", 0.98))
    assert text == PAGE.replace("old", "\n".join(table))
    assert (tmp_path / "page.png").exists()


def test_a_shape_that_is_not_listed_is_not_counted():
    texts = page.blocks([row("65536", 1.0), row("15625", 1.1)])
    assert texts["packed"] == "1 of the 1 meet their targets."
    assert "| 15625 | 1.10 | 2.20 |" in texts["smooth"]


def test_every_way_of_calling_keeps_its_figure(tmp_path):
    times = {"torch": 11, "torch, autograd": 17, "cupy": 12}
    rows = [
        Measurement("Host time", "fft", figures={"us": us}, target_met=us < 15, note=how)
        for how, us in times.items()
    ]
    table = [
        "| Call | On torch | On cupy |",
        "| --- | --- | --- |",
        "| `fft` | 11.0 | 12.0 |",
        "| `fft`, autograd | **17.0** |  |",
    ]
    assert refreshed(tmp_path, *rows) == PAGE.replace("kept", "\n".join(table))


@pytest.mark.parametrize("outcome", [Outcome.SIMULATED, Outcome.FAILED])
def test_only_a_right_result_on_hardware_is_published(tmp_path, outcome):
    with pytest.raises(SelectionError, match=f"fft complex64 8 is no figure: it was {outcome}"):
        refreshed(tmp_path, row("8", 1.0, outcome))
