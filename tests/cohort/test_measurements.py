import numpy as np
import pandas as pd
import pytest

from adpu.cohort.brain_structures import region_of
from adpu.cohort.measurements import read_volumes
from adpu.cohort.pseudonyms import Pseudonyms
from adpu.errors import UserError

SESSIONS = {"OAS1_0001": "MR1", "OAS1_0002": "MR2"}
ASEG = [
    ["Measure:volume", "Left-Hippocampus", "5th-Ventricle", "SurfaceHoles", "BrainSegVol-to-eTIV"],
    ["OAS1_0002_MR2", "3100.4", "0.0", "61", "0.71"],
    ["OAS1_0002_MR1", "3333.3", "0.0", "40", "0.73"],
    ["OAS1_0001_MR1", "4010.9", "0.0", "35", "0.78"],
]


def read(tmp_path, *texts, sessions=SESSIONS, **options):
    paths = [tmp_path / f"{number}.txt" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return read_volumes(paths, sessions, **options)


@pytest.mark.parametrize("separator", ["\t", ",", ";", " "])
@pytest.mark.parametrize("transposed", [False, True])
def test_asegstats2table_in_each_of_its_layouts(tmp_path, separator, transposed):
    rows, notes = zip(*ASEG, strict=True) if transposed else ASEG, []
    found = read(tmp_path, "\n".join(map(separator.join, rows)), note=notes.append)
    assert found.to_dict("list") == {
        "Left-Hippocampus": [4010.9, 3100.4],
        "BrainSegVol-to-eTIV": [0.78, 0.71],
    }
    assert "5th-Ventricle, SurfaceHoles" in notes[0]


def test_several_tables_join_and_head_size_is_in_millilitres(tmp_path):
    aparc = "lh.aparc.thickness\tlh_entorhinal_thickness\teTIV\nOAS1_0002\t2.914\t1400000.0"
    synthseg = ",total intracranial,ctx-lh-precuneus\nOAS1_0001_MR1_t88.nii,1500123,9000.5"
    found = read(tmp_path, aparc, synthseg).fillna(0)
    assert found.to_dict("list") == {
        "lh_entorhinal_thickness": [0, 2.914],
        "head_size": [1500.123, 1400],
        "ctx-lh-precuneus": [9000.5, 0],
    }
    with pytest.raises(UserError, match="differ in 'lh_entorhinal_thickness'"):
        read(tmp_path, aparc, aparc.replace("2.914", "3.1"))


@pytest.mark.parametrize(
    "form",
    [
        "sub-{:02}_ses-{}",
        "sub-{:02}_ses-0{}_T1w.nii.gz",
        "sub-{:02}_ses-{}.long.template",
        "/data/3/sub-{:02}/ses-{}/stats/aseg.stats",
        "D:\\2\\{:03}\\v{}\\",
        "{}_MR{}",
    ],
)
@pytest.mark.parametrize("hidden", [False, True])
def test_ids_and_visits_are_found_in_file_names_and_paths(tmp_path, form, hidden):
    rows = [f"{form.format(who, when)},{1000 * who + when}" for who in (1, 2, 9) for when in (1, 2)]
    key = Pseudonyms(b"0123456789abcdef") if hidden else None
    names = [key.of(name) if key else name for name in ("sub-01", "sub-02", "sub-03")]
    sessions = dict(zip(names, ("ses-1", "ses-2", "ses-1"), strict=True))
    text = "\n".join(["subject,left hippocampus", *rows])
    found = read(tmp_path, text, sessions=sessions, pseudonyms=key)
    assert found["left hippocampus"].fillna(0).to_dict() == dict(
        zip(names, (1001, 2002, 0), strict=True)
    )


def test_a_stranger_whose_id_starts_alike_is_not_taken_for_a_participant(tmp_path):
    found = read(tmp_path, "ID,amygdala\nP1,1500\nP2_B,900", sessions={"P1": "", "P2": ""})
    assert found.amygdala.fillna(0).tolist() == [1500, 0]


def test_no_rating_enters_whatever_it_is_called(tmp_path):
    random, ids = np.random.default_rng(0), [f"P{number}" for number in range(60)]
    table = pd.DataFrame(
        {
            "ID": ids,
            "right_amygdala": random.normal(1500, 200, 60).round(),
            "left_amygdala": random.choice([0, 0.5, 1, 2], 60),
            "hippocampus": random.integers(12, 31, 60),
            "brain": random.integers(55, 95, 60),
            "thalamus": random.choice([1000.2, 2000.4], 60),
            "hippocampus_atrophy_grade": random.random(60),
            "brain_age": random.normal(70, 9, 60),
            "x": random.random(60),
        }
    )
    found = read(tmp_path, table.to_csv(index=False), sessions=dict.fromkeys(ids, ""))
    assert found.to_dict("list") == {"right_amygdala": table.right_amygdala.tolist()}


def test_a_failed_or_wrongly_scaled_volume_is_missing(tmp_path):
    text = "ID,hippocampus\nP1,0\nP2,3.9\nP3,3900\nP4,4100\nP5,4000"
    found = read(tmp_path, text, sessions={f"P{number}": "" for number in range(1, 6)})
    assert found.hippocampus.fillna(-1).tolist() == [-1, -1, 3900, 4100, 4000]


@pytest.mark.parametrize(
    ("region", "headings"),
    [
        ("head size", "EstimatedTotalIntraCranialVol, ICV, intracranial_ml, TIV (cm³), eTIV_x"),
        ("medial temporal", "RightHippoVol, Hippocampus (left), ctx-rh-entorhinal, lh.CA1-body"),
        ("temporal horn", "Left-Inf-Lat-Vent, right inferior lateral ventricle"),
        ("fluid", "3rd ventricle, Left-Lateral-Ventricle, WM-hypointensities, Ventricles"),
        ("cortex", "lhCortexVol, rh_G&S_cingul-Ant_area, left_inferior_temporal, MidTemp"),
        ("other", "nWBV, Left-Thalamus-Proper, CC_Mid_Anterior, BrainSegVolNotVent"),
        (None, "CDR, MMSE, ASF, Educ, CSF_tau, CTX_LH_ENTORHINAL_SUVR, MTA_left, temporal, left"),
    ],
)
def test_headings_are_known_by_their_structure(region, headings):
    assert {region_of(heading) for heading in headings.split(", ")} == {region}


def test_for_a_comparison_every_number_but_labels_is_kept(tmp_path):
    rows = ["OAS1_0001_MR2;1;9;70;0;a", "oas1_0001_mr1;-2,5;28;70;0;b", "OAS1_0002_MR2;3;-4;71;1;c"]
    text = "\n".join(["Volumes", "", "ID;amygdala;MMSE;Age;CDR;Hand", *rows])
    assert read(tmp_path, text, anatomy_only=False).fillna(0).to_dict("index") == {
        "OAS1_0001": {"amygdala": -2.5, "MMSE": 28},
        "OAS1_0002": {"amygdala": 3, "MMSE": 0},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ID,brain\nOAS1_0001,1001\nOAS1_0001,1002", "lines 2 and 3"),
        ("ID,brain\nOAS1_0001,1001\nOAS1_0002,1002\nOAS1_0003,failed", "line 4.*failed"),
        ('ID,brain\nOAS1_0001,980\nOAS1_0002,"1,020"', "thousands"),
        ("ID;brain;w\nOAS1_0001;3 120,5;1\nOAS1_0002;2.890,25;2", "thousands"),
        ("ID,brain\nx,1001\ny,1002", "No ID"),
        ("ID,brain", "No ID"),
        ("Measure:volume,brain\n0,1001\n1,1002", "No ID"),
        ("Measure:mean,Left-Hippocampus\nOAS1_0001,71.3", "intensities"),
        ("subject,general csf,thalamus\nOAS1_0001,0.81,0.9", "quality scores"),
        ("ID,age,MMSE\nOAS1_0001,70,29", "no measures of brain structures"),
    ],
)
def test_a_table_that_could_mislead_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text, sessions=SESSIONS | {"1": ""})
