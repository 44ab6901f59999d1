import pytest

from adpu.settings import Settings
from adpu.validation.benchmarks.experiments import Experiment, Variant
from adpu.validation.benchmarks.recipes import experiment_settings
from adpu.validation.benchmarks.suites import SUITES

SCHEDULE = {
    *("epochs", "warmup_epochs", "learning_rate", "weight_decay", "freeze_batch_norm"),
    *("labelled_per_batch", "unlabelled_per_batch"),
}
IDLE = {"pool_in_loss", "least_rank_slope"}  # with single images, and with another estimator


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_the_shipped_method_is_the_learner_of_adpu_train_on_another_schedule(suite):
    ours = Settings().learner
    theirs = experiment_settings(Experiment(suite, "shipped", 0, Variant()))
    assert theirs.model_dump(exclude=SCHEDULE | IDLE) == ours.model_dump(exclude=SCHEDULE | IDLE)
