"""What paths say of a scan: whose it is, its side of a given split, and its labels."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from adpu.cohort.identity.ids import NUMBERED_PERSON, id_key, looks_like_code
from adpu.records.rows import LabelRow
from adpu.records.stages import is_recognised, stage_key
from adpu.scans.pictures import SUFFIXES
from adpu.scans.scan import Scan

Side = Literal["train", "test"]

_SIDES: dict[str, Side] = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_DIAGNOSED = {"diagnosed": True, "unlabelled": False, "unlabeled": False, "undiagnosed": False}
_MOST_STAGE_FOLDERS = 12

Parts = tuple[str, ...]

_EXTENSION = re.compile(
    r"\.(nii\.gz|nii|mgz|mgh|img|hdr|img\.gz|dcm|png|jpe?g|tiff?|bmp|gif)$", re.I
)
_MOST_WORDS_IN_ID = 3
_MOST_VISITS_ON_AVERAGE = 6
_MOST_PICTURES_OF_A_PERSON = 512


def side_of(scan: Scan) -> Side | None:
    sides = (_SIDES.get(part.casefold()) for part in scan.relative_path.parent.parts)
    return next(filter(None, sides), None)


class Folders:
    """Reads labels from folders' names. `named` holds the stages that the user named."""

    def __init__(self, scans: Sequence[Scan], named: Iterable[str]) -> None:
        self._stage_depth = _stage_depth(scans, {stage_key(name) for name in named})

    def row(self, scan: Scan) -> LabelRow:
        parts = _below_side(scan)
        said = (_DIAGNOSED[part.casefold()] for part in parts if part.casefold() in _DIAGNOSED)
        return LabelRow(source=0, line=0, diagnosed=next(said, None), stage=self._stage(parts))

    def own_parts(self, scan: Scan) -> tuple[str, ...]:
        """The path without the folders that are labels, so that no label can steer by it."""
        kept = [
            part
            for depth, part in enumerate(_below_side(scan))
            if depth != self._stage_depth and part.casefold() not in _DIAGNOSED
        ]
        return (*kept, scan.relative_path.name)

    def _stage(self, parts: list[str]) -> str | None:
        if self._stage_depth is None or self._stage_depth >= len(parts):
            return None
        name = parts[self._stage_depth]
        return None if name.casefold() in (*_DIAGNOSED, "unknown") else name


def _below_side(scan: Scan) -> list[str]:
    return [part for part in scan.relative_path.parent.parts if part.casefold() not in _SIDES]


def _stage_depth(scans: Sequence[Scan], named: set[str]) -> int | None:
    """The level of stage folders. One `AD` among many folders is a patient's initials."""
    levels: dict[int, set[str]] = defaultdict(set)
    for scan in scans:
        for depth, part in enumerate(_below_side(scan)):
            if part.casefold() not in _DIAGNOSED:
                levels[depth].add(part)
    for depth, names in sorted(levels.items()):
        keys = {stage_key(name) for name in names}
        mostly_stages = 2 * sum(map(is_recognised, keys)) >= len(keys)
        if len(keys) <= _MOST_STAGE_FOLDERS and (mostly_stages or keys & named):
            return depth
    return None


class PathIndex:
    """Finds the scans that a table's path means: a file, or a folder with scans below it.

    The path may start above the scans' folder or below it, and may lack its extension.
    """

    def __init__(self, scans: Sequence[Scan]) -> None:
        self._scans: dict[Parts, dict[str, Scan]] = defaultdict(dict)
        for scan in scans:
            root_depth = len(scan.files[0].parts) - len(scan.relative_path.parts)
            for parts in (file.parts[root_depth:] for file in scan.files):
                folded = _parts("/".join(parts))
                bare = (*folded[:-1], stem(folded[-1]))
                for key in (bare, *(folded[:end] for end in range(1, len(folded) + 1))):
                    self._scans[key][scan.name] = scan
        self._ending_in: dict[Parts, list[Parts]] = defaultdict(list)
        for key in self._scans:
            for start in range(1, len(key)):
                self._ending_in[key[start:]].append(key)

    def find(self, path: str) -> list[Scan] | None:
        """The scans at a path. None if it fits files in several places."""
        parts = _parts(path)
        whole = (parts[start:] for start in range(len(parts)))
        if parts in self._scans or parts not in self._ending_in:
            keys = [key for key in whole if key in self._scans][:1]
        else:
            keys = self._ending_in[parts]
        if len(keys) > 1:
            return None
        return list(self._scans[keys[0]].values()) if keys else []


