import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from adpu.learn.risks import RiskSums, Weights, pu_risk, risk_sums, sharpening_ramp
from adpu.learn.settings import LearnerSettings


def logits(*scores):
    return torch.tensor(scores, dtype=torch.float64).logit().requires_grad_()


def first_is_labelled(rows, negative=()):
    everyone = torch.full((rows,), 1 / rows, dtype=torch.float64)
    is_negative = torch.tensor([row in negative for row in range(rows)])
    return Weights(torch.eye(rows, dtype=torch.float64)[0], everyone, everyone * is_negative)


def risk_and_gradient(scores, prior, negative=(), **options):
    student, chosen = logits(*scores), LearnerSettings(**options)
    sums = risk_sums(student, student, first_is_labelled(len(scores), negative), chosen)
    risk = pu_risk(sums, prior, 1 / len(scores), chosen)
    return risk.item(), torch.autograd.grad(risk, student)[0].tolist()


def test_nnpu_above_zero():
    # R_L = 0.2, R_X = 0.5: 0.4·0.2 + (0.5 + 0.08 − 0.4). The slopes s(1 − s) are .16, .25, .16.
    risk, gradient = risk_and_gradient((0.8, 0.5, 0.2), prior=0.4)
    assert risk == pytest.approx(0.26)
    assert gradient == pytest.approx([-0.8 * 0.16 + 0.16 / 3, 0.25 / 3, 0.16 / 3])


# With scores .9, .1, .2 and π = 0.6: R_L = 0.1, R_X = 0.4, and the negative term is −0.14.
@pytest.mark.parametrize(
    ("options", "expected_risk", "expected_gradient"),
    [
        ({"below_zero": "clamp"}, 0.06, [-0.054, 0, 0]),
        ({"below_zero": "ascend"}, 0.06, [0.054 - 0.03, -0.03, -0.16 / 3]),
        ({"risk": "upu"}, -0.08, [-0.108 + 0.03, 0.03, 0.16 / 3]),
        ({"risk": "unlabelled_as_negative"}, (0.1 + 0.15) / 2, [-0.045, 0.0225, 0.04]),
    ],
)
def test_below_zero(options, expected_risk, expected_gradient):
    risk, gradient = risk_and_gradient((0.9, 0.1, 0.2), prior=0.6, **options)
    assert risk == pytest.approx(expected_risk)
    assert gradient == pytest.approx(expected_gradient)


def test_a_confirmed_negative_is_pushed_down_even_when_the_clamp_holds():
    risk, gradient = risk_and_gradient((0.9, 0.1, 0.2), prior=0.6, negative=[2], below_zero="clamp")
    assert risk == pytest.approx(0.06 + 0.2 / 3)
    assert gradient == pytest.approx([-0.054, 0, 0.16 / 3])


def test_a_confirmed_negative_is_pushed_down_while_the_negative_term_is_lifted():
    _, gradient = risk_and_gradient((0.9, 0.1, 0.2), prior=0.6, negative=[2])
    assert gradient == pytest.approx([0.09 * (0.6 - 1 / 3), -0.09 / 3, 0.16 / 3])


def test_consistency_counts_confident_rows_and_leaves_the_teacher_alone():
    student, teacher = logits(0.9, 0.6, 0.1), logits(0.5, 0.1, 0.25)
    term = risk_sums(student, teacher, first_is_labelled(3), LearnerSettings()).consistency
    term.backward()
    assert term.item() == pytest.approx((math.log(9) ** 2 + math.log(3) ** 2) / 3)
    assert student.grad.tolist() == pytest.approx([2 * math.log(9) / 3, 0, -2 * math.log(3) / 3])
    assert teacher.grad is None


@pytest.mark.parametrize(("temperature", "target"), [(0.5, 0.81 / 0.82), (1e-6, 1.0)])
def test_sharpening_pulls_towards_a_fixed_target(temperature, target):
    student, chosen = (
        logits(0.9, 0.6),
        LearnerSettings(temperature=temperature, sharpening_target="soft"),
    )
    term = risk_sums(student, student, first_is_labelled(2), chosen).sharpening
    term.backward()
    assert term.item() == pytest.approx((0.9 - target) ** 2 / 2)
    assert student.grad.tolist() == pytest.approx([(0.9 - target) * 0.09, 0])


def test_the_ramp_is_a_cosine():
    assert [sharpening_ramp(t) for t in (0, 1 / 3, 0.5, 1)] == pytest.approx([0, 0.25, 0.5, 1])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.floats(0.01, 0.99), min_size=2, max_size=12), st.floats(0.05, 0.95))
def test_the_sums_of_parts_give_the_risk_of_the_whole(scores, prior):
    student, chosen = logits(*scores), LearnerSettings(below_zero="clamp")
    weights = first_is_labelled(len(scores))

    def sums(part):
        some = Weights(*(weight[part] for weight in weights[:3]))
        return torch.stack(risk_sums(student[part], -student[part], some, chosen))

    added = sums(slice(0, None, 2)) + sums(slice(1, None, 2))
    assert added.tolist() == pytest.approx(sums(slice(None)).tolist())
    assert pu_risk(RiskSums(*added), prior, 0.1, chosen) >= prior * (1 - scores[0]) - 1e-12
