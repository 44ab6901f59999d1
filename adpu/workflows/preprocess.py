"""`adpu preprocess`: fill the cache, or one part of it."""

from adpu.cache_folder import cache_folder
from adpu.cohort.build import fill_cache
from adpu.cohort.settings import CohortSettings, Sources
from adpu.console import announce, say
from adpu.errors import UserError
from adpu.learn.hardware import choose_hardware


def preprocess(sources: Sources, settings: CohortSettings, part: int, parts: int) -> None:
    if part > parts:
        raise UserError(f"There is no --part {part} of {parts}. Count from 1, and give --parts.")
    announce((), choose_hardware(settings.device).warnings)
    usable, tried = fill_cache(sources, settings, part, parts)
    say(
        f"Part {part} of {parts}: {usable:,} of {tried:,} people have a usable scan, which is now "
        f"in {cache_folder()}. `adpu inspect` gives the reasons for any others."
    )