def _parts(path: str) -> Parts:
    pieces = re.split(r"[/\\]", unicodedata.normalize("NFC", path).casefold())
    return tuple(piece for piece in pieces if piece not in ("", "."))


def stem(file_name: str) -> str:
    return _EXTENSION.sub("", file_name)


def ids_in_paths(paths: Mapping[str, Parts], table_ids: Collection[str]) -> dict[str, str]:
    """IDs by scan name, from the place in the paths where a table's IDs turn up most.

    The same place is read for everyone, so that being listed doesn't decide how scans are grouped.
    """
    keys = {id_key(identifier) for identifier in table_ids}
    places: dict[tuple[int, int], dict[str, str]] = defaultdict(dict)
    for name, parts in paths.items():
        for depth, part in enumerate((*parts[:-1], stem(parts[-1]))):
            ends = [match.end() for match in re.finditer(r"[^\W_]+", part)][:_MOST_WORDS_IN_ID]
            places[depth, 0][name] = part
            for words, end in enumerate(ends, 1):
                if re.search(r"\d", part[:end]):  # a first name alone would join strangers
                    places[depth, words][name] = part[:end]

    def merit(place: tuple[int, int]) -> tuple[int, int, int, int]:
        texts = set(places[place].values())
        own = set(map(id_key, texts))
        own |= {numbered[1] for key in own if (numbered := NUMBERED_PERSON.fullmatch(key))}
        return len(keys & own), -len(texts), -place[0], -place[1]

    options = [
        (depth, words)
        for (depth, words), texts in places.items()
        if not any(_counts_scans(text, paths[name], depth) for name, text in texts.items())
    ]
    best = max(options, key=merit, default=None)
    if not best or not merit(best)[0]:
        return {}
    # Among a whole hospital's IDs, the numbers of visits turn up too, and there are more of them.
    above = [place for place in options if place[0] < best[0] and merit(place)[0]]
    for place in sorted(above, key=merit, reverse=True):
        shares = [merit(one)[0] / -merit(one)[1] for one in (place, best)]
        if 2 * shares[0] >= shares[1] and _holds_visits(places[place], places[best]):
            return places[place]
    return places[best]


def _holds_visits(outer: Mapping[str, str], inner: Mapping[str, str]) -> bool:
    """Whether folders are people with a few visits, and not sites or years with many people."""
    folders = set(outer.values())
    inside = {(outer.get(name), text) for name, text in inner.items()}
    years = all(re.fullmatch(r"(19|20)\d\d", text) for text in folders)
    short = max(map(len, folders)) < min(3, *map(len, inner.values()))
    few = len(folders) > 1 and len(inside) <= _MOST_VISITS_ON_AVERAGE * len(folders)
    return few and not years and not short


def _counts_scans(text: str, parts: Parts, depth: int) -> bool:
    """Whether a number only counts scans, as in `12.png` or `subject7/12_t1.nii`."""
    if not text.isdigit():
        return False
    picture = depth == len(parts) - 1 and parts[-1].casefold().endswith(SUFFIXES)
    owners = (re.fullmatch(rf"{NUMBERED_PERSON.pattern}|p-\d+", id_key(p)) for p in parts[:depth])
    return any(owners) or (picture and not re.match(r"[_-]", parts[-1][len(text) :]))


def codes_of_volumes(paths: Mapping[str, Parts]) -> dict[str, str]:
    """By scan name: the file's stem, or else a folder, if that is a code that no other scan has."""
    options = {name: (stem(parts[-1]), *reversed(parts[:-1])) for name, parts in paths.items()}
    uses = Counter(key for texts in options.values() for key in set(map(id_key, texts)))
    codes = {
        name: next((t for t in texts if uses[id_key(t)] == 1 and looks_like_code(t)), None)
        for name, texts in options.items()
    }
    return {name: code for name, code in codes.items() if code}


def codes_of_picture_folders(paths: Mapping[str, Parts]) -> dict[str, str]:
    """By scan name: the top folder, if every picture lies in one that is named like a person."""
    if not all(len(parts) > 1 for parts in paths.values()):
        return {}
    sizes = Counter(parts[0] for parts in paths.values())
    # A bare number may as well be a slice level or a class.
    personal = all(looks_like_code(folder) and not folder.isdigit() for folder in sizes)
    if not personal or len(sizes) < 2 or max(sizes.values()) > _MOST_PICTURES_OF_A_PERSON:
        return {}
    return {name: parts[0] for name, parts in paths.items()}
