"""`adpu predict --report`: a printable page for each person."""

from pathlib import Path

from adpu.console import progress, warn
from adpu.errors import UserError
from adpu.explain.maps import Explainer
from adpu.present.maps import MapChoice
from adpu.present.person_page import PersonPages
from adpu.runs.files import make_private_folder, write_text
from adpu.runs.folder import RunFolder
from adpu.runs.run_scans import RunScans
from adpu.workflows.explain import file_stems


def write_person_pages(run: RunFolder) -> Path:
    out, people, scans = run.path / "people", run.participants, RunScans(run)
    pages, stems = PersonPages(run, scans), file_stems(people.participant.tolist())
    explainer: Explainer | None
    choice = MapChoice.for_run(run)
    try:
        explainer, why_no_map = Explainer(run, scans), ""
        explainer.prepare(1, choice)
    except UserError as error:
        explainer, why_no_map = None, str(error)
        warn(f"The pages have no map. {error}")
    make_private_folder(out)
    with progress("Writing pages") as advance:
        for done, (_, person) in enumerate(people.iterrows(), start=1):
            heat = explainer.map_of(person.participant, choice).heat if explainer else None
            page = pages.render(person, heat, why_no_map)
            write_text(out / f"{stems[person.participant]}.html", page)
            advance(done, len(people))
    return out
