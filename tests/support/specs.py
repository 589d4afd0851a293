"""Specs on the made-up data, for tests that care about the service and not the numbers."""

from evenhand.analyses import KINDS


def example(kind, dataset, **changes):
    return {"kind": kind, "dataset": dataset, **KINDS[kind].example, **changes}


def repair(dataset, **changes):
    spec = {"sensitive": ["sex"], "features": ["experience", "hours"]}
    return {"kind": "repair", "dataset": dataset, **spec, **changes}


def study(dataset, repetitions):
    """Many short units."""
    return {
        "kind": "missingness_study",
        "dataset": dataset,
        "sensitive": ["sex"],
        "outcome": {"column": "hired", "favorable": "yes"},
        "features": ["experience", "hours", "test_score", "degree"],
        "columns": ["experience"],
        "mechanisms": ["mcar"],
        "treatments": ["mode"],
        "models": ["logistic"],
        "repetitions": repetitions,
    }


def comparable(result):
    """A result less what may differ between two runs of one spec."""
    if isinstance(result, dict):
        return {key: comparable(value) for key, value in result.items() if key != "timings"}
    if isinstance(result, list):
        return [comparable(value) for value in result]
    if isinstance(result, str) and result.startswith(("data_", "plan_")) and len(result) == 25:
        return result[:4]
    return result
