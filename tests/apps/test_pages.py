"""Each page on each kind of run, without a browser."""

import base64
import html
import io
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from adpu_review import routes
from adpu_review.frame import PAGES
from adpu_review.session import ReviewSession
from adpu_review.store import RunStore
from streamlit.testing.v1 import AppTest

import adpu
from adpu.errors import UserError
from adpu.runs import verdicts
from adpu.runs.folder import SOURCE_INDEX, RunFolder
from adpu.settings import read_settings
from adpu.workflows.audit import draw_sample
from tests.cohorts import write_pictures


def script(title, session):
    from adpu_review.frame import show_page

    show_page(title, session)


def open_page(title, *runs, reviewer="A", selected=0):
    store = RunStore([RunFolder(run) for run in runs])
    session = ReviewSession(store, list(store.runs)[selected], reviewer)
    page = AppTest.from_function(script, args=(title, session), default_timeout=120).run()
    page.session = session
    if title == "Cases" and "The worklist shows scores" in words(page):
        press(page, "Show the worklist")
    return page


def markup(page):
    assert not page.exception
    content = "\n".join(element.proto.body for element in page.get("html"))
    assert "This page can&#x27;t be shown" not in content
    return content


def words(page):
    return html.unescape(re.sub(r" *(<[^>]+>)+ *", " ", markup(page)))


def charts(page):
    """As SVG, which keeps each text in a comment."""
    addresses = [image.url for element in page.get("image") for image in element.proto.imgs]
    return [base64.b64decode(address.partition(",")[2]).decode() for address in addresses]


def widget(widgets, label):
    return next(one for one in widgets if one.label == label)


def press(page, label):
    return widget(page.button, label).click().run()


def listed(page):
    return re.findall(r'row [a-z]*"><span[^>]*>(sub-\d+)', markup(page))


def sent(page):
    """What the browser is given to draw the case."""
    return json.loads(page.get("bidi_component")[0].proto.json)


def case_of(page):
    return page.session.store.cases[sent(page)["ticket"]]


def answer(page, verdict):
    """Save as the browser does, and give the server's reply."""
    reply = routes.save(case_of(page), {"verdict": verdict}).body.decode()
    page.run()
    return reply


def find(page, sought):
    return page.text_input[0].set_value(sought).run()


def train_briefly(scans, out, quick_config, **options):
    brief = {"train_rival": False, "learner": {"epochs": 2, "warmup_epochs": 1}}
    config = read_settings(quick_config).changed(brief).model_dump()
    return adpu.train(scans, out=out, config=config, **options).path


def test_moving_a_control_recounts_the_rates_and_marks_them(run):
    people, page = pd.read_csv(run / "participants.csv"), open_page("Overview", run)
    original = words(page)
    assert "Exploratory" not in original
    page.radio[0].set_value("Try a score").run()
    for threshold in (page.slider[0].value, 0.3):  # the start is a position like any other
        page.slider[0].set_value(threshold).run()
        alarms = (people.score[people.stage == "NonDemented"] >= threshold).sum()
        assert f"NonDemented: false alarm rate {alarms} of 20" in words(page) != original
        assert "Exploratory" in words(page)
        assert f"Exploratory threshold of {threshold:.2f}" in charts(page)[0]
    assert words(page.radio[0].set_value("The run's own").run()) == original
    page.radio[0].set_value("Try a prevalence").run()
    page.slider[0].set_value(70).run()  # 28 of 40 people, so 18 of the 30 undiagnosed
    assert "All undiagnosed 18 of 30" in words(page) and "Exploratory" in words(page)


def test_training_shows_each_fold(run):
    page = open_page("Training", run)
    assert all(f"Fold {fold}" in charts(page)[1] for fold in (1, 2)) and "guess" in words(page)
    assert all("Warm-up" in chart and "Prior held fixed" in chart for chart in charts(page)[:2])
    page.radio[0].set_value("Fold 2").run()
    assert "Fold 1" not in charts(page)[1] and "PU risk" in charts(page)[1]


def test_the_worklist_sorts_and_filters_and_records_just_what_it_shows(run):
    people = pd.read_csv(run / "participants.csv")
    waiting = people[~people.diagnosed]
    assert not listed(open_page("Cases", run, reviewer=""))
    page = open_page("Cases", run)
    assert listed(page) == waiting.nlargest(10, "score").participant.tolist()
    assert verdicts.seen_by(run, "A") == set(listed(page))
    widget(page.selectbox, "Sort by").set_value("Lowest score").run()
    assert listed(page) == waiting.nsmallest(10, "score").participant.tolist()
    second = listed(page)[1]
    [one for one in page.button if one.label == "View"][1].click().run()
    answer(page, "diseased")
    assert listed(widget(page.selectbox, "Verdict").set_value("diseased").run()) == [second]
    assert not verdicts.read_verdicts(run)[0].blinded
    press(page, "Export the verdicts")
    assert pd.read_csv(run / verdicts.EXPORT).participant.tolist() == [second]
    assert "No ID" in words(find(page, "(.*")) and not page.get("bidi_component")


