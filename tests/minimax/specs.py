from evenhand.tables import Table

COMPAS = {
    "where": {"race": ["African-American", "Caucasian"]},
    "sensitive": [{"column": "race", "reference": "Caucasian"}],
    "features": ["priors_count", "age", "decile_score"],
    "outcome": {"column": "two_year_recid", "favorable": 0},
    "rule": "base_rate",
}
ADULT = {
    "sensitive": ["sex"],
    "features": ["age", "hours-per-week", "education-num"],
    "outcome": {"column": "income", "favorable": ">50K"},
    "rule": "base_rate",
}
HIRING = {
    "sensitive": [{"column": "sex", "reference": "male"}],
    "features": ["experience", "test_score", "degree"],
    "outcome": {"column": "hired", "favorable": "yes"},
    "rule": "demographic_parity",
}
SCORED = {
    **HIRING,
    "features": [],
    "score": {"column": "score", "favorable": "high", "probability": True},
}


def applied(plan, frame, *, seed=0, on_unknown="fail"):
    batch = Table(frame)
    return plan.transform(batch, seed=seed, on_unknown=on_unknown).onto(batch)
