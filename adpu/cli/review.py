"""The commands for looking at a run's cases."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from adpu.cli import options as shared

MovedScans = Annotated[
    Path | None,
    Option(metavar="DIR", exists=True, file_okay=False, help="The scans' folder, if it has moved."),
]


def explain(
    run: shared.RunPath,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder, instead of one in RUN/maps.")
    ] = None,
    participant: Annotated[
        list[str] | None, Option(metavar="ID", help="Only this person. Repeatable.")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="Or gradcam, or gradcam++.")] = "hirescam",
    layer: Annotated[
        int | None,
        Option(min=1, max=4, help="From 1, the finest, to 4.", show_default="coronal 3, axial 1"),
    ] = None,
    mri_dir: MovedScans = None,
) -> None:
    """Write Grad-CAM maps as PNG and, for volumes, as NIfTI in each scan's own space."""
    from adpu.runs.folder import RunFolder

    folder = RunFolder(run)  # a mistyped path is reported before the slow imports

    from adpu.present.maps import MapChoice
    from adpu.workflows.explain import explain

    explain(
        folder, out, MapChoice.for_run(folder, method.lower(), layer), participant or (), mri_dir
    )


def review(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="One or more run folders.")],
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 for any free one.")] = 8501,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. Beyond loopback needs a password.")
    ] = "127.0.0.1",
    password_file: Annotated[
        Path | None, Option(metavar="FILE", help="Holds the password; or set ADPU_REVIEW_PASSWORD.")
    ] = None,
    mri_dir: MovedScans = None,
    user_header: Annotated[
        str | None,
        Option(metavar="NAME", help="Behind a proxy: the header that holds the user's login."),
    ] = None,
) -> None:
    """Open the review app: detection per stage, maps, a worklist and the blinded audit."""
    from adpu.workflows.review import review

    review(runs, host, port, password_file, mri_dir, user_header)
