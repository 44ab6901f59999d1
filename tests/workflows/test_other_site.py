"""What `predict` and `evaluate` write opens as a run does."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import logit

import adpu
from adpu.cli import main
from tests.cohorts import write_pictures


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "scans"
    write_pictures(folder, seed=1, prefix="far")
    return folder


def scored(command, run, site, out, *options):
    arguments = [run, "--mri-dir", site, "--labels", site / "labels.csv", "--out", out, *options]
    assert main([command, *map(str, arguments)]) == 0
    return adpu.load_run(out)


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_every_command_takes_the_folder_after_the_run_is_gone(command, small_run, site, tmp_path):
    run = shutil.copytree(small_run, tmp_path / "run")
    result = scored(command, run, site, tmp_path / "out")
    shutil.rmtree(run)
    assert (result.explain("far-001") / "far-001.png").is_file()
    result.audit(size=30)
    truth = result.participants.query("not diagnosed")
    found = result.audit(answers=truth.assign(verdict=truth.reference)[["participant", "verdict"]])
    assert found["estimates"]["prevalence"]["value"] == pytest.approx(0.5)
    flagged = result.participants.flagged.sum()
    assert result.flag(flag_top=3).participants.query("not diagnosed").flagged.sum() == 3
    assert result.summary["frozen"]["without_reference"]["share_flagged"]["value"] == flagged / 40
    page = result.report().read_text()
    assert "A review of 30 charts puts the prevalence at 50%" in page and "Frozen" in page
    assert "not identified" not in page
    assert result.flag().participants.flagged.sum() == flagged
    assert "far-0" not in (result.export(tmp_path / "shared") / "report.html").read_text()


def test_recentring_undoes_a_shift_and_uses_no_label(small_run, site, tmp_path):
    shifted = shutil.copytree(site, tmp_path / "shifted")
    for path in shifted.glob("*.png"):
        pixels = np.array(Image.open(path))
        pixels[12:20, 22:42] = 30  # as if this site's scanner left a dark band in everyone
        Image.fromarray(pixels).save(path)
    result = scored("evaluate", small_run, shifted, tmp_path / "a", "--recentre")
    people = result.participants.set_index("participant").sort_index()
    assert logit(people.frozen_score).mean() > 0.8
    assert logit(people.score).mean() == pytest.approx(0, abs=0.02)
    frozen, now = (
        one["stages"]["NonDemented"] for one in (result.summary["frozen"], result.summary)
    )
    assert now["detected"] < frozen["detected"]

    table = pd.read_csv(shifted / "labels.csv")
    table.assign(stage=table.stage[::-1].to_numpy()).to_csv(shifted / "labels.csv", index=False)
    other = scored("evaluate", small_run, shifted, tmp_path / "b", "--recentre").participants
    assert other.set_index("participant").sort_index().score.tolist() == people.score.tolist()


def test_one_file_gets_a_page_and_its_neighbours_are_not_read(small_run, site, tmp_path):
    run, out = adpu.load_run(small_run), tmp_path / "one"
    [person] = run.predict(site / "picture-003-1.png", out, report=True).itertuples()
    page = (out / "people" / f"{person.participant}.html").read_text()
    assert "Research use only" in page and page.count('alt="Map"') == 1
    assert "not tested" in adpu.load_run(out).report().read_text()
    with pytest.raises(adpu.UserError, match="needs 30 people"):
        run.predict(site / "picture-003-1.png", tmp_path / "two", recentre=True)


def test_an_unusual_scan_has_no_flag_either_way(small_run, tmp_path, capsys):
    (tmp_path / "odd/P01").mkdir(parents=True)
    stripes = np.pad(np.indices((50, 50))[0] // 3 % 2 * 250, 7).astype(np.uint8)
    Image.fromarray(stripes).save(tmp_path / "odd/P01/1.png")
    adpu.load_run(small_run).predict(tmp_path / "odd", tmp_path / "out", report=True)
    for name in ("participants", "scans", "visits"):
        assert pd.read_csv(tmp_path / f"out/{name}.csv").flagged.isna().all()
    said = capsys.readouterr().err
    assert "No flag either way for 1" in said and "Flagged 0" not in said
    assert "No flag either way" in next((tmp_path / "out/people").iterdir()).read_text()
