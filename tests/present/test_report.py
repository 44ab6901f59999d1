import re
import shutil
from xml.etree import ElementTree

import adpu
from adpu.present.report import write_report


def test_the_report_stands_alone_and_shows_the_summarys_figures(small_run):
    page, summary = (small_run / "report.html").read_text(), adpu.load_run(small_run).summary
    assert [link[:11] for link in re.findall(r'(?:src|href)="([^"]*)"', page)] == [
        "data:image/"
    ] * 7
    for stage in summary["stages"].values():
        assert f"{stage['rate']:.0%} ({stage['low']:.0%} to {stage['high']:.0%})" in page
    assert "test_resnet" in page
    assert "5 epochs (2 of warm-up" in page
    assert summary["fingerprints"]["scans"] in page
    assert "not a probability" in page
    assert "sub-0" not in page
    figures = list((small_run / "figures").glob("*.svg"))
    assert [ElementTree.parse(path).getroot().tag[-3:] for path in figures] == ["svg"] * 7


def test_a_users_text_stays_text(small_run, tmp_path):
    run = shutil.copytree(small_run, tmp_path / "run")
    summary = (run / "summary.json").read_text()
    (run / "summary.json").write_text(summary.replace("VeryMildDemented", "<b>$x^{$ --</b>"))
    page = write_report(adpu.load_run(run)).read_text()
    assert "<b>" not in page
    assert "&lt;b&gt;$x^{$" in page
    assert ElementTree.parse(run / "figures" / "stages.svg").getroot().tag.endswith("svg")
