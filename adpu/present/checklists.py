"""What a run can answer of two reporting guidelines, by their own item numbers.

They are TRIPOD+AI (Collins et al., BMJ 2024) and CLAIM (Tejani et al., Radiology: AI 2024).
"""

from adpu.evaluate.summary import EvaluationSummary, Summary
from adpu.present.methods import methods_sentences
from adpu.present.tables import TextTable
from adpu.settings import Settings

_YOURS = "Yours to add."


def checklist(settings: Settings, summary: Summary) -> TextTable:
    said, cohort, repeats = (
        methods_sentences(settings, summary),
        summary.cohort,
        len(summary.repeats),
    )
    size = f"{cohort.participants:,} people, of whom {cohort.diagnosed:,} are diagnosed."
    missing = (
        f"{cohort.participants - cohort.with_stage:,} people have no stage, and count in no figure "
        "that needs one. Table 1 counts missing ages and sexes."
    )
    splits = f"{repeats} different splits were trained." if repeats else "One split was trained."
    subgroups = "See Age and other confounds." if summary.confounds else "No subgroup was compared."
    external = "None in this run; adpu evaluate does it on another cohort."
    updating = "The model was adapted here; see At this site." if summary.frozen else "None."
    rows = [
        ("Title, abstract, background and aims", "1–4", "1–6", _YOURS),
        ("Data sources, dates and setting", "5a, 5b, 6a", "7, 13", _YOURS),
        ("Eligibility", "6b", "8", said["eligibility"]),
        ("Preprocessing and predictors", "7, 9a, 9b, 12b", "9, 10", said["preprocessing"]),
        ("De-identification", "", "11", _YOURS),
        (
            "Outcome and reference standard",
            "8a",
            "14",
            f"{said['reference']} {said.get('audit', '')}",
        ),
        ("Who rated it, and how blindly", "8b, 8c", "15–18", _YOURS),
        ("Sample size", "10, 21", "21", f"{size} Why that is enough is yours to add."),
        ("Missing data", "11", "12", missing),
        ("Partitions, and their level", "12a", "19, 20, 32", said["partitions"]),
        ("Model and initialisation", "12c, 22", "22, 24", said["model"]),
        ("Training, and class imbalance", "12c, 13", "25", f"{said['training']} {said['prior']}"),
        ("Final model, output and threshold", "12g, 15", "26, 27", said["selection"]),
        ("Measures and their uncertainty", "12e", "28, 29", said["statistics"]),
        ("Robustness", "", "30", splits),
        ("Fairness and heterogeneity", "12d, 14, 23b", "", subgroups),
        ("Explanation", "", "31", "adpu explain makes the maps; this report rests on none."),
        (
            "External testing",
            "16",
            "33",
            "This is one." if isinstance(summary, EvaluationSummary) else external,
        ),
        ("Model updating", "12f, 24", "", updating),
        ("Flow and characteristics", "20a, 20b", "35, 36", "See Who was studied."),
        ("Performance", "23a", "37, 38", "See How well it ranks, and Who is flagged."),
        ("Software", "18f", "23, 43", "See Versions and fingerprints."),
        (
            "Ethics, registration, funding and patients' part",
            "17, 18a–18e, 19",
            "34, 42, 44",
            _YOURS,
        ),
        (
            "Failures, limitations and implications",
            "25–27",
            "39–41",
            "Start from What limits them.",
        ),
    ]
    return TextTable(["Topic", "TRIPOD+AI", "CLAIM", "In this run"], rows)
