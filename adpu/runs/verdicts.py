"""Reviewers' verdicts and the audit sample, kept in the run folder.

Verdicts are only ever added, in SQLite, so that two reviewers can work at once and a changed mind
leaves a trail.
"""

import datetime
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple, dataclass, field, replace
from itertools import islice
from operator import attrgetter
from pathlib import Path

import pandas as pd
from pydantic import TypeAdapter

from adpu.errors import UserError
from adpu.evaluate.audit import audit_estimates
from adpu.evaluate.audit_design import AuditDesign, audit_pool
from adpu.evaluate.estimates import Audit
from adpu.runs.files import make_private_folder, write_csv, write_json
from adpu.runs.folder import RunFolder, settings_of
from adpu.score.people import People

VERDICT_TITLES = {
    "diseased": "diseased",
    "mci": "MCI",
    "other_dementia": "other dementia",
    "healthy": "healthy",
    "unsure": "unsure",
}
VERDICTS = tuple(VERDICT_TITLES)
WITHDRAWN = "withdrawn"  # takes back the reviewer's last word
MTA_GRADES = range(5)  # Scheltens' scale of medial temporal atrophy
EXPORT = Path("review", "verdicts.csv")
_EXPORT_HEADER = (
    "participant,diagnosed,stage,verdict,blinded,reviewer,recorded,note,"
    "mta_right,mta_left,other_disease"
)
_DATABASE = Path("review", "verdicts.sqlite")
_DESIGN = Path("review", "audit-design.json")
_SCHEMA = """
CREATE TABLE IF NOT EXISTS verdicts (
    participant TEXT NOT NULL, verdict TEXT NOT NULL, reviewer TEXT NOT NULL,
    blinded INTEGER NOT NULL, note TEXT NOT NULL, recorded TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS sightings (
    participant TEXT NOT NULL, reviewer TEXT NOT NULL, PRIMARY KEY (participant, reviewer));
"""
# Added on the first write, so that reading leaves an older store as it is.
_ADDITIONS = (
    "ALTER TABLE verdicts ADD mta_right INTEGER",
    "ALTER TABLE verdicts ADD mta_left INTEGER",
    "ALTER TABLE verdicts ADD other_disease INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE verdicts ADD consulted INTEGER NOT NULL DEFAULT 0",
    "CREATE TABLE consultations (participant TEXT, reviewer TEXT, UNIQUE (participant, reviewer))",
    "PRAGMA user_version = 1",
)


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Verdict:
    participant: str
    verdict: str
    reviewer: str
    blinded: bool  # the reviewer had seen neither the score nor the map
    note: str = ""
    recorded: str = field(default_factory=_now, compare=False)
    mta_right: int | None = None
    mta_left: int | None = None
    other_disease: bool = False
    consulted: bool = False  # the reviewer had been shown what others said

    def __post_init__(self) -> None:
        if self.verdict not in (*VERDICTS, WITHDRAWN):
            raise ValueError(f"a verdict is one of {VERDICTS}")
        if not {self.mta_right, self.mta_left} <= {None, *MTA_GRADES}:
            raise ValueError("an MTA grade is from 0 to 4")


_VERDICT_LIST = TypeAdapter(list[Verdict])
_ANSWER = attrgetter("verdict", "note", "mta_right", "mta_left", "other_disease")


def reviewer_key(reviewer: str) -> str:
    """Give one key for a name, however it is spaced or capitalised."""
    return " ".join(reviewer.casefold().split())


