import numpy as np
import pytest
import torch
from torch import nn

from adpu.errors import TrainingError
from adpu.learn.bags import Bags, TrainingSet, bag_logits
from adpu.learn.hardware import Hardware, choose_hardware
from adpu.learn.sampler import Randomness
from adpu.learn.settings import LearnerSettings
from adpu.learn.state import MeanTeacher, TrainingState, teacher_decay
from adpu.learn.trainer import Trainer
from tests.learn.bags import singletons

CPU = Hardware(torch.device("cpu"))
QUICK = {
    "epochs": 10,
    "warmup_epochs": 2,
    "learning_rate": 0.02,
    "weight_decay": 0,
    "unlabelled_per_batch": 128,
    "labelled_per_batch": 32,
}


def planted(prior, size=2000):
    generator = np.random.default_rng(0)
    positive = np.arange(size) < prior * size
    points = generator.normal(size=(size, 4)) + 2.5 * positive[:, None] - 1.25
    labelled = positive & (generator.random(size) < 0.3)
    return TrainingSet(singletons(torch.from_numpy(points).float()), labelled), positive


def trainer_for(data, network=None, hardware=CPU, **options):
    torch.manual_seed(0)
    network = network or nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 1))
    return Trainer(network, data, LearnerSettings(**QUICK | options), Randomness(0), hardware)


@pytest.mark.parametrize(("prior", "start"), [(0.2, 0.7), (0.4, 0.1), (0.7, 0.3)])
def test_a_planted_prior_is_recovered_from_a_bad_start(prior, start):
    data, positive = planted(prior)
    trainer = trainer_for(data, initial_prior=start, prior_free_warmup=True, anchor_share=0.5)
    trainer.fit()
    assert [record.prior for record in trainer.history[:2]] == [start, start]
    assert trainer.prior == pytest.approx(prior, abs=0.04)
    assert ((bag_logits(trainer.teacher.network, data.bags, CPU) > 0) == positive).mean() > 0.95


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_gpu_recovers_the_prior_and_repeats_itself():
    data, _ = planted(0.4)
    trainers = [trainer_for(data, hardware=choose_hardware("cuda")) for _ in range(2)]
    for trainer in trainers:
        trainer.fit()
    assert trainers[0].prior == trainers[1].prior == pytest.approx(0.4, abs=0.04)


def test_bf16_recovers_the_prior():
    trainer = trainer_for(planted(0.4)[0], hardware=choose_hardware("cpu", "bf16"))
    trainer.fit()
    assert trainer.prior == pytest.approx(0.4, abs=0.04)


def convolutional():
    layers = nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3), nn.Dropout(0.2), nn.Flatten(), nn.Linear(3, 1)
    return nn.Sequential(*layers)


def image_bags():
    images = torch.randn(300, 2, 2, 2, generator=torch.Generator().manual_seed(0))
    images[:150] += 1
    bags = Bags(singletons(images).fetch, np.arange(60) * 5, np.full(60, 5))
    return TrainingSet(bags, np.arange(60) < 12)


@pytest.mark.parametrize("stop", [1, 3, 7])
def test_the_state_holds_all_of_training(stop):
    def new(seed):
        torch.manual_seed(seed)
        options = {"freeze_batch_norm": False, "unlabelled_per_batch": 16}
        return trainer_for(image_bags(), convolutional(), **options)

    whole, first, second = new(1), new(1), new(2)
    whole.fit()
    for _ in range(stop):
        first.train_epoch()
    second.restore(TrainingState.from_bytes(first.state().to_bytes()))
    second.fit()
    assert [record.loss for record in second.history] == [record.loss for record in whole.history]
    torch.testing.assert_close(second.state().tensors, whole.state().tensors, rtol=0, atol=0)


@pytest.mark.parametrize("frozen", [True, False])
def test_batch_norm_statistics_can_be_frozen(frozen):
    trainer = trainer_for(image_bags(), convolutional(), freeze_batch_norm=frozen)
    trainer.train_epoch()
    for network in (trainer.student, trainer.teacher.network):
        assert bool((network[1].running_mean == 0).all()) == frozen


def test_labelled_and_unlabelled_share_one_forward_pass():
    trainer, sizes = trainer_for(image_bags(), convolutional()), []
    trainer.student.register_forward_hook(lambda _, inputs, output: sizes.append(len(output)))
    trainer.train_epoch()
    assert sizes == [60 * 4]


def test_the_learning_rate_falls_on_a_cosine():
    trainer = trainer_for(image_bags(), convolutional(), epochs=6)
    trainer.fit()
    assert [record.learning_rate for record in trainer.history[::2]] == pytest.approx(
        [0.02, 0.015, 0.005]
    )


def test_after_a_collapse_the_last_valid_prior_is_kept():
    data = TrainingSet(singletons(torch.ones(50, 4)), np.arange(50) < 10)
    trainer = trainer_for(data, initial_prior=0.35, epochs=4)
    trainer.fit()
    assert trainer.prior == 0.35
    assert "mixture collapsed" in trainer.history[2].prior_failure


def test_a_loss_that_is_not_finite_is_an_error():
    data = TrainingSet(singletons(torch.full((20, 4), torch.nan)), np.arange(20) < 5)
    with pytest.raises(TrainingError, match="not finite in epoch 1"):
        trainer_for(data).fit()


def test_the_teacher_averages_weights_and_statistics():
    student = nn.BatchNorm1d(1)
    teacher = MeanTeacher(student)
    student.weight.data.fill_(3)
    student.running_mean.fill_(10)
    teacher.update(0.9)
    assert teacher.network.weight.item() == pytest.approx(1.2)
    assert teacher.network.running_mean.item() == pytest.approx(1.0)
    assert [teacher_decay(step, 0.99, True) for step in (0, 80, 10**6)] == [0.1, 0.9, 0.99]
    assert teacher_decay(0, 0.99, False) == 0.99