def test_a_sought_person_is_opened_whatever_the_options_and_without_their_stage(run):
    page = find(open_page("Cases", run), "SUB-003")
    assert sent(page)["participant"] == "sub-003" and " diagnosed" in sent(page)["facts"]
    assert "Demented" not in words(page) + str(sent(page))
    assert "stage MildDemented" in sent(page.toggle[0].set_value(True).run())["facts"]
    assert "Saved: sub-003" in answer(page, "diseased")


def test_the_audit_is_blind_and_feeds_the_overview(run):
    page = open_page("Audit", run)
    page.number_input[0].set_value(8)
    press(page, "Draw the sample")
    order = verdicts.load_design(run).order
    verdicts.record_verdicts(run, [verdicts.Verdict(order[0], "unsure", "B", True, "B's note")])
    assert not set(listed(open_page("Cases", run))) & set(order)
    for _ in order:
        assert not re.search(r"Demented|0\.\d\d|B's note|flagged ·", words(page) + str(sent(page)))
        for fetch in (routes.heat, routes.outlines, routes.curves, routes.page):
            with pytest.raises(UserError, match="blinded"):
                fetch(case_of(page), {"method": "hirescam", "layer": "1"})
        answer(page, "healthy")
    assert "You have finished" in words(page) and not page.get("bidi_component")
    given = verdicts.read_verdicts(run)[1:]
    assert [(one.participant, one.blinded) for one in given] == [(name, True) for name in order]
    overview = words(open_page("Overview", run))
    assert re.search(r"Prevalence, the diagnosed included 25% .* 8 of 8 sampled", overview, re.S)


def test_a_blinded_reviewer_gets_nothing_of_the_others_answers(run):
    order = draw_sample(RunFolder(run), 8).order
    before = {name: words(open_page("Overview", run, reviewer=name)) for name in ("A", "")}
    said = [verdicts.Verdict(name, "diseased", "B", True, "B's note") for name in order]
    verdicts.record_verdicts(run, said)
    adpu.load_run(run).audit()  # which puts the results in the summary
    assert {name: words(open_page("Overview", run, reviewer=name)) for name in before} == before
    assert "8 of 8" in words(open_page("Overview", run, reviewer="B"))

    audit = open_page("Audit", run)
    answer(audit, "healthy")
    download = pd.read_csv(io.StringIO(audit.session.blinding.export(audit.session.run)))
    assert download.participant.tolist() == [order[0]] * 2
    # That showed the stage, so this person is now unblinded, and only this one.
    assert verdicts.seen_by(run, "A") == {order[0]}
    assert "(blinded)" in answer(audit, "healthy")


def test_a_settled_disagreement_counts_in_the_audit_and_not_in_the_independent_kappa(run):
    order = draw_sample(RunFolder(run), 8).order
    for reviewer, letters in (("B", "ddddhhhh"), ("A", "dddhhhhd")):
        assert "withheld" in words(open_page("Agreement", run))
        said = [{"d": "diseased", "h": "healthy"}[letter] for letter in letters]
        given = [verdicts.Verdict(*one, reviewer, True) for one in zip(order, said, strict=True)]
        verdicts.record_verdicts(run, given)
    page = open_page("Agreement", run)
    independent = "Blinded and independent B and A 8 0.50 ("  # (6/8 - 1/2) / (1 - 1/2)
    assert independent in words(page) and "2 to settle" in words(page)
    assert "score" not in str(sent(page)) and verdicts.audit_results(run).decided == 6
    assert "(blinded)" in answer(page, "diseased" if order[3] < order[7] else "healthy")
    assert independent in words(page) and "as they stand B and A 8 0.75 (" in words(page)
    assert "1 to settle" in words(page) and verdicts.audit_results(run).decided == 7


def test_a_synthetic_run_is_marked_and_shares_nobody_with_a_real_one(run, tmp_path):
    demo = shutil.copytree(run, tmp_path / "demo")
    summary = json.loads((demo / "summary.json").read_text())
    (demo / "summary.json").write_text(json.dumps(summary | {"synthetic": True}))
    compared = words(open_page("Compare", demo, run))
    assert "Cohort synthetic real" in compared and "share nobody" in compared
    drawn = charts(open_page("Training", demo)) + charts(open_page("Overview", demo))
    assert len(drawn) == 5 and all("Synthetic data" in chart for chart in drawn)
    adpu.load_run(demo).report()
    for name in ("flow", "roc", "scores", "prior"):
        assert "Synthetic data" in (demo / "figures" / f"{name}.svg").read_text()
    assert listed(open_page("Cases", demo, run)) and not verdicts.seen_by(run, "A")


