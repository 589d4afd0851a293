"""Make holes, treat them, fit models, and see how fairness and accuracy move."""

from evenhand.analyses.kind import Kind, Units, deferred
from evenhand.analyses.missingness_study.result import MissingnessStudyResult
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.analyses.missingness_study.units import Part, Unit, split

KIND = Kind(
    summary="Measure how missing values, and their treatment, move models' fairness and accuracy.",
    spec=MissingnessStudySpec,
    result=MissingnessStudyResult,
    example={
        "kind": "missingness_study",
        "sensitive": [{"column": "sex", "reference": "male"}],
        "outcome": {"column": "hired", "favorable": "yes"},
        "features": ["age", "degree", "department", "experience", "hours", "test_score"],
        "columns": ["experience", "test_score"],
        "treatments": ["listwise", "mode", "regression"],
        "models": ["logistic"],
        "repetitions": 8,
    },
    units=Units(
        unit=Unit,
        part=Part,
        split=split,
        run=deferred(f"{__name__}.trial:run"),
        preview=deferred(f"{__name__}.combine:preview"),
    ),
    combine=deferred(f"{__name__}.combine:combine"),
)
