"""A run's plan: the settings that follow from its cohort, and the reasons for them."""

from adpu.learn.plan import Rule, learner_rules
from adpu.learn.settings import NetworkSettings
from adpu.preprocess.settings import PreprocessSettings
from adpu.settings import Settings

DIAGNOSED_FOR_WHOLE_BRAIN = 30


def plan_run(
    asked: Settings, found: PreprocessSettings, diagnosed: int, heads: bool
) -> tuple[Settings, list[str]]:
    """Fill in what the user left open. Also gives a sentence for each choice."""
    settings = asked.for_cohort(found)
    reasons, network = list[str](), settings.network
    if (
        settings.preprocess.shows_tissue
        and network.backbone == NetworkSettings().backbone
        and not {"used_blocks", "trained_blocks"} & network.model_fields_set
    ):
        settings = _followed(_network_rule(settings, diagnosed, heads), settings, reasons)
    head_alone = settings.network.trained_blocks == 0
    for rule in learner_rules(diagnosed, "head" if head_alone else "blocks"):
        settings = _followed(rule, settings, reasons)
    learner, chosen = settings.learner, "warmup_epochs" in asked.learner.model_fields_set
    # A short run still reaches the method proper.
    if learner.warmup_epochs > (learner.epochs - 1 if chosen else learner.epochs // 2):
        settings = settings.changed({"learner": {"warmup_epochs": learner.epochs // 2}})
    return settings, reasons


def _network_rule(settings: Settings, diagnosed: int, heads: bool) -> Rule:
    chosen = settings.preprocess
    whole = heads and not chosen.slab_mm and diagnosed >= DIAGNOSED_FOR_WHOLE_BRAIN
    sees = "brain" if whole else "lobes"
    if "sees" in chosen.model_fields_set:
        sees = chosen.sees
    needs = f"whole heads and {DIAGNOSED_FOR_WHOLE_BRAIN} or more diagnosed"
    blocks, seen = {
        "brain": (5, "and the sulci of the whole brain"),
        "lobes": (7, "alone"),
    }[sees]
    return Rule(
        {
            "preprocess": {"sees": sees},
            "network": {"used_blocks": blocks, "trained_blocks": 0},
            "augmentation": {"views": 1},
        },
        f"The ResNet-18 sees the medial temporal lobes {seen}; by default, the whole brain needs "
        f"{needs}. Its first {blocks // 2} stages are used, frozen, under a linear head.",
    )


def _followed(rule: Rule, settings: Settings, reasons: list[str]) -> Settings:
    """Apply the rule, except where the user has chosen."""
    overruled = []
    for section, choices in rule.settings.items():
        own = getattr(settings, section)
        given = own.model_fields_set & choices.keys()
        overruled += [
            f"{name} = {getattr(own, name)}"
            for name in sorted(given)
            if getattr(own, name) != choices[name]
        ]
        settings = settings.changed({section: {k: v for k, v in choices.items() if k not in given}})
    reasons.append(rule.reason + f" Set instead: {', '.join(overruled)}." * bool(overruled))
    return settings
