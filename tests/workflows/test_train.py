import html
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import adpu
from adpu.cli import main
from adpu.learn import data
from adpu.settings import read_settings
from tests.cohorts import draw_head, write_pictures


def weights_of(run):
    return [path.read_bytes() for path in sorted((run / "models").glob("*.safetensors"))]


def quick(config, **changes):
    return read_settings(config).changed({"train_rival": False} | changes).model_dump()


def test_hidden_cases_are_found_by_models_that_never_saw_them(small_run):
    run = adpu.load_run(small_run)
    people, summary = run.participants, run.summary
    assert len(people) == 40
    assert people.held_out.all()
    for fold, tested in people.groupby("fold"):
        card = json.loads((small_run / "models" / f"fold-{fold:.0f}.json").read_text())
        assert set(card["training_participants"]) == set(people.participant) - set(
            tested.participant
        )
    assert people.flagged.equals(people.score >= summary["threshold"])
    auc = roc_auc_score(people.stage != "NonDemented", people.score)
    assert summary["metrics"]["auc"]["value"] == pytest.approx(auc)
    assert summary["metrics_among_undiagnosed"]["auc"]["value"] > 0.9
    assert people.threshold.nunique() == 1
    assert people.probability.isna().all()
    detected = {name: stage["detected"] for name, stage in summary["stages"].items()}
    assert detected == people.groupby("stage").flagged.sum().to_dict()
    assert people.review_rank[:30].tolist() == list(range(1, 31))
    assert people.score[:30].is_monotonic_decreasing
    assert (summary["prior"]["identified"], summary["prior"]["estimate"]) == (False, None)
    assert len(run.history) == 2 * 5
    assert len(run.scans) == len(run.cohort) == 160


def test_the_run_is_private_and_only_its_index_holds_source_paths(small_run, small_cohort):
    files = [path for path in small_run.rglob("*") if path.is_file()]
    assert all(path.stat().st_mode & 0o077 == 0 for path in [small_run, *small_run.rglob("*")])
    for needle in (str(small_cohort), "picture-001"):
        assert [path.name for path in files if needle.encode() in path.read_bytes()] == [
            "sources.json"
        ]


def test_changing_the_hidden_stages_changes_no_weight(small_run, small_cohort, tmp_path):
    table = pd.read_csv(small_cohort / "labels.csv")
    swapped = {"NonDemented": "VeryMildDemented", "VeryMildDemented": "NonDemented"}
    table.assign(stage=table.stage.replace(swapped)).to_csv(tmp_path / "swapped.csv", index=False)
    first = adpu.load_run(small_run)
    second = adpu.train(
        small_cohort,
        labels=tmp_path / "swapped.csv",
        out=tmp_path / "run",
        config=small_run / "config.toml",
    )
    assert weights_of(second.path) == weights_of(small_run)
    unchanged = ["participant", "score", "flagged", "fold", "naive_score"]
    assert second.participants[unchanged].equals(first.participants[unchanged])
    assert second.summary["prior"] == first.summary["prior"]
    assert second.summary["metrics_among_undiagnosed"]["auc"]["value"] < 0.1


def test_a_test_scan_changes_nothing_in_its_own_fold(small_run, small_cohort, tmp_path):
    person = adpu.load_run(small_run).participants.query("fold == 1").participant.iloc[0]
    scans = shutil.copytree(small_cohort, tmp_path / "scans")
    for level, picture in enumerate(draw_head(np.random.default_rng(99), 18)):
        Image.fromarray(picture).save(scans / f"picture-{person[-3:]}-{level}.png")
    run = adpu.train(scans, out=tmp_path / "run", config=small_run / "config.toml").path
    ours, theirs = weights_of(run), weights_of(small_run)
    assert ours[0] == theirs[0]
    assert ours[1] != theirs[1]
    cards = [json.loads((one / "models/fold-1.json").read_text()) for one in (run, small_run)]
    for card in cards:
        del card["measure_curves"]  # the whole archive's, for percentiles; no score uses them
    assert cards[0] == cards[1]


def test_inputs_kept_on_disk_give_the_same_weights(small_run, small_cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "MOST_BYTES_IN_MEMORY", 0)
    run = adpu.train(small_cohort, out=tmp_path / "run", config=quick(small_run / "config.toml"))
    assert weights_of(run.path) == weights_of(small_run)


def test_the_ordinary_hospital_case_has_only_a_list_of_diagnosed(
    small_cohort, quick_config, tmp_path
):
    table = pd.read_csv(small_cohort / "labels.csv")
    table.assign(diagnosed=np.where(table.stage == "MildDemented", "yes", ""))[
        ["path", "subject", "diagnosed"]
    ].to_csv(tmp_path / "labels.csv", index=False)
    run = adpu.train(
        small_cohort, labels=tmp_path / "labels.csv", out=tmp_path / "run", config=quick_config
    )
    assert (run.summary["metrics"], run.summary["stages"]) == ({}, {})
    assert run.summary["without_reference"]["auc_against_unlabelled"]["value"] > 0.7
    assert run.summary["rivals"]["tissue_volume"]["basis"] == "diagnosed"
    assert "can't be measured" in html.unescape((run.path / "report.html").read_text())


def test_a_holdout_with_a_given_prior_repeats_and_hidden_cases(
    small_cohort, quick_config, tmp_path
):
    changes = {"repeats": 2, "hide_diagnosed": 0.3, "match_age": False}
    config = quick(quick_config, augmentation={"views": 0}, **changes)
    run = adpu.train(small_cohort, out=tmp_path / "run", config=config, folds=1, prior=0.45)
    people = run.participants
    assert (people.held_out.sum(), run.summary["metrics"]["auc"]["n"]) == (8, 8)
    assert (people.hidden.sum(), people.diagnosed.sum()) == (3, 7)
    assert set(run.history.prior) == {0.45}
    assert len(run.summary["repeats"]) == 2
    assert not run.summary["prior"]["identified"]


