import csv
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import adpu
from adpu.errors import UserError
from adpu.runs import verdicts
from adpu.runs.verdicts import Verdict, read_verdicts, record_verdicts
from adpu.workflows.audit import draw_sample


@pytest.fixture
def run(small_run, tmp_path):
    return adpu.load_run(shutil.copytree(small_run, tmp_path / "run"))


def exported_rows(run):
    with verdicts.export_verdicts(run).open(newline="") as file:
        return list(csv.DictReader(file))


def diagnosed_in(run):
    return set(run.participants.participant[run.participants.diagnosed])


def test_reviewers_working_at_once_lose_nothing(tmp_path):
    def work(reviewer):
        for number in range(15):
            verdicts.record_sightings(tmp_path, [f"seen-{number}"], reviewer)
            record_verdicts(tmp_path, [Verdict(f"p{number}", "healthy", reviewer, True)])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "ABCD"))
    assert len({(one.participant, one.reviewer) for one in read_verdicts(tmp_path)}) == 60
    assert all(path.stat().st_mode & 0o077 == 0 for path in (tmp_path / "review").iterdir())


def test_only_verdicts_given_before_seeing_the_score_count_in_the_audit(run):
    first, second = draw_sample(run, 8).order[:2]
    record_verdicts(run.path, [Verdict(first, "diseased", "Reviewer A", True)])
    verdicts.record_sightings(run.path, [first, second], " reviewer  a")
    later = [Verdict(name, "unsure", "Reviewer A", True) for name in (first, second)]
    assert [one.blinded for one in record_verdicts(run.path, later)] == [False, False]
    results = verdicts.audit_results(run.path)
    assert (results.decided, results.unsure) == (1, 0)
    record_verdicts(run.path, [Verdict(second, "healthy", "Reviewer B", True)])
    assert verdicts.audit_results(run.path).decided == 2


def test_a_repeated_verdict_adds_no_row_and_a_changed_one_does(tmp_path):
    words = ["healthy", "healthy", "diseased", "withdrawn", "withdrawn", "diseased"]
    for second, word in enumerate(words):
        record_verdicts(tmp_path, [Verdict("p", word, "A", True, recorded=str(second))])
    assert [one.recorded for one in read_verdicts(tmp_path)] == ["0", "2", "3", "5"]


def test_mci_and_other_dementia_are_kept_as_given_and_contradict_other_answers(tmp_path):
    said = {"p": ("mci", "unsure"), "q": ("other_dementia",) * 2, "r": ("mci", "diseased")}
    for name, words in said.items():
        record_verdicts(tmp_path, [Verdict(name, words[n], "AB"[n], True) for n in (0, 1)])
    agreed = verdicts.agreed_verdicts(read_verdicts(tmp_path))
    assert agreed == {"p": "mci", "q": "other_dementia", "r": "unsure"}


def test_an_answer_can_be_withdrawn_from_the_audit_only_before_seeing_the_score(run):
    sampled = draw_sample(run, 8).order[:2]
    record_verdicts(run.path, [Verdict(name, "diseased", "A", True) for name in sampled])
    verdicts.record_sightings(run.path, sampled[:1], "A")
    record_verdicts(run.path, [Verdict(name, "withdrawn", "A", True) for name in sampled])
    design = verdicts.load_design(run.path)
    assert verdicts.audit_answers(run.path, design) == {sampled[0]: "diseased"}


def test_a_released_store_is_read_untouched_and_takes_new_verdicts(tmp_path):
    released = Path(__file__).parent / "released" / "format-1" / "review"
    store = shutil.copytree(released, tmp_path / "review") / "verdicts.sqlite"
    before = read_verdicts(tmp_path)
    assert before and store.read_bytes() == (released / store.name).read_bytes()
    graded = Verdict("p", "diseased", "A", True, mta_right=3, mta_left=2, other_disease=True)
    record_verdicts(tmp_path, [graded])
    assert read_verdicts(tmp_path) == [*before, graded]


