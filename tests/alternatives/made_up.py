"""Applicants whose `place` tells much of their group, and whose `skill` depends on it."""

import numpy as np
import polars as pl

import evenhand

FEATURES = ["skill", "place", "debt", "trade"]
SPEC = {
    "sensitive": ["group"],
    "features": FEATURES,
    "outcome": {"column": "repaid", "favorable": 1},
    "rule": "demographic_parity",
}


def applicants(rows, leads=(0, 1), *, shares=None, seed=0):
    """Group k, named `g0`, `g1` and so on, has `leads[k]` more skill."""
    random = np.random.default_rng(seed)
    group = random.choice(len(leads), rows, p=shares)
    place = np.where(random.random(rows) < 0.7, group, random.integers(len(leads), size=rows))
    skill, debt = random.normal(np.take(leads, group)), random.exponential(1, rows)
    trade = random.integers(3, size=rows)
    merit = 1.5 * (skill - np.mean(leads)) - 0.5 * debt + 0.4 * trade
    return pl.DataFrame(
        {
            "group": [f"g{code}" for code in group],
            "place": [f"p{code}" for code in place],
            "trade": np.array(["crafts", "farming", "retail"])[trade],
            "skill": skill,
            "debt": debt,
            "merit": merit,
            "approved": (merit + random.normal(0, 0.3, rows) > 0.3).astype(int),
            "repaid": (merit + random.logistic(size=rows) > 0).astype(int),
        }
    )


def search(frame, **fields):
    return evenhand.alternatives(frame, **SPEC | fields)


def gap_of(rows, rule="demographic_parity"):
    """Of a plan's decisions, by plain counting."""
    outcomes = {"demographic_parity": [[0, 1]], "equal_opportunity": [[1]]}.get(rule, [[0], [1]])
    rates = (
        rows.filter(pl.col("repaid").is_in(among))
        .group_by("group")
        .agg(pl.col("adjusted_decision").mean())["adjusted_decision"]
        for among in outcomes
    )
    return max(each.max() - each.min() for each in rates)
