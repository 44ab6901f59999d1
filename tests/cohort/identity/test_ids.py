import hmac

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adpu.cohort.identity.ids import Register, id_key, looks_like_code, natural_key
from adpu.cohort.pseudonyms import Pseudonyms
from adpu.errors import UserError

SPELLINGS = [
    ["sub-007", "007", "7", "7.0", " SUB-7 "],
    ["70"],
    ["P_01", "p1", "sub-P001"],
    ["1-23"],
    ["12-3"],
    ["OAS1_0001", "OAS1_0001_MR2", "sub-OASIS10001"],
    ["OAS2_0001"],
    ["002_S_0295", "sub-ADNI002S0295"],
    ["943 476 5919", "9434765919", "943-476-5919"],
]


def test_spellings_of_one_id_share_a_key_that_no_other_has():
    keys = [{id_key(text) for text in same} for same in SPELLINGS]
    assert all(len(own) == 1 for own in keys)
    assert len(set().union(*keys)) == len(SPELLINGS)


def test_scans_that_differ_only_in_zeros_stay_two_people():
    register = Register(["07", "007", "sub-8", "8"])
    assert len({register.key(text) for text in ("07", "007", "7")}) == 3
    assert register.key("sub-007") == register.key("007")
    assert register.key("0008") == register.key("sub-8")


def test_a_roster_number_finds_its_adni_participant():
    register = Register(["002_S_0295", "011_S_10021"])
    assert register.key("295") == register.key("002_S_0295")
    assert register.key("10021") == register.key("011_S_10021")


@pytest.mark.parametrize("text", ["P017", "sub-04_T1w", "0012345", "IXI002", "patient_12"])
def test_codes(text):
    assert looks_like_code(text)


@pytest.mark.parametrize(
    "text", ["Smith01", "lee_7", "JS_19500131", "31.01.1950", "Müller", "scan"]
)
def test_what_could_be_a_name_or_a_date_is_no_code(text):
    assert not looks_like_code(text)


def test_natural_order():
    assert sorted(["p10", "P2", "p1"], key=natural_key) == ["p1", "P2", "p10"]


def test_pseudonyms_are_an_hmac_and_need_a_real_key(tmp_path):
    key = tmp_path / "key"
    with pytest.raises(UserError, match="Can't read"):
        Pseudonyms.read(key)
    key.write_text("short\n")
    with pytest.raises(UserError, match="could be guessed"):
        Pseudonyms.read(key)
    key.write_text("k" * 32 + "\r\n")
    assert Pseudonyms.read(key).of("7") == "p-" + hmac.digest(b"k" * 32, b"7", "sha256").hex()[:12]


@given(st.from_regex(r"[A-Za-z]{0,5}[0-9]{1,6}", fullmatch=True))
def test_a_plain_id_has_the_key_that_the_full_rules_give(identifier):
    assert id_key(identifier) == id_key(f" {identifier}")