def test_a_score_seen_in_any_open_run_ends_the_blinding_and_the_reviewer_is_told(run, tmp_path):
    other = shutil.copytree(run, tmp_path / "other")
    first = draw_sample(RunFolder(run), 8).order[0]
    audit, cases = open_page("Audit", run), open_page("Cases", other, run)
    assert "8 more in the audit of run." in words(cases)
    assert listed(find(cases, first)) == [] and "can't be undone" in words(cases)
    assert listed(press(cases, "Give it up for good")) == [first]
    # The audit's form was drawn before the score was seen.
    assert f"{first} is healthy (unblinded)" in answer(audit, "healthy")
    assert "only another reviewer's verdicts on them can count" in words(audit)
    assert verdicts.audit_results(run).decided == 0
    assert "(blinded)" in answer(open_page("Audit", run, reviewer="B"), "healthy")


def test_a_holdout_run_without_stages_has_every_page(run, small_cohort, quick_config, tmp_path):
    table = pd.read_csv(small_cohort / "labels.csv")
    table["diagnosed"] = table.pop("stage") == "MildDemented"
    table.to_csv(tmp_path / "labels.csv", index=False)
    options = {"labels": tmp_path / "labels.csv", "folds": 1, "prior": 0.5}
    plain = train_briefly(small_cohort, tmp_path / "plain", quick_config, **options)
    pages = {title: open_page(title, plain, run) for title in PAGES}
    assert not any("adpu error" in markup(page) for page in pages.values())
    assert re.search(r"Diagnosed \d of 2 ", words(pages["Overview"]))
    assert "the 8 who were kept out of training" in words(pages["Overview"])
    assert "never revised" in words(pages["Training"])
    assert re.search(r"Difference .* AUC, diseased against healthy", words(pages["Compare"]), re.S)
    assert words(open_page("Compare", plain, run, selected=1)) == words(pages["Compare"])
    [means] = pages["Stages"].get("image")[0].proto.imgs  # the 2 diagnosed are too few
    assert re.search(r"^Undiagnosed, .*Left out, .*Diagnosed \(2\)", means.alt)
    people = pd.read_csv(plain / "participants.csv").query("not diagnosed")
    for untested in (True, False):
        name = people.participant[people.fold.isna() == untested].iloc[0]
        assert ("may have trained on" in words(find(pages["Cases"], name))) == untested


def test_a_given_split_says_that_people_were_seen(run, small_cohort, quick_config, tmp_path):
    table = pd.read_csv(small_cohort / "labels.csv")
    sides = table.slice.map(lambda level: "test/" if level == 3 else "train/") + table.path
    for source, target in zip(table.path, sides, strict=True):
        (tmp_path / "scans" / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(small_cohort / source, tmp_path / "scans" / target)
    table.assign(path=sides).to_csv(tmp_path / "scans" / "labels.csv", index=False)
    given = train_briefly(tmp_path / "scans", tmp_path / "given", quick_config, split="given")
    cases = open_page("Cases", given)
    assert "may have trained on this person" in words(cases) and "adpu error" not in markup(cases)
    assert "given was tested on people that it may have" in words(open_page("Compare", given, run))


def test_a_run_does_not_differ_from_its_copy(run, tmp_path):
    compared = words(open_page("Compare", run, shutil.copytree(run, tmp_path / "copy" / "run")))
    assert re.search(r"Difference \d+ .* \+0.000 \(", compared)
    assert "Neither is shown to be better" in compared


def test_an_export_shows_its_aggregates_and_nothing_else(run, tmp_path):
    export = adpu.load_run(run).export(tmp_path / "export")
    before = sorted(export.rglob("*"))
    pages = {title: markup(open_page(title, export, run)) for title in PAGES}
    assert not any("adpu error" in text for text in pages.values())
    assert "MildDemented: detection rate" in pages["Overview"]
    refusing = {title for title, text in pages.items() if "is an export" in text}
    assert refusing == {"Cases", "Audit", "Agreement", "Stages", "Compare"}
    assert sorted(export.rglob("*")) == before


@pytest.mark.parametrize(
    ("file", "title"),
    [
        ("participants.csv", "Overview"),
        ("participants.csv", "Cases"),
        ("history.csv", "Training"),
        ("models/fold-1.safetensors", "Stages"),
        ("private/sources.json", "Stages"),
    ],
)
def test_a_damaged_file_is_named(run, file, title):
    (run / file).write_bytes((run / file).read_bytes()[:20])
    assert re.search(f'adpu error">[^<]*{file}', markup(open_page(title, run)))


def test_without_the_scans_a_verdict_can_still_be_saved(run, small_cohort, tmp_path, monkeypatch):
    index = run / SOURCE_INDEX
    index.write_text(index.read_text().replace(str(small_cohort), str(tmp_path / "gone")))
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path / "empty"))
    page = open_page("Cases", run)
    with pytest.raises(UserError, match="--mri-dir"):
        routes.scan(case_of(page), {"of": ""})
    assert "--mri-dir" in words(open_page("Stages", run))
    assert "Saved" in answer(page, "unsure")


