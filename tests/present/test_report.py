import json
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import adpu
from adpu.evaluate.results import performance
from adpu.present import figures, findings, tables
from adpu.present.report import write_report
from adpu.present.terminal import result_lines
from adpu.runs.folder import summary_of

RELEASED = Path(__file__).parents[1] / "runs" / "released"


def test_the_report_stands_alone_and_shows_the_summarys_figures(small_run):
    page, summary = (small_run / "report.html").read_text(), adpu.load_run(small_run).summary
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert {link[:11] for link in links} == {"data:image/"}
    for stage in summary["stages"].values():
        assert f"{stage['detected']} of {stage['n']}" in page
    assert "test_resnet" in page
    assert summary["fingerprints"]["scans"] in page
    assert "not a probability" in page
    assert "sub-0" not in page
    drawn = [ElementTree.parse(path).getroot().tag[-3:] for path in small_run.glob("figures/*")]
    assert drawn == ["svg"] * len(links) and len(links) >= 8


@pytest.fixture
def crowded(tmp_path):
    """A run with every optional part, and far more stages and warnings than is usual."""
    path = shutil.copytree(RELEASED / "reviewed", tmp_path / "run")
    summary = json.loads((path / "summary.json").read_text())
    people, days = adpu.load_run(path).participants, 100.0 + 50 * np.arange(40)
    ends = np.where(people.diagnosed, "", np.where(np.arange(40) % 2, "diagnosed", "undiagnosed"))
    followed = people.assign(follow_up=ends, follow_up_days=days, days_from_scan=days)
    summary["later_diagnosis"] = performance(followed).later_diagnosis.as_json()
    rate = {"n": 20, "detected": 10, "rate": 0.5, "low": 0.3, "high": 0.7, "healthy": False}
    more = {f"A stage with a long name, number {n}": rate for n in range(20)}
    for key in ("stages", "stages_among_undiagnosed", "stages_among_diagnosed"):
        summary[key] |= more
    summary["characteristics"]["diagnosed"]["stages"] |= dict.fromkeys(more, 1)
    summary["warnings"] = [
        f"Warning {n} has {'many ' * 20}words. {'More ' * 20}." for n in range(30)
    ]
    summary["cohort"]["people_left_out"] = {f"a reason in several words, {n}": 1 for n in range(6)}
    summary["plan"] = ["The last block was trained."]
    (path / "summary.json").write_text(json.dumps(summary | {"frozen": summary}))
    return adpu.load_run(path)


def test_the_main_part_fits_four_printed_pages_and_the_appendix_has_the_rest(crowded, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    main, appendix = write_report(crowded).read_text().split('<h1 id="appendix">')
    for text in ("Warning 29 has", "long name, number 19", "The last block was trained."):
        assert text in appendix and text not in main
    (tmp_path / "main.html").write_text(main)
    options = ["--headless", "--no-sandbox", "--disable-background-networking"]
    options += [f"--user-data-dir={tmp_path}/profile", f"--print-to-pdf={tmp_path}/main.pdf"]
    subprocess.run([chromium, *options, (tmp_path / "main.html").as_uri()], check=True)
    assert 3 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "main.pdf").read_bytes())) <= 4


def test_the_terminal_has_the_five_findings_and_says_when_limits_are_cut(crowded):
    summary = summary_of(crowded)
    lines = result_lines(summary)
    assert sum(-(-len(line) // 100) or 1 for line in lines) <= 23
    assert [line[5:] for line in lines[2:7]] == findings.findings(summary)
    assert "Warning 0 has" in lines[8] and "all 30" in lines[-1]
    few = summary.model_copy(update={"warnings": summary.warnings[:2]})
    assert result_lines(few)[-2:] == [f"  - {one}" for one in few.warnings]


@pytest.mark.parametrize("name", ["config-2", "config-3", "format-1", "evaluated-1", "predicted-1"])
def test_what_nobody_acts_on_is_not_shown(name, tmp_path):
    page = write_report(adpu.load_run(shutil.copytree(RELEASED / name, tmp_path / "run")))
    text = unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", page.read_text()))
    assert re.findall(r"\(0% to 100%\)|\bF1\b|per picture|\bNone\b[^. ]|\bnan\b", text) == []
    for table in re.findall(r"(?s)<tbody>(.*?)</tbody>", page.read_text()):
        rows = [tuple(re.findall(r"<t[hd]>(.*?)</t", row)) for row in table.split("<tr>")[1:]]
        assert len(set(rows)) == len(rows)
        assert {"–"} not in map(set, zip(*rows, strict=True))


def test_the_finding_the_tables_and_the_chart_give_the_flags_own_detection_rate():
    run = adpu.load_run(RELEASED / "reviewed")
    people = run.participants
    missed = people.query("reference == 'diseased' and not diagnosed").index[:2]  # 2 of 8 cases
    people.loc[missed, "flagged"] = False
    summary = summary_of(run).model_copy(update=dict(performance(people)))
    assert "takes in 75% (" in findings.flagging(summary)
    assert tables.equal_cost_table(summary).rows[0][1].startswith("75% (")
    assert figures.stage_figure(summary).axes[0].patches[0].get_height() == pytest.approx(0.75)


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
    opening = (run.path / "report.html").read_text().split("</figure>")[0].split("<body>")[1]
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
