import pytest

from adpu.runs.plan import plan_run
from adpu.settings import Settings, read_settings
from adpu.validation.benchmarks.experiments import SUITES, Experiment, Variant, experiment_settings

SCHEDULE = {
    *("epochs", "warmup_epochs", "learning_rate", "weight_decay", "freeze_batch_norm"),
    *("labelled_per_batch", "unlabelled_per_batch", "anchor_until"),
}


def planned(diagnosed, kind="volumes", **config):
    found = Settings().preprocess.model_copy(update={"view": "coronal"})
    return plan_run(read_settings(config), found, diagnosed, kind == "volumes")


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_a_suite_has_the_learner_that_adpu_train_would_plan_for_as_many_diagnosed(suite):
    theirs = experiment_settings(Experiment(suite, "framework", 0, Variant()))
    for_a_head = SCHEDULE | {"anchor_share", "sharpening_weight"}
    for network, differs in (({"trained_blocks": 1}, SCHEDULE), ({}, for_a_head)):
        ours = planned(suite.labelled, network=network)[0].learner
        assert theirs.model_dump(exclude=differs) == ours.model_dump(exclude=differs)


def test_the_whole_brain_needs_heads_and_enough_diagnosed():
    seen = [planned(*one)[0].preprocess.sees for one in ((30,), (29,), (300, "pictures"))]
    assert seen == ["brain", "lobes", "lobes"]


def test_the_plan_yields_to_the_user_and_says_so():
    settings, reasons = planned(300, learner={"epochs": 8}, preprocess={"sees": "lobes"})
    learner = settings.learner
    assert (learner.epochs, learner.warmup_epochs, learner.weight_decay) == (8, 4, 5)
    assert (settings.preprocess.sees, settings.network.used_blocks) == ("lobes", 7)
    assert reasons[-1].endswith("Set instead: epochs = 8.")
    own, _ = planned(300, network={"trained_blocks": 2})
    assert (own.network.used_blocks, own.learner.weight_decay) == (None, 0)