def test_a_capacity_and_a_prior_with_random_diagnosis(small_cohort, quick_config, tmp_path):
    options = {"flag_top": 4, "prior": 0.5, "diagnosed_at_random": True}
    run = adpu.train(small_cohort, out=tmp_path / "run", config=quick(quick_config), **options)
    undiagnosed = run.participants.query("not diagnosed")
    assert undiagnosed.review_rank[undiagnosed.flagged].tolist() == [1, 2, 3, 4]
    truth = undiagnosed.stage != "NonDemented"
    assert (undiagnosed.probability - truth).abs().mean() < 0.1
    assert run.participants.query("diagnosed").probability.isna().all()


def test_leaving_one_site_out_with_a_baseline_prior(small_cohort, quick_config, tmp_path):
    config = quick(quick_config, prior_from="km2")
    run = adpu.train(small_cohort, out=tmp_path / "run", config=config, split="site")
    assert run.participants.groupby("site").fold.agg(set).tolist() == [{1}, {2}]
    assert run.history.groupby("fold").prior.nunique().tolist() == [1, 1]


def test_shuffled_labels_score_at_chance_by_participant_but_high_by_slice(quick_config, tmp_path):
    table = write_pictures(tmp_path / "scans", people=60)
    table["stage"] = table.stage.replace({"VeryMildDemented": "MildDemented"})
    for name, level in zip(table.path, table["slice"], strict=True):
        side = tmp_path / "scans" / ("test" if level == 1 else "train")
        side.mkdir(exist_ok=True)
        (tmp_path / "scans" / name).rename(side / name)
    table["path"] = np.where(table["slice"] == 1, "test/", "train/") + table.path
    table.to_csv(tmp_path / "scans" / "labels.csv", index=False)
    memorising = quick(
        quick_config,
        shuffle_labels=True,
        use_anatomy=False,
        inner_folds=1,
        augmentation={"views": 1},
        network={"backbone": "resnet18.a1_in1k", "weights": "", "trained_blocks": 0},
        learner={
            "epochs": 25,
            "learning_rate": 5e-4,
            "prior_estimator": "fixed",
            "weight_decay": 0,
        },
    )
    honest, leaky = (
        adpu.train(tmp_path / "scans", out=tmp_path / split, config=memorising, split=split)
        for split in ("participant", "given")
    )
    assert honest.summary["metrics"]["auc"]["low"] < 0.5 < honest.summary["metrics"]["auc"]["high"]
    assert not honest.participants.flagged.any() and not honest.scans.flagged.any()
    assert any(warning.startswith("Nobody is flagged") for warning in honest.summary["warnings"])
    assert leaky.summary["metrics"]["auc"]["low"] > 0.65
    assert leaky.summary["shared_participants"] == 60
    assert not leaky.participants.held_out.any()
    assert any("remembering people" in warning for warning in leaky.summary["warnings"])


def test_the_papers_settings_run(small_cohort, quick_config, tmp_path):
    small = read_settings(quick_config)
    config = read_settings(Path("paper")).changed(
        {
            "preprocess": {"height": 64, "width": 64},
            "network": {"backbone": small.network.backbone, "weights": small.network.weights},
            "train_rival": False,
        }
    )
    assert (config.learner.teacher_decay, config.learner.learning_rate) == (0.999, 1e-4)
    options = {"split": "participant", "folds": 1, "epochs": 2}
    run = adpu.train(small_cohort, out=tmp_path / "run", config=config.model_dump(), **options)
    assert run.history.loss.gt(0).all()
    assert run.participants.score.nunique() == 40


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--folds", "11"], "Too few people to split"),
        (["--folds", "0"], "'folds' is 0"),
        (["--prior", "0.1"], "below the share already diagnosed"),
        (["--recall", "0.95"], "only with 20 held-out diagnosed people, and there are 10"),
        (["--recall", "80"], "'recall' is 80"),
        (["--recall", "0.8", "--flag-top", "3"], "Give only one"),
        (["--prior", "nan"], "'prior' is nan"),
        (["--device", "cuda:99"], "be used on this machine"),
        (["--weights", "absent.safetensors"], "does not exist"),
        (["--split", "slice"], "'split' is 'slice'"),
    ],
)
def test_a_mistake_exits_2_and_leaves_no_folder(
    small_cohort, quick_config, tmp_path, capsys, arguments, message
):
    common = ["--mri-dir", str(small_cohort), "--config", str(quick_config)]
    assert main(["train", *common, "--out", str(tmp_path / "run"), *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_run_is_never_overwritten(small_cohort, small_run, capsys):
    assert main(["train", "--mri-dir", str(small_cohort), "--out", str(small_run)]) == 2
    assert "never overwrites" in capsys.readouterr().err


def test_the_demo_trains_on_a_cohort_that_it_calls_synthetic(quick_config, tmp_path, capsys):
    out = tmp_path / "demo"
    assert main(["demo", "--out", str(out), "--people", "30", "--config", str(quick_config)]) == 0
    truth = pd.read_csv(out / "synthetic-cohort" / "truth.csv")
    stages = adpu.load_run(out).summary["stages"]
    assert {
        name: stage["n"] for name, stage in stages.items()
    } == truth.stage.value_counts().to_dict()
    assert "synthetic cohort" in (out / "report.html").read_text()
    said = capsys.readouterr().err
    assert "SYNTHETIC" in said
    assert f"adpu review {out}" in said
