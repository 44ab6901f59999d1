from types import SimpleNamespace

import numpy as np
import pytest

from adpu.score.visits import Visits


@pytest.mark.parametrize(("slices", "error"), [(10, 0.08), (1, 0.17)])
def test_the_yearly_changes_interval_covers_no_change_in_95_of_100_rescans(slices, error):
    people, generator = 4000, np.random.default_rng(0)
    stack = SimpleNamespace(slices=np.zeros(slices))
    samples = [SimpleNamespace(days=days, stack=stack) for days in (0, 400, 1100)] * people
    visits = SimpleNamespace(
        samples=samples, owner=np.arange(people).repeat(3), _error_is_known=True
    )
    standard = generator.normal(0, 1, people).repeat(3) + generator.normal(0, error, 3 * people)
    found = Visits.change_per_year(visits, standard)
    covered = (found["change_per_year_low"] < 0) & (found["change_per_year_high"] > 0)
    assert covered.mean() == pytest.approx(0.95, abs=0.015)
