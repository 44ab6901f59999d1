"""Runs the tutorial and each how-to page, from the top, in a folder of its own."""

import functools
import shutil

import pandas as pd
import pytest

import adpu
from adpu.cli import main
from adpu.runs import verdicts
from adpu.synthetic.cohort import make_cohort
from tests.docs.manual import ROOT, blocks, inline_code, name_of, shell_lines

TUTORIAL = ROOT / "docs/tutorial.md"
HOW_TO = sorted(ROOT.glob("docs/how-to/*.md"))


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory, quick_config):
    """What the pages take a reader to have: 12 synthetic people, a run, and 4 people elsewhere."""
    made, folder = tmp_path_factory.mktemp("made"), tmp_path_factory.mktemp("files")
    make_cohort(made, people=16, prevalence=0.6, diagnosed_share=0.6, effect=2.5)
    table = pd.read_csv(made / "scans/labels.csv").rename(columns={"participant_id": "participant"})
    here, elsewhere = table[:12], table[12:]
    for name, people in (("scans", here), ("new-scans", elsewhere), ("other-scans", elsewhere)):
        (folder / name).mkdir()
        for person in people.participant:
            shutil.copy(made / f"scans/{person}_T1w.nii.gz", folder / name)
    here[["participant", "diagnosed", "age", "sex"]].to_csv(folder / "labels.csv", index=False)
    here.participant[here.diagnosed].to_csv(folder / "diagnosed.txt", index=False, header=False)
    here[["participant"]].assign(volume=range(12)).to_csv(folder / "volumes.csv", index=False)
    aseg = {"Measure:volume": here.participant, "Left-Hippocampus": 4500.5 - 9 * here.age}
    pd.DataFrame(aseg).to_csv(folder / "aseg.tsv", sep="\t", index=False)
    elsewhere.to_csv(folder / "other-labels.csv", index=False)
    make_cohort(folder / "archive", people=16, prevalence=0.6, effect=2.5, records=True)
    for table in (folder / "archive/records").iterdir():
        table.rename(folder / "archive" / table.name)
    run = adpu.train(
        folder / "scans", labels=folder / "labels.csv", out=folder / "run", config=quick_config
    )
    # The cohort is smaller than the audit's default size, so everyone undiagnosed is sampled.
    waiting = here[~here.diagnosed & here.participant.isin(run.participants.participant)]
    answers = waiting.assign(verdict=waiting.stage != "NonDemented")
    answers[["participant", "verdict"]].to_csv(folder / "answers.csv", index=False)
    return folder


def review_the_top_case(store, *_):
    """In place of the server, which would wait for a reviewer."""
    for run in store.runs.values():
        top = run.participants.participant.iloc[0]
        verdicts.record_verdicts(run.path, [verdicts.Verdict(top, "diseased", "test", False)])
        verdicts.export_verdicts(run)


@pytest.fixture
def follow(readers_files, quick_config, tmp_path, monkeypatch):
    shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(adpu, "train", functools.partial(adpu.train, config=quick_config))
    monkeypatch.setattr("adpu_review.server.serve", review_the_top_case)
    quick = ["--config", str(quick_config)]
    added = {"inspect": quick, "preprocess": quick, "train": quick, "review": ["--port", "0"]}

    def follow(page):
        runnable, variables = [block for block in blocks(page) if block.runs], {}
        assert runnable, "the page has no example that runs"
        for block in runnable:
            if block.language == "python":
                exec(compile(block.code, name_of(page), "exec"), variables)
                continue
            for program, command, *rest in shell_lines(block.code):
                assert program == "adpu", "put <!-- not run: why --> above this block"
                assert main([command, *added.get(command, ()), *rest]) == 0, [command, *rest]

    return follow


def test_the_tutorial_ends_with_a_reviewed_list_and_an_audited_report(follow, tmp_path):
    shutil.rmtree(tmp_path / "run")
    follow(TUTORIAL)
    promised = [text for text in inline_code(TUTORIAL) if text.startswith(("check/", "run/"))]
    assert "run/review/verdicts.csv" in promised
    assert [path for path in promised if not (tmp_path / path).is_file()] == []
    sampled = len(pd.read_csv("answers.csv"))
    assert f"{sampled} of {sampled} sampled charts" in (tmp_path / "run/report.html").read_text()


def test_the_notebook_ends_with_a_map_and_an_audited_report(follow, tmp_path):
    follow(TUTORIAL.with_suffix(".ipynb"))
    assert len(list(tmp_path.glob("notebook-run/maps/*/*.png"))) == 1
    assert "sampled charts" in (tmp_path / "notebook-run/report.html").read_text()


@pytest.mark.parametrize("page", HOW_TO, ids=name_of)
def test_a_how_to_page_runs(follow, page):
    follow(page)