def test_the_overview_compares_at_equal_false_alarms_and_leads_with_the_undiagnosed(run):
    page = words(open_page("Overview", run))
    assert "Undiagnosed cases found" in page and "flags as many of the healthy as adpu" in page
    assert page.index("Undiagnosed, VeryMildDemented") < page.index("Diagnosed, MildDemented")


def test_an_open_overview_follows_a_new_operating_point_and_compare_names_it(run, tmp_path):
    other, page = shutil.copytree(run, tmp_path / "other"), open_page("Overview", run)
    adpu.load_run(run).flag(flag_top=3)
    assert words(page.run()) == words(open_page("Overview", run))
    assert "3 of 30 undiagnosed" in words(page)
    assert "Settings that differ: the operating point" in words(open_page("Compare", run, other))
    page.radio[0].set_value("Try a prevalence").run()
    assert page.slider[0].value == pytest.approx(100 * (10 + 3) / 40, abs=0.5)


def test_saving_an_answer_again_after_seeing_the_score_keeps_it_blinded(run):
    first = draw_sample(RunFolder(run), 8).order[0]
    answer(open_page("Audit", run), "healthy")
    cases = open_page("Cases", run)
    verdicts.record_verdicts(run, [verdicts.Verdict("sub-003", "healthy", "B", False)])
    assert "it unblinds you to" in words(press(cases, "Export the verdicts"))
    assert "(blinded)" in answer(find(cases, first), "healthy")
    assert (
        pd.read_csv(verdicts.export_verdicts(RunFolder(run))).query("reviewer == 'A'").blinded.all()
    )


def test_not_yet_by_me_leaves_out_only_my_own(run):
    page = open_page("Cases", run)
    mine, theirs = listed(page)[:2]
    answer(page, "healthy")
    verdicts.record_verdicts(run, [verdicts.Verdict(theirs, "healthy", "B", False)])
    left = listed(widget(page.selectbox, "Verdict").set_value("Not yet by me").run())
    assert left[0] == theirs and mine not in left


def test_whoever_the_audit_counts_as_unsure_is_named(run):
    order = draw_sample(RunFolder(run), 8).order
    said = [verdicts.Verdict(name, "healthy", "A", True) for name in order]
    verdicts.record_verdicts(run, [*said, verdicts.Verdict(order[2], "diseased", "B", True)])
    verdicts.record_verdicts(run, [verdicts.Verdict(order[2], "healthy", "B", False)])
    for title in ("Agreement", "Overview"):
        assert f"counts as unsure: {order[2]}." in words(open_page(title, run))


def test_predictions_name_who_was_left_out_and_count_only_who_can_be_flagged(run, tmp_path, capsys):
    table = write_pictures(tmp_path / "new", people=3, seed=9, prefix="new")
    for name in table.path[:4]:
        (tmp_path / "new" / name).write_bytes(b"")
    table.loc[4:7, "age"] = 19
    people = adpu.load_run(run).predict(tmp_path / "new", tmp_path / "out", labels=table)
    assert "Not scored: new-000 (" in capsys.readouterr().err
    page = words(open_page("Overview", tmp_path / "out"))
    assert "1 more could not be included" in page and "Not scored: new-000 (" in page
    assert people.outside_age_range.sum() == 1 and not people.unusual.any()
    assert RunFolder(tmp_path / "out").summary["without_reference"]["share_flagged"]["n"] == 1


def test_the_first_releases_predictions_have_every_page(tmp_path):
    folder = shutil.copytree(
        Path(__file__).parents[1] / "runs/released/predicted-1", tmp_path / "a"
    )
    pages = {title: open_page(title, folder) for title in PAGES}
    assert {title for title in PAGES if "no models" in words(pages[title])} == {
        "Stages",
        "Training",
    }
    assert "Saved: new-001" in answer(pages["Cases"], "healthy")
