"""From a hospital's records to a run and its export: visits, dates and later diagnoses."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import adpu
from adpu.cli import main
from tests.cohorts import draw_head

AS_OF, PEOPLE = "2014-12-31", 48
DATES = {"zero": "2012-03-05", "one": "2013-03-05", "two": "2014-03-05", "later": "2016-03-05"}
# By number modulo 4: healthy, diagnosed later, healthy with migraine or MCI, diagnosed already.
WORSENING, STEADY = "p00", "p02"


def write_archive(folder, future=0, repeats=True):
    """Another `future` changes every scan, code and fact that is dated after AS_OF."""
    (folder / "scans").mkdir(parents=True)
    scans, codes, people = [], [], []
    for number in range(PEOPLE + 3 * future):
        name, kind = f"p{number:02d}", number % 4
        ventricle = np.random.default_rng(number).normal(13 if kind % 2 else 6, 0.7)
        visits = {"zero": ventricle} if number < PEOPLE else {}
        if repeats and number < 8:
            growth = 3.5 if name == WORSENING else 0
            visits |= {"one": ventricle + growth, "two": ventricle + 2 * growth}
        if number % 5 == future or not visits:
            visits["later"] = 4 + 12 * future
        for session, size in visits.items():
            pictures = draw_head(np.random.default_rng([number, 1]), size)
            for level, picture in enumerate(pictures):
                noise = np.random.default_rng([number, level, *session.encode()])
                picture += (
                    noise.integers(0, 8, picture.shape, np.uint8) * (picture > 0) * (picture < 248)
                )  # no copy
                path = f"{name}-{session}-{level}.png"
                Image.fromarray(picture).save(folder / "scans" / path)
                scans.append((path, name, session, level, DATES[session]))
        codes.append((name, "G31.84" if kind == 2 and number < 24 else "G43.9", "2011-02-03"))
        if kind == 3:
            codes.append((name, "G30.9", "2012-01-17"))
        if kind == (1, 0)[future]:
            codes.append((name, "G30.1", str(np.datetime64(AS_OF) + 100 + 10 * number)))
        if future and kind:
            codes.append((name, ("C71.9", "F01.5", "G31.84")[kind - 1], "2015-01-01"))
        died = "2015-08-09" if number == 4 + future else ""
        born = f"{1930 + number * 7 % 15}-06-07"
        people.append((name, born, "FM"[number // 4 % 2], died, f"{2018 + future}-12-31"))
    tables = {
        "scans": (scans, "path participant session slice scan_date"),
        "codes": (codes, "participant code date"),
        "people": (people, "participant birth_date sex death_date follow_up_end"),
    }
    for name, (rows, header) in tables.items():
        pd.DataFrame(rows, columns=header.split()).to_csv(folder / f"{name}.csv", index=False)
    return [folder / f"{name}.csv" for name in tables]


def train(folder, config, **archive):
    tables = write_archive(folder, **archive)
    options = {"as_of": AS_OF, "exclude_codes": "C71", "config": config}
    return adpu.train(folder / "scans", labels=tables, out=folder / "run", **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory, quick_config):
    return train(tmp_path_factory.mktemp("archive"), quick_config)


def test_changing_all_that_came_after_the_date_changes_no_score(run, quick_config, tmp_path):
    other = train(tmp_path, quick_config, future=1)
    outcomes = ["follow_up", "follow_up_days", "days_from_scan"]
    first, second = (one.participants.drop(columns=outcomes) for one in (run, other))
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    models = [path.relative_to(run.path) for path in (run.path / "models").iterdir()]
    for name in ("visits.csv", "scans.csv", "measures.csv", *models):
        assert (run.path / name).read_bytes() == (other.path / name).read_bytes(), name
    aucs = [one.summary["later_diagnosis"]["auc"]["value"] for one in (run, other)]
    assert aucs[0] > 0.9 and aucs[1] < 0.5


def test_the_figures_follow_from_the_planted_diagnoses(run):
    later, people = run.summary["later_diagnosis"], run.participants.set_index("participant")
    waiting = people[~people.diagnosed]
    number = waiting.index.str[1:].astype(int)
    cases = number % 4 == 1
    assert (later["n"], later["diagnosed"], later["died"], later["lost"]) == (36, 12, 1, 0)
    assert later["pooled_auc"]["value"] == pytest.approx(roc_auc_score(cases, waiting.score))
    assert later["age_alone_auc"]["value"] == pytest.approx(roc_auc_score(cases, waiting.age))
    assert later["share_flagged"]["value"] == waiting.flagged[cases].mean() > 0
    lead_time = np.median(100 + 10 * number[cases & waiting.flagged])
    assert later["median_lead_time_days"] == lead_time
    assert later["median_days_from_scan"] == lead_time + 1031
    assert {name: one["n"] for name, one in run.summary["other_diagnoses"].items()} == {"MCI": 6}
    page = (run.path / "report.html").read_text()
    for words in ("Never diagnosed is not healthy", "adjusted for age and sex", "<th>MCI</th>"):
        assert words in page
    assert (run.path / "figures/incidence.svg").is_file()


def test_every_visit_is_listed_in_order_of_time(run):
    visits = pd.read_csv(run.path / "visits.csv")
    assert list(visits)[:6] == ["participant", "session", "days", "age", "score", "flagged"]
    assert len(visits) == PEOPLE + 16
    own = visits[visits.participant == WORSENING]
    assert own.session.tolist() == ["visit-1", "visit-2", "visit-3"]
    assert (own.days.tolist(), own.age.tolist()) == ([0, 365, 730], [81, 82, 83])


def test_change_per_year_finds_the_planted_change(run):
    visits, people = pd.read_csv(run.path / "visits.csv"), run.participants.set_index("participant")
    change = people.change_per_year.astype(str).replace("", "nan").astype(float)
    for name, own in visits.groupby("participant"):
        slope = np.polyfit(own.days / 365.25, own.score, 1)[0] if len(own) > 1 else np.nan
        assert change[name] == pytest.approx(slope, abs=1e-6, nan_ok=True)
    # In two years this person went from the healthy's brain to the diagnosed's.
    gap = people.score[people.diagnosed].median() - people.score[WORSENING]
    assert change[WORSENING] == pytest.approx(gap / 2, rel=0.35)
    assert change.drop(WORSENING).abs().max() < change[WORSENING] / 4


def test_people_weigh_the_same_however_many_visits_they_have(run, quick_config, tmp_path):
    once = train(tmp_path, quick_config, repeats=False)
    scores = [one.participants.set_index("participant").score.sort_index() for one in (run, once)]
    np.testing.assert_allclose(*map(logit, scores), atol=1e-3)


def test_each_visit_is_scored_by_the_model_that_never_saw_the_person(run):
    """The steady repeat their first scan, which only that same model would score alike."""
    visits, people = pd.read_csv(run.path / "visits.csv"), run.participants.set_index("participant")
    for fold, own in people.groupby("fold"):
        card = json.loads((run.path / f"models/fold-{fold:.0f}.json").read_text())
        assert set(card["training_participants"]) == set(people.index) - set(own.index)
    assert people.fold[[f"p{number:02d}" for number in range(1, 8)]].nunique() == 2
    steady = visits[visits.participant != WORSENING]
    np.testing.assert_allclose(steady.score, people.score[steady.participant], atol=0.02)


def test_no_date_reaches_an_export(run, tmp_path):
    run.export(tmp_path / "export")
    for path in (tmp_path / "export").rglob("*.*"):
        if path.suffix != ".safetensors":
            text = re.sub(r"base64,[^\"]*", "", path.read_text())
            assert not re.search(r"\b(19[34]\d|201[1-9])-\d\d|\b20120305\b|\b2012\b(?!\))", text), (
                path
            )
    exported = json.loads((tmp_path / "export/summary.json").read_text())
    for key in ("later_diagnosis", "other_diagnoses"):
        assert exported[key] == run.summary[key]


def test_the_model_scores_scans_from_after_its_date(run, tmp_path):
    tables = write_archive(tmp_path, future=1, repeats=False)
    words = ["--mri-dir", tmp_path / "scans", "--labels", tables[0], "--out", tmp_path / "new"]
    assert main(["predict", str(run.path), *map(str, words)]) == 0
    assert len(pd.read_csv(tmp_path / "new/participants.csv")) == PEOPLE + 3
