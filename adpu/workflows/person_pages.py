"""`adpu predict --report`: a printable page for each person, of their latest visit."""

from pathlib import Path

from adpu.console import progress, warn
from adpu.errors import UserError
from adpu.explain.maps import Explainer
from adpu.present.maps import MapChoice
from adpu.present.person_page import PersonPages
from adpu.runs.files import make_private_folder, write_text
from adpu.runs.folder import RunFolder, unscored
from adpu.runs.run_scans import RunScans
from adpu.workflows.explain import file_stems


def write_person_pages(run: RunFolder) -> Path:
    out, people, scans = run.path / "people", run.participants, RunScans(run)
    pages, choice, left_out = PersonPages(run, scans), MapChoice.for_run(run), unscored(run)
    stems, explainer = file_stems([*people.participant, *left_out]), None
    try:
        (explainer := Explainer(run, scans)).prepare(1, choice)
    except UserError as error:
        explainer = None
        warn(f"The pages have no map. {error}")
    latest = run.visits.groupby("participant").session.last()
    make_private_folder(out)
    for name, reason in left_out.items():
        write_text(out / f"{stems[name]}.html", pages.unscored(name, reason))
    with progress("Writing pages") as advance:
        for done, (_, person) in enumerate(people.iterrows(), start=1):
            name, session = person.participant, latest[person.participant]
            scan = explainer.map_of(name, choice, session) if explainer else None
            write_text(out / f"{stems[name]}.html", pages.render(person, session, scan))
            advance(done, len(people))
    return out
