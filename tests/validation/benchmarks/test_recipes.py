import pandas as pd
import pytest

from adpu.settings import Settings
from adpu.validation.benchmarks.experiments import Experiment, Variant
from adpu.validation.benchmarks.recipes import experiment_settings, mri_settings
from adpu.validation.benchmarks.suites import SUITES

SCHEDULE = {
    *("epochs", "warmup_epochs", "learning_rate", "weight_decay", "freeze_batch_norm"),
    *("labelled_per_batch", "unlabelled_per_batch"),
}
IDLE = {"least_rank_slope"}  # with another estimator


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_the_shipped_method_is_the_learner_of_adpu_train_on_another_schedule(suite):
    ours = Settings().learner
    theirs = experiment_settings(Experiment(suite, "shipped", 0, Variant()))
    assert theirs.model_dump(exclude=SCHEDULE | IDLE) == ours.model_dump(exclude=SCHEDULE | IDLE)


def test_the_torchvision_method_departs_from_the_papers_in_three_settings():
    def flat(method):
        learner = experiment_settings(Experiment(SUITES["alzheimer"], method, 0, Variant()))
        settings = mri_settings(method).model_dump() | {"learner": learner.model_dump()}
        return pd.json_normalize(settings).iloc[0].map(str)

    paper, changed = flat("paper"), flat("torchvision")
    assert changed[changed != paper].to_dict() == {
        "network.backbone": "resnet18.tv_in1k",
        "augmentation.views": "0",
        "learner.teacher_ramp": "True",
    }