def test_a_damaged_store_gives_a_message_and_is_left_as_it_is(tmp_path):
    record_verdicts(tmp_path, [Verdict("p", "healthy", "A", True)])
    store = tmp_path / "review" / "verdicts.sqlite"
    store.write_bytes(b"not a database" * 100)
    with pytest.raises(UserError, match="restore"):
        record_verdicts(tmp_path, [Verdict("p", "healthy", "A", True)])
    assert store.read_bytes() == b"not a database" * 100


def test_the_export_holds_each_reviewers_last_word_and_no_formula(run):
    note = '=1+1,"quoted"\nsecond line'
    record_verdicts(run.path, [Verdict("sub-001", "healthy", "@A", True)])
    last = Verdict("sub-001", "diseased", "@A", False, note, "2024-01-02", 0, None, True)
    taken_back = [Verdict("sub-002", word, "@A", False) for word in ("healthy", "withdrawn")]
    record_verdicts(run.path, [last, *taken_back])
    assert [list(row.items()) for row in exported_rows(run)] == [
        [
            ("participant", "sub-001"),
            ("diagnosed", "false"),
            ("stage", "VeryMildDemented"),
            ("verdict", "diseased"),
            ("blinded", "false"),
            ("reviewer", "'@A"),
            ("recorded", "2024-01-02"),
            ("note", "'" + note),
            ("mta_right", "0"),
            ("mta_left", ""),
            ("other_disease", "true"),
        ]
    ]


def test_exported_verdicts_become_diagnoses_only_by_the_flag_and_never_stages(
    run, small_cohort, quick_config, tmp_path
):
    from adpu.settings import read_settings

    said = [
        ("sub-001", "diseased", "A"),
        ("sub-005", "unsure", "A"),
        ("sub-009", "healthy", "A"),
        ("sub-013", "diseased", "A"),
        ("sub-013", "healthy", "B"),
    ]
    record_verdicts(run.path, [Verdict(*one, False, "a, b\nc") for one in said])
    tables = [small_cohort / "labels.csv", verdicts.export_verdicts(run)]
    quick = {"folds": 1, "train_rival": False, "learner": {"epochs": 1, "warmup_epochs": 0}}

    def train(flag):
        settings = read_settings(quick_config).changed(quick)
        config = settings.changed({"labels": {"verdicts_as_diagnosed": flag}}).model_dump()
        return adpu.train(small_cohort, labels=tables, out=tmp_path / str(flag), config=config)

    assert diagnosed_in(train(False)) == diagnosed_in(run)
    second = train(True)
    assert diagnosed_in(second) == diagnosed_in(run) | {"sub-001"}
    before, after = (
        one.participants.set_index("participant").sort_index() for one in (run, second)
    )
    assert after.stage.equals(before.stage) and after.reference.equals(before.reference)

    # A second round must not pass the first round's verdict off as a diagnosis.
    record_verdicts(second.path, [Verdict("sub-001", "unsure", "A", False)])
    assert [row["diagnosed"] for row in exported_rows(second)] == [""]


def test_verdicts_on_pseudonyms_add_to_the_folders_own_labels(small_cohort, quick_config, tmp_path):
    from adpu.settings import read_settings

    (tmp_path / "key").write_text("a secret of more than sixteen bytes")
    quick = {"folds": 1, "train_rival": False, "learner": {"epochs": 1}}
    config = read_settings(quick_config).changed(
        quick | {"labels": {"verdicts_as_diagnosed": True}}
    )

    def train(name, labels=()):
        options = {"config": config.model_dump(), "pseudonym_key": tmp_path / "key"}
        return adpu.train(small_cohort, labels=labels, out=tmp_path / name, **options)

    first = train("first")
    top = first.participants.participant[0]
    assert top.startswith("p-")
    record_verdicts(first.path, [Verdict(top, "diseased", "A", False)])
    second = train("second", verdicts.export_verdicts(first))
    assert diagnosed_in(second) == diagnosed_in(first) | {top}
    assert second.participants.query("unblinded").participant.tolist() == [top]

    (tmp_path / "other.csv").write_text("participant,verdict\np-0123456789ab,diseased\n")
    with pytest.raises(adpu.UserError, match="No scan was found for 1"):
        train("third", tmp_path / "other.csv")
