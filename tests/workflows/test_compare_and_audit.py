import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adpu.present.methods import methods_sentences, references
from adpu.runs.folder import RunFolder, settings_of, summary_of
from adpu.runs.revisions import change_operating_point
from adpu.workflows.audit import audit
from adpu.workflows.compare import compare_run


@pytest.fixture
def run(tmp_path):
    stored = Path(__file__).parents[1] / "runs/released/reviewed"
    return RunFolder(shutil.copytree(stored, tmp_path / "run"))


def test_head_size_comes_from_the_label_table_or_its_lack_is_said(run, tmp_path, capsys):
    people, head = run.participants, np.random.default_rng(0).normal(1500, 200, 40)
    volume = 3 * head - 300 * (people.reference == "diseased") + np.arange(40)
    table = people[["participant"]]
    table.assign(hippocampus=volume).to_csv(tmp_path / "volumes.csv", index=False)
    table.assign(eTIV=head).to_csv(tmp_path / "labels.csv", index=False)

    raw = summary_of(compare_run(run, tmp_path / "volumes.csv", None)).comparisons["hippocampus"]
    assert "Raw volumes flatter" in capsys.readouterr().err
    index = run.path / "private/sources.json"
    labels = [str(tmp_path / name) for name in ("moved.csv", "labels.csv")]
    index.write_text(json.dumps(json.loads(index.read_text()) | {"labels": labels}))
    fair = summary_of(compare_run(run, tmp_path / "volumes.csv", None)).comparisons["hippocampus"]
    assert (raw.corrected_for, fair.corrected_for) == (["age"], ["head size", "age"])
    assert raw.alone.rival.value < 0.8 < 0.95 < fair.alone.rival.value


def test_a_new_audit_skips_other_ages_and_reads_mci_and_other_dementia(run, tmp_path):
    shutil.rmtree(run.path / "review")
    stored = pd.read_csv(run.path / "participants.csv")
    stored["outside_age_range"] = stored.age < 55
    stored.to_csv(run.path / "participants.csv", index=False)
    waiting = run.participants.query("not diagnosed")
    peers = waiting[~waiting.outside_age_range]
    words = waiting.reference.copy()
    words[peers.index[-3:]] = ["MCI", "mci", "Other dementia"]
    answers = pd.DataFrame({"participant": waiting.participant, "verdict": words})
    answers.to_csv(tmp_path / "answers.csv", index=False)
    assert audit(run).sampled == len(peers) < len(waiting)
    found = audit(run, answers=tmp_path / "answers.csv")
    assert found.prevalence.value == pytest.approx((12 + 8) / (12 + len(peers)))
    assert found.estimates["undiagnosed_mci"].value == pytest.approx(2)


def test_the_methods_name_the_intervals_that_are_stored_and_list_every_work_cited(run):
    assert "release 0.1's" in methods_sentences(settings_of(run), summary_of(run))["statistics"]
    run = change_operating_point(run, 5, None)
    text = " ".join(methods_sentences(settings_of(run), summary_of(run)).values())
    listed = references(settings_of(run), summary_of(run))
    cited = set(re.findall(r"[(;] ?([A-Za-z][^();]*? (?:19|20)\d\d)", text))
    assert {"DeLong et al. 1988", "Neyman 1934"} <= cited
    assert len(listed) == len(cited)