def record_verdicts(run: Path, verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Store verdicts, and return them as stored: unblinded if the reviewer has seen the score.

    One that repeats its reviewer's last word, as after a double click, adds no row, so a
    blinded one stays blinded if it is only saved again.
    """
    with _database(run, write=True) as database:
        seen = set(database.execute("SELECT participant, reviewer FROM sightings"))
        consulted = set(database.execute("SELECT participant, reviewer FROM consultations"))
        last = {_pair(one): one for one in _all_verdicts(database)}
        stored = []
        for given, pair in zip(verdicts, map(_pair, verdicts), strict=True):
            blinded, earlier = given.blinded and pair not in seen, last.get(pair)
            is_new = not earlier or _ANSWER(earlier) != _ANSWER(given)
            if is_new or (pair not in seen and last[pair].blinded != blinded):
                last[pair] = one = replace(given, blinded=blinded, consulted=pair in consulted)
                database.execute("INSERT INTO verdicts VALUES (?,?,?,?,?,?,?,?,?,?)", astuple(one))
            stored.append(last[pair])
    return stored


def read_verdicts(run: Path) -> list[Verdict]:
    """Read all verdicts, oldest first, withdrawals included."""
    if not (run / _DATABASE).exists():
        return []
    with _database(run) as database:
        return _all_verdicts(database)


def record_sightings(
    run: Path, people: Sequence[str], reviewer: str, of_verdicts: bool = False
) -> None:
    """Note that a reviewer was shown these people's scores, or else others' verdicts on them."""
    table = "consultations" if of_verdicts else "sightings"
    with _database(run, write=True) as database:
        rows = [(participant, reviewer_key(reviewer)) for participant in people]
        database.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?,?)", rows)


def seen_by(run: Path, reviewer: str) -> set[str]:
    if not (run / _DATABASE).exists():
        return set()
    with _database(run) as database:
        query = "SELECT participant FROM sightings WHERE reviewer = ?"
        return {row[0] for row in database.execute(query, (reviewer_key(reviewer),))}


def latest_verdicts(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Keep each reviewer's last word on each person, unless it was withdrawn."""
    latest = {_pair(one): one for one in verdicts}
    return [one for one in latest.values() if one.verdict != WITHDRAWN]


def agreed_verdicts(verdicts: Sequence[Verdict]) -> dict[str, str]:
    """Give each person's verdict, which is unsure where reviewers' last words contradict."""
    said: dict[str, set[str]] = {}
    for one in latest_verdicts(verdicts):
        said.setdefault(one.participant, set()).update({one.verdict} - {"unsure"})
    return {name: min(words) if len(words) == 1 else "unsure" for name, words in said.items()}


def verdicts_table(run: RunFolder, verdicts: Sequence[Verdict]) -> pd.DataFrame:
    """Make a label table of the latest of these, to be given beside the run's own labels."""
    table = pd.DataFrame(map(asdict, latest_verdicts(verdicts)), columns=_EXPORT_HEADER.split(","))
    table = table.astype({"mta_right": "Int64", "mta_left": "Int64"})
    settings = settings_of(run)
    # These runs' labels are not the hospital's. Repeating them would, for one, turn an earlier
    # round's verdicts into diagnoses that need no flag.
    altered = settings.shuffle_labels or settings.hide_diagnosed
    if not (altered or settings.labels.verdicts_as_diagnosed):
        people = run.participants.set_index("participant")
        for column in ("diagnosed", "stage"):
            table[column] = table.participant.map(people[column])
    return table.sort_values(["participant", "recorded"])


def export_verdicts(run: RunFolder) -> Path:
    make_private_folder((run.path / EXPORT).parent)
    write_csv(run.path / EXPORT, verdicts_table(run, read_verdicts(run.path)))
    return run.path / EXPORT


def save_design(run: Path, design: AuditDesign) -> None:
    make_private_folder((run / _DESIGN).parent)
    write_json(run / _DESIGN, asdict(design))


def load_design(run: Path) -> AuditDesign | None:
    path = run / _DESIGN
    if not path.exists():
        return None
    try:
        design = TypeAdapter(AuditDesign).validate_json(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is damaged. Restore it from a copy.") from error
    if design.rounds:
        return design
    # Release 0.1 drew one round, and its strata were consecutive stretches of the scores.
    names = iter(audit_pool(RunFolder(run).participants, any_age=True)[0])
    strata = tuple(replace(one, members=tuple(islice(names, one.size))) for one in design.strata)
    return replace(design, strata=strata, rounds=(len(design.order),))


def audit_answers(run: Path, design: AuditDesign) -> dict[str, str]:
    """Give the agreed blinded verdicts on the sample, which alone count as truth."""
    agreed = agreed_verdicts([verdict for verdict in read_verdicts(run) if verdict.blinded])
    return {name: agreed[name] for name in design.order if name in agreed}


def unsure_in_audit(run: Path) -> list[str]:
    """List the sampled people whose blinded verdicts are all unsure, or contradict each other."""
    answers = audit_answers(run, design) if (design := load_design(run)) else {}
    return sorted(name for name, answer in answers.items() if answer == "unsure")


def audit_results(run: Path, people: People | None = None) -> Audit | None:
    """None until a sample is drawn. `people` has the flags, if they are not the stored ones."""
    if (design := load_design(run)) is None:
        return None
    people = RunFolder(run).participants if people is None else people
    pool = audit_pool(people, any_age=not design.in_age_range)[0]
    if {name for one in design.strata for name in one.members} != set(pool):
        raise UserError(f"{run / _DESIGN} was not drawn from this run. Restore it from a copy.")
    return audit_estimates(design, audit_answers(run, design), people)


def _pair(verdict: Verdict) -> tuple[str, str]:
    return verdict.participant, reviewer_key(verdict.reviewer)


def _all_verdicts(database: sqlite3.Connection) -> list[Verdict]:
    rows = database.execute("SELECT * FROM verdicts ORDER BY rowid")
    names = [column[0] for column in rows.description]
    return _VERDICT_LIST.validate_python([dict(zip(names, row, strict=True)) for row in rows])


@contextmanager
def _database(run: Path, write: bool = False) -> Iterator[sqlite3.Connection]:
    path = run / _DATABASE
    try:
        if not path.exists():
            make_private_folder(path.parent)
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            database.executescript(_SCHEMA + "BEGIN IMMEDIATE" * write)
            if write and database.execute("PRAGMA user_version").fetchone() == (0,):
                for statement in _ADDITIONS:
                    database.execute(statement)
            yield database
    except (OSError, sqlite3.Error) as error:
        raise UserError(
            f"Can't use the verdicts in {path}: {error}. "
            "Check the folder's permissions and free space, or restore the file."
        ) from error
