import pandas as pd

from adpu.evaluate.typical import typical_peer


def test_the_typical_person_is_of_a_like_age_and_scores_midway_or_there_is_none():
    people = pd.DataFrame(
        {
            "participant": list("abcdefgh"),
            "age": [70, 68, 73, 75, 70, 70, 25, None],
            "score": [0.5, 0.1, 0.3, 0.6, 0.2, 0.2, 0.2, 0.2],
            "diagnosed": [name == "e" for name in "abcdefgh"],
            "flagged": [name == "f" for name in "abcdefgh"],
            "sex": "F",
        }
    )
    assert typical_peer(people.iloc[0], people).participant == "c"
    assert typical_peer(people.iloc[6], people) is None
    assert typical_peer(people.iloc[7], people) is None
