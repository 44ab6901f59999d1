"""For `--as-of`: what became of someone who had no diagnosis on that date."""

import datetime
from collections.abc import Sequence

from adpu.cohort.diagnoses import Labeller
from adpu.cohort.participants import FollowUp
from adpu.records.rows import LabelRow


def follow_up(
    rows: Sequence[LabelRow], scanned: datetime.date | None, labeller: Labeller
) -> FollowUp | None:
    """`rows` are all of a person's, later ones included. None if they weren't at risk."""
    as_of = labeller.as_of
    if as_of is None or scanned is None or any(row.left_out for row in rows):
        return None
    # Whoever had the diagnosis by then was not at risk, however late it was recorded.
    dates = (r.known_on or r.date if r.by_onset else r.date for r in rows if labeller.diagnosis(r))
    diagnosed = min(filter(None, dates), default=None)
    died = min((row.death_date for row in rows if row.death_date), default=None)
    if diagnosed:
        end = min(diagnosed, died or diagnosed)  # a bill can be dated after the death
    else:
        stated = [row.follow_up_end for row in rows if row.follow_up_end]
        # A register would have recorded a diagnosis up to its last date; a study, only at a visit.
        seen = [*(row.date for row in rows), *(table.last_date for table in labeller.tables)]
        end = max(stated or filter(None, seen), default=as_of)
        end = min(end, died or end)
    if end <= as_of:
        return None
    return FollowUp(
        days=(end - as_of).days,
        diagnosed=diagnosed is not None,
        died=diagnosed is None and died == end,
        days_from_scan=(end - scanned).days if diagnosed else None,
    )
