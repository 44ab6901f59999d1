"""Every setting of a run, to and from TOML."""

import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from adpu.cohort.settings import CohortSettings
from adpu.console import warn
from adpu.errors import UserError
from adpu.learn.settings import CrossFitSettings
from adpu.preprocess.augment import AugmentationSettings
from adpu.preprocess.settings import PreprocessSettings

Config = Path | Mapping[str, Any] | None

_LARGEST_CONFIG_BYTES = 1_000_000
# What a config means by leaving a setting out, up to each version.
_EARLIER_DEFAULTS: dict[int, dict[str, Any]] = {
    3: {
        "preprocess": {"sees": "lobes", "bf16": False},
        "network": {"trained_blocks": 1},
        "learner": {"below_zero": "clamp", "sharpening_target": "soft", "consistency_weight": 0.3}
        | {"prior_estimator": "anchored_mixture", "anchor_share": 0.2, "least_rank_slope": 4.0}
        | {"sharpening_weight": 1.0},
    },
    2: {"preprocess": {"version": 1}},
    1: {"match_age": False, "use_anatomy": False, "preprocess": {"view": "axial"}},
}
# The learner's settings that release 0.1 had, and what training now always does.
_RETIRED = {"consistency_on": "logits", "pool_in_loss": False, "reuse_teacher_scores": False}
_HARD_LABELS = {"sharpening_target": "soft", "temperature": 1e-6}  # what "hard" amounted to


class Settings(CohortSettings, CrossFitSettings):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: Literal[1, 2, 3, 4] = 4
    use_anatomy: bool = True
    diagnosed_at_random: bool = False
    flag_top: int | None = Field(None, ge=1)
    recall: float | None = Field(None, gt=0, lt=1)
    transform_check: float | None = None  # set where Python gave a transform of the user's own
    augmentation: AugmentationSettings = AugmentationSettings()

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))

    def differences(self, other: "Settings", given_only: bool = False) -> set[str]:
        """List the dotted names of the settings that differ, or only of those given here."""
        ours, theirs = (
            _flatten(self.model_dump(exclude_unset=given_only)),
            _flatten(other.model_dump()),
        )
        return {name for name, value in ours.items() if theirs[name] != value}

    def for_cohort(self, found: PreprocessSettings) -> "Settings":
        """With the view and the slab that were found in the cohort, where they were left open."""
        view = found.view if self.preprocess.view == "auto" else self.preprocess.view
        # The coronal view already shows both sides the same way round.
        mirror = self.augmentation.mirror and view != "coronal"
        return self.changed(
            {
                "preprocess": {"view": view, "slab_mm": found.slab_mm},
                "augmentation": {"mirror": mirror},
            }
        )

    def changed(self, changes: Mapping[str, Any], source: str = "the options") -> "Settings":
        """`changes` has the shape of the TOML file. None means "as it was"."""
        merged = self.model_dump(exclude_unset=True)  # so that a plan knows what the user chose
        for name, value in changes.items():
            if isinstance(value, Mapping) and isinstance(getattr(self, name, None), BaseModel):
                given = {key: item for key, item in value.items() if item is not None}
                merged[name] = merged.get(name, {}) | given
            elif value is not None:
                merged[name] = value
        try:
            return Settings.model_validate(merged)
        except ValidationError as error:
            problems = "; ".join(_explain(problem) for problem in error.errors())
            raise UserError(
                f"In {source}: {problems}. docs/reference/settings.md lists the settings."
            ) from error


def read_settings(config: Config, stored: bool = False) -> Settings:
    """Read a file, a shipped config such as "paper", or a file's content.

    `stored` marks a finished run's own, from which nothing will be trained.
    """
    if not isinstance(config, Path):
        return _from_content(config or {}, "the config", stored)
    shipped = resources.files("adpu") / "configs" / f"{config.name}.toml"
    if not config.is_file() and len(config.parts) == 1 and shipped.is_file():
        config = Path(str(shipped))
    try:
        if config.stat().st_size > _LARGEST_CONFIG_BYTES:
            raise UserError(
                f"{config} is over 1 MB, so it is no config. Give --config a TOML file."
            )
        content = tomllib.loads(config.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Can't read {config}: {error.strerror}. Check --config.") from error
    except UnicodeDecodeError as error:
        raise UserError(
            f"{config} is not UTF-8 text, as TOML must be. Save it as UTF-8."
        ) from error
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{config} is not valid TOML: {error}. Correct that line.") from error
    return _from_content(content, str(config), stored)


def _from_content(content: Mapping[str, Any], source: str, stored: bool) -> Settings:
    if isinstance(content.get("learner"), Mapping):
        learner = dict(content["learner"])
        for name, now in _RETIRED.items():
            if learner.pop(name, now) != now and not stored:
                warn(f"In {source}, learner.{name} is ignored: adpu no longer has that setting.")
        if learner.get("sharpening_target") == "hard":
            learner |= _HARD_LABELS
        content = {**content, "learner": learner}
    version = Settings().changed(content, source).format_version
    # A run that doesn't say otherwise was segmented in fp32, and its new scans must be too.
    settings = Settings().changed({"preprocess": {"bf16": False}} if stored else {})
    for last, defaults in _EARLIER_DEFAULTS.items():
        settings = settings.changed(defaults if version <= last else {})
    return settings.changed(content, source)


def _flatten(values: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        nested = isinstance(value, dict)
        flat |= {f"{name}.{key}": item for key, item in value.items()} if nested else {name: value}
    return flat


def _explain(problem: Mapping[str, Any]) -> str:
    name = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"there is no setting '{name}'"
    if name == "format_version":
        return f"format_version {problem['input']!r} is unknown to this adpu, so upgrade it"
    return f"'{name}' is {problem['input']!r}, but {problem['msg'][0].lower()}{problem['msg'][1:]}"
