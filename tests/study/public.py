"""The thesis's three data sets, each with the spec of its study."""

import polars as pl

COMPAS_FEATURES = ["sex", "age", "age_cat", "juv_fel_count", "juv_misd_count", "juv_other_count"]
COMPAS_FEATURES += ["priors_count", "c_charge_degree", "score_text", "v_score_text"]
DESIGNS = {
    "german": {
        "sensitive": [{"column": "sex", "reference": "male"}],
        "outcome": {"column": "risk", "favorable": "good"},
        "columns": ["checking-account"],
    },
    "compas": {
        "sensitive": [{"column": "race", "reference": "Caucasian", "rest": "Other"}],
        "outcome": {"column": "two_year_recid", "favorable": 0},
        "columns": ["age", "score_text"],
        "features": COMPAS_FEATURES,
    },
    "adult": {
        "sensitive": [{"column": "sex", "reference": "Male"}],
        "outcome": {"column": "income", "favorable": ">50K"},
        "columns": ["age", "relationship"],
    },
}
NO_FEATURES = {"sex", "personal-status-and-sex", "risk", "income", "fnlwgt"}


def thesis_study(public_data, name):
    frame = pl.read_csv(public_data / "data" / f"{name}.csv")
    features = [column for column in frame.columns if column not in NO_FEATURES]
    return frame, {"kind": "missingness_study", "features": features, **DESIGNS[name]}
