import json
from pathlib import Path

import pandas as pd
import pytest
from scipy.special import logit

from tests.release import command_options, seeded_run, signatures

RELEASED = Path(__file__).parent / "runs" / "released"


@pytest.mark.parametrize("describe", [command_options, signatures])
def test_every_released_option_and_argument_stays_and_no_new_one_is_required(describe):
    now = describe()
    released = json.loads((RELEASED / "interface-0.1.json").read_text())[describe.__name__]
    for name, arguments in released.items():
        assert {key: now[name].get(key) for key in arguments} == arguments
        assert not [key for key in now[name].keys() - arguments if now[name][key]["required"]]


@pytest.mark.parametrize("kind", ["pictures", "volumes"])
def test_a_released_config_trains_to_the_released_scores(tmp_path, kind):
    then = pd.read_csv(RELEASED / f"scores-0.1-{kind}.csv", index_col="participant")
    now = seeded_run(tmp_path, kind).participants.set_index("participant").loc[then.index]
    assert now.fold.tolist() == then.fold.tolist()
    assert now.tissue_score.tolist() == pytest.approx(then.tissue_score.tolist(), abs=1e-3)
    for column in ("score", "naive_score"):  # processors round differently
        assert logit(now[column]).tolist() == pytest.approx(logit(then[column]).tolist(), abs=0.03)
