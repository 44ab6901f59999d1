import json

import pytest
from pydicom.dataset import Dataset

from adpu.scans.names import WITH_AGENT, kind_of, objections_to_name
from tests.scans.builders import enhanced, only_scan, save, save_volume, series

GIVEN = """T1 POST|MPRAGE_post|MPRAGEpost|T1wPost|AX POST|T1 C+|T1+C|T1 + C|+C Ax T1|T1c|p1_t1ce.nii
CE T1|T1_CE|T1W_3D_CE|3DT1GD|T1wGd|t1_mprage_KM|T1 nach KM|T1 mit Kontrastmittel|T1 Gadovist
T1 DOTAREM|T1 MultiHance|T1 Clariscan 15ml|T1 gadobutrol|T1 Gd-DTPA|postgad|T1 postcontrast
T1 with contrast|T1 w/ contrast|T1 W/C|T1 avec injection|T1 apres gado|T1 pós-contraste|T1 con mdc
T1 no FS Gd|T1 pre-op Gd|T1 W/WO CONTRAST|T1 pre and post contrast|T1 w/o fatsat +C|T1 造影
T1 с контрастом|T1 non-selective GAD|T1 GD no fs|T1 PRE/POST GAD"""
NOT_GIVEN = """T1 w/o Gd|T1 without gad|T1 vor KM|T1 ohne KM|T1_o_h|T1 sans gado|T1 WO CONTRAST
T1 sans injection de gadolinium|T1 avant injection|T1 sin contraste|T1 sem contraste|T1 pré-Gd
T1 senza mdc|T1 zonder contrast|T1 utan kontrast|T1 PRE GAD|T1 pre - gad|T1_precontrast|T1 noGd
T1 non-contrast|T1 NONCON|T1 non-CE|T1 no IV contrast|T1 before contrast|T1 contrast-free|T1 C-
T1 без контраста|T1 非造影|T1 nativ|T1 post-op|T1 posterior fossa|T1 POST FOSSA|T1 SPACE|T1 cor
T1COR|CE_001.nii|gadsby_t1.nii|T1 FC+FS|T1 25 cm|T1 Gd pre|T1w_preGd"""


def names(text):
    return text.replace("\n", "|").split("|")


@pytest.mark.parametrize("spelt", [str, str.upper, lambda name: name.lower().replace(" ", "_")])
def test_names_with_and_without_an_agent(spelt):
    def given(name):
        return WITH_AGENT in map(kind_of, objections_to_name(spelt(name)))

    assert [name for name in names(GIVEN) if not given(name)] == []
    assert [name for name in names(NOT_GIVEN) if given(name)] == []


@pytest.mark.parametrize("in_sidecar", [False, True])
@pytest.mark.parametrize(
    ("fields", "given"),
    [
        ({"ContrastBolusAgent": "10 ml"}, True),
        ({"ContrastBolusVolume": 7.5}, True),
        ({"ContrastBolusTotalDose": 0.1}, True),
        ({"ContrastBolusRoute": "IV"}, True),
        ({"ContrastBolusIngredient": "GADOLINIUM"}, True),
        ({"SeriesDescription": "MPRAGE", "ProtocolName": "MPRAGE POST"}, True),
        ({"SeriesDescription": "MPRAGE pre", "ContrastBolusAgent": "Gadovist"}, True),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "POST_CONTRAST"]}, True),
        ({"ContrastBolusAgent": "ohne KM", "ContrastBolusVolume": 0}, False),
        ({"ContrastBolusAgent": "None", "ContrastBolusRoute": "IV"}, False),
        ({"ContrastBolusAgent": "0.0 ml", "ContrastBolusRoute": "n/a"}, False),
        ({"ContrastBolusAgent": "ANONYMIZED"}, False),
        ({"SeriesDescription": "MPRAGE", "ProtocolName": "BRAIN W/WO CONTRAST"}, False),
    ],
)
def test_headers_and_sidecars_agree(tmp_path, fields, given, in_sidecar):
    if in_sidecar:
        save_volume(tmp_path / "sub-1/anat/sub-1_T1w.nii")
        (tmp_path / "sub-1/anat/sub-1_T1w.json").write_text(json.dumps(fields))
    else:
        save(tmp_path, series(**fields))
    assert kind_of(only_scan(tmp_path).exclusion or "") == (WITH_AGENT if given else "")


@pytest.mark.parametrize(("administered", "given"), [(None, True), ("YES", True), ("NO", False)])
def test_the_agent_sequence_of_enhanced_mr(tmp_path, administered, given):
    [whole] = enhanced(series(RescaleSlope=1, RescaleIntercept=0))
    agent, usage = Dataset(), Dataset()
    agent.CodeMeaning, usage.ContrastBolusAgentAdministered = "Contrast agent", administered
    whole.ContrastBolusAgentSequence = [agent]
    whole.SharedFunctionalGroupsSequence[0].ContrastBolusUsageSequence = [usage]
    save(tmp_path, [whole])
    assert kind_of(only_scan(tmp_path).exclusion or "") == (WITH_AGENT if given else "")
