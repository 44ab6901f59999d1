"""A DICOM dataset's values, decoded quickly and without complaint."""

import functools
import math
from typing import Any

import pydicom
from pydicom.datadict import tag_for_keyword
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue


class Tags:
    """A dataset's values as plain text and numbers; malformed ones count as not recorded."""

    def __init__(self, dataset: Dataset, overrides: dict[str, tuple[Any, ...]] | None = None):
        self._elements = {int(tag): element for tag, element in dataset.items()}
        self._overrides = overrides or {}
        encoding = dataset.original_character_set
        self._encoding = (encoding,) if isinstance(encoding, str) else tuple(encoding)

    def values(self, keyword: str) -> tuple[Any, ...]:
        if keyword in self._overrides:
            return self._overrides[keyword]
        element = self._elements.get(tag_for_keyword(keyword) or 0)
        if isinstance(element, RawDataElement):
            tag, vr, _, stored, _, implicit, little_endian, *_ = element
            return _decode(int(tag), vr, stored, implicit, little_endian, self._encoding)
        return () if element is None else _as_tuple(element.value)

    def text(self, keyword: str) -> str:
        return " ".join(map(str, self.values(keyword))).strip()

    def codes(self, keyword: str) -> tuple[str, ...]:
        return tuple(str(value).strip().upper() for value in self.values(keyword))

    def numbers(self, keyword: str) -> tuple[float, ...]:
        try:
            numbers = tuple(map(float, self.values(keyword)))
        except (TypeError, ValueError):
            return ()
        return numbers if all(map(math.isfinite, numbers)) else ()

    def number(self, *keywords: str) -> float | None:
        return next((number for keyword in keywords for number in self.numbers(keyword)), None)


@functools.lru_cache(maxsize=4096)
def _decode(
    tag: int,
    vr: str | None,
    stored: bytes | None,
    implicit: bool,
    little_endian: bool,
    encoding: tuple[str, ...],
) -> tuple[Any, ...]:
    """Cached, because decoding costs more than reading and most values repeat in a series."""
    if not stored:
        return ()
    raw = RawDataElement(pydicom.tag.Tag(tag), vr, len(stored), stored, 0, implicit, little_endian)
    try:
        return _as_tuple(convert_raw_data_element(raw, encoding=list(encoding)).value)
    except (ValueError, TypeError, pydicom.errors.BytesLengthException):
        return ()


def _as_tuple(value: Any) -> tuple[Any, ...]:
    values = value if isinstance(value, MultiValue | list) else [value]
    return tuple(v if isinstance(v, float | int) else str(v) for v in values if v is not None)
