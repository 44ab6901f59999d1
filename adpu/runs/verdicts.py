"""Reviewers' verdicts and the audit sample, kept in the run folder.

Verdicts are only ever added, in SQLite, so that two reviewers can work at once and a changed mind
leaves a trail.
"""

import datetime
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path
from typing import Any

from adpu.errors import UserError
from adpu.evaluate.audit import AuditDesign, Stratum, audit_estimates
from adpu.runs.files import make_private_folder, write_json

VERDICTS = ("diseased", "healthy", "unsure")
_DATABASE = Path("review", "verdicts.sqlite")
_DESIGN = Path("review", "audit-design.json")
_SCHEMA = """
CREATE TABLE IF NOT EXISTS verdicts (
    participant TEXT NOT NULL, verdict TEXT NOT NULL, reviewer TEXT NOT NULL,
    blinded INTEGER NOT NULL, note TEXT NOT NULL, recorded TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS sightings (
    participant TEXT NOT NULL, reviewer TEXT NOT NULL, PRIMARY KEY (participant, reviewer));
"""


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Verdict:
    participant: str
    verdict: str
    reviewer: str
    blinded: bool  # the reviewer had seen neither the score nor the map
    note: str = ""
    recorded: str = field(default_factory=_now)

    def __post_init__(self) -> None:
        if self.verdict not in VERDICTS:
            raise ValueError(f"a verdict is one of {VERDICTS}")


def record_verdicts(run: Path, verdicts: Sequence[Verdict]) -> None:
    with _database(run) as database:
        database.executemany("INSERT INTO verdicts VALUES (?,?,?,?,?,?)", map(astuple, verdicts))


def read_verdicts(run: Path) -> list[Verdict]:
    """All of them, oldest first."""
    if not (run / _DATABASE).exists():
        return []
    with _database(run) as database:
        rows = database.execute("SELECT * FROM verdicts ORDER BY rowid").fetchall()
    return [Verdict(row[0], row[1], row[2], bool(row[3]), row[4], row[5]) for row in rows]


def record_sightings(run: Path, participants: Sequence[str], reviewer: str) -> None:
    """Note that a reviewer was shown these people's scores or maps."""
    with _database(run) as database:
        rows = [(participant, reviewer.casefold()) for participant in participants]
        database.executemany("INSERT OR IGNORE INTO sightings VALUES (?,?)", rows)


def has_seen(run: Path, participant: str, reviewer: str) -> bool:
    with _database(run) as database:
        query = "SELECT 1 FROM sightings WHERE participant = ? AND reviewer = ?"
        return bool(database.execute(query, (participant, reviewer.casefold())).fetchone())


def agreed_verdicts(verdicts: Sequence[Verdict]) -> dict[str, str]:
    """Each reviewer's latest word counts. Where reviewers contradict each other, it is unsure."""
    latest = {(one.participant, one.reviewer.casefold()): one.verdict for one in verdicts}
    said: dict[str, set[str]] = {}
    for (participant, _), verdict in latest.items():
        said.setdefault(participant, set()).update({verdict} - {"unsure"})
    return {name: min(words) if len(words) == 1 else "unsure" for name, words in said.items()}


def save_design(run: Path, design: AuditDesign) -> None:
    make_private_folder((run / _DESIGN).parent)
    write_json(run / _DESIGN, asdict(design))


def load_design(run: Path) -> AuditDesign | None:
    path = run / _DESIGN
    if not path.exists():
        return None
    try:
        stored = json.loads(path.read_bytes())
        strata = tuple(
            Stratum(s["flagged"], s["size"], tuple(s["sampled"])) for s in stored["strata"]
        )
        return AuditDesign(strata, tuple(stored["order"]), stored["diagnosed"], stored["others"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged. Restore it from a copy.") from error


def audit_results(run: Path) -> dict[str, Any] | None:
    """None until a sample is drawn. Only blinded verdicts count as truth."""
    design = load_design(run)
    if design is None:
        return None
    blinded = [verdict for verdict in read_verdicts(run) if verdict.blinded]
    return audit_estimates(design, agreed_verdicts(blinded))


@contextmanager
def _database(run: Path) -> Iterator[sqlite3.Connection]:
    path = run / _DATABASE
    try:
        if not path.exists():
            make_private_folder(path.parent)
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            database.executescript(_SCHEMA)
            yield database
    except (OSError, sqlite3.Error) as error:
        raise UserError(
            f"Can't use the verdicts in {path}: {error}. "
            "Check the folder's permissions and free space, or restore the file."
        ) from error
