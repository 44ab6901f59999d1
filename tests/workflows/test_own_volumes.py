import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import adpu
from tests.cohorts import write_pictures


def write_volumes(labels, path):
    """A hippocampus that tells the diseased apart only once head size is allowed for."""
    people, generator = labels.drop_duplicates("subject"), np.random.default_rng(0)
    head, ill = generator.lognormal(14.2, 0.3, len(people)), people.stage != "NonDemented"
    hippocampus = head / 400 * generator.normal(1 - 0.2 * ill, 0.03)
    columns = {
        "Left-Hippocampus": hippocampus,
        "EstimatedTotalIntraCranialVol": head,
        "CDR": ill / 2,
    }
    table = pd.DataFrame({"Measure:volume": people.subject, **columns})
    table[2:].to_csv(path, sep="\t", index=False)
    return path


@pytest.fixture(scope="module")
def run(tmp_path_factory, quick_config):
    folder = tmp_path_factory.mktemp("volumes")
    table = write_volumes(write_pictures(folder / "scans", people=72), folder / "aseg.tsv")
    return adpu.train(folder / "scans", measures=table, out=folder / "run", config=quick_config)


def test_volumes_join_the_score_and_whoever_lacks_them_is_scored_without(run):
    people = run.participants.sort_values("participant")
    assert (people.score == people.image_score).tolist() == [True] * 2 + [False] * 70
    assert roc_auc_score(people.stage != "NonDemented", people.score) > 0.97
    assert "1 of your own measures join the score, corrected for head size." in run.summary["plan"]


def test_new_scans_need_them_too(run, tmp_path):
    labels = write_pictures(tmp_path / "new", people=8, seed=1, prefix="new")
    given = {"labels": tmp_path / "new" / "labels.csv"}
    with pytest.raises(adpu.UserError, match="trained with --measures"):
        run.predict(tmp_path / "new", tmp_path / "out", **given)
    table = write_volumes(labels, tmp_path / "aseg.tsv")
    scored = run.predict(tmp_path / "new", tmp_path / "out", measures=table, **given)
    unmoved = (scored.score - scored.image_score).abs() < 1e-12  # the folds add in another order
    assert sorted(scored.participant[unmoved]) == ["new-000", "new-001"]
    for result in (run, scored):  # the methods are the model's, wherever it is used
        report = (result.path / "report.html").read_text()
        assert "own measures of brain structures (1)" in report
        assert "weights of a linear discriminant" in report


def test_a_scanner_that_only_the_diagnosed_were_on_is_named(small_cohort, quick_config, tmp_path):
    table = pd.read_csv(small_cohort / "labels.csv")
    table.assign(site=np.where(table.stage == "MildDemented", "clinic", "wards")).to_csv(
        tmp_path / "labels.csv", index=False
    )
    run = adpu.train(
        small_cohort, labels=tmp_path / "labels.csv", out=tmp_path / "run", config=quick_config
    )
    assert any("scanner and disease can't be told apart" in one for one in run.summary["warnings"])
