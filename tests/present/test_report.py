import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd

import adpu
from adpu.present.report import write_report


def test_the_report_stands_alone_and_shows_the_summarys_figures(small_run):
    page, summary = (small_run / "report.html").read_text(), adpu.load_run(small_run).summary
    assert [link[:11] for link in re.findall(r'(?:src|href)="([^"]*)"', page)] == [
        "data:image/"
    ] * 9
    for stage in summary["stages"].values():
        assert f"{stage['rate']:.0%} ({stage['low']:.0%} to {stage['high']:.0%})" in page
    assert "test_resnet" in page
    assert "5 epochs (2 of warm-up" in page
    assert summary["fingerprints"]["scans"] in page
    assert "not a probability" in page
    assert "sub-0" not in page
    figures = list((small_run / "figures").glob("*.svg"))
    assert [ElementTree.parse(path).getroot().tag[-3:] for path in figures] == ["svg"] * 9


def test_a_users_text_stays_text(small_run, tmp_path):
    run = shutil.copytree(small_run, tmp_path / "run")
    summary = (run / "summary.json").read_text()
    (run / "summary.json").write_text(summary.replace("VeryMildDemented", "<b>$x^{$ --</b>"))
    page = write_report(adpu.load_run(run)).read_text()
    assert "<b>" not in page
    assert "&lt;b&gt;$x^{$" in page
    assert ElementTree.parse(run / "figures" / "stages.svg").getroot().tag.endswith("svg")


def test_it_opens_with_five_findings_and_a_brain_and_counts_people(
    small_cohort, quick_config, tmp_path
):
    table = pd.read_csv(small_cohort / "labels.csv").drop_duplicates("subject")
    run = adpu.train(small_cohort, out=tmp_path / "run", config=quick_config, min_age=64)
    opening = (
        (run.path / "report.html").read_text().split("<h2>What limits them")[0].split("<body>")[1]
    )
    assert opening.count("<li>") == 5 and 'class="brains"' in opening
    assert "--" not in opening and "BBE" not in opening
    assert run.summary["cohort"]["people_left_out"] == {
        "younger than --min-age": (table.age < 64).sum()
    }
    known = table[(table.age >= 64) & (table.stage == "MildDemented")]
    column = run.summary["characteristics"]["diagnosed"]
    assert (column["mean_age"], column["female"]) == (
        round(known.age.mean(), 1),
        (known.sex == "F").sum(),
    )
    healthy = run.participants.query("reference == 'healthy' and not outside_age_range")
    assert run.summary["false_alarms_by_decade"]
    for start, found in run.summary["false_alarms_by_decade"].items():
        assert found["value"] == healthy.flagged[healthy.age // 10 * 10 == int(start)].mean()

    run.report(compare=table.assign(**{"Smith <b>": np.arange(40)})[["subject", "Smith <b>"]])
    assert "Smith &lt;b&gt;" in (run.path / "report.html").read_text()
    shared = run.export(tmp_path / "shared")
    assert not (shared / "figures/brains.svg").exists()
    assert "Smith" not in (shared / "summary.json").read_text()
