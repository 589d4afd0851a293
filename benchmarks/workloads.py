"""Made-up insurance claims, and a spec of every kind for them. No method was tuned to these."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

SEED = 4177
FEATURES = ("age", "income", "amount", "prior_claims", "occupation", "channel")
OUTCOME = {"column": "valid", "favorable": "yes"}
PREDICTION = {"column": "paid", "favorable": "yes"}
LAST_DAY = np.datetime64("2025-12-31")


def _long_tail(random: np.random.Generator, prefix: str, levels: int, rows: int) -> pl.Series:
    """By Zipf's law."""
    shares = 1 / np.arange(1, levels + 1)
    names = pl.Series([f"{prefix} {level}" for level in range(levels)])
    return names.gather(random.choice(levels, rows, p=shares / shares.sum()))


def _blanked(values: Any, is_blank: np.ndarray) -> pl.Series:
    return pl.Series(values).set(pl.Series(is_blank), None)


def _either(flags: np.ndarray, true: str, false: str) -> pl.Series:
    return pl.Series([false, true]).gather(flags.astype(np.int32))


def claims(rows: int, *, occupations: int = 60, regions: int = 5, extra: int = 0) -> pl.DataFrame:
    """Skewed numbers, categories with a long tail, blanks, an id and a date."""
    random = np.random.default_rng(SEED)
    female, wealth = random.random(rows) < 0.42, random.normal(size=rows)
    age = np.rint(18 + 70 * random.beta(2 + 0.4 * female, 3.5, rows))
    income = np.exp(10.6 + 0.5 * wealth - 0.15 * female + random.normal(0, 0.3, rows)).round(-1)
    amount = (300 * (1 + random.pareto(1.6, rows)) * np.exp(0.3 * wealth)).round(2)
    prior_claims = random.poisson(2.2 - 0.6 * female) * (random.random(rows) < 0.35)
    merit = 0.5 * wealth + 0.02 * (age - 45) - 0.35 * prior_claims - 0.4 * np.log(amount / 900)
    model = merit - 0.25 * female + random.normal(0, 0.5, rows)
    challenger = merit + random.normal(0, 0.7, rows)
    columns = {
        "claim": "C" + pl.Series(random.permutation(rows)).cast(pl.String).str.zfill(8),
        "filed": LAST_DAY - random.integers(0, 365, rows),
        "sex": _either(female, "female", "male"),
        "region": _long_tail(random, "region", regions, rows),
        "age": age.astype(np.int64),
        "income": _blanked(income.astype(np.int64), random.random(rows) < 0.05 + 0.04 * female),
        "amount": amount,
        "prior_claims": prior_claims,
        "occupation": _long_tail(random, "occupation", occupations, rows),
        "channel": _blanked(
            _either(random.random(rows) < 0.4 + 0.2 * female, "phone", "web"),
            random.random(rows) < 0.02,
        ),
        "score": (1 / (1 + np.exp(-model))).round(4),
        "challenger": (1 / (1 + np.exp(-challenger))).round(4),
        "paid": _either(model > 0, "yes", "no"),
        "valid": _either(merit + random.logistic(0, 0.6, rows) > 0, "yes", "no"),
    }
    return pl.DataFrame(columns | dict(_extra_features(random, extra, female, wealth)))


def _extra_features(
    random: np.random.Generator, count: int, female: np.ndarray, wealth: np.ndarray
) -> Iterator[tuple[str, Any]]:
    """Of every ten, one is a category, two are counts, one has blanks, and three differ by sex."""
    rows = len(female)
    for number in range(count):
        place = number % 10
        level = random.uniform(0, 0.6) * wealth + 0.3 * female * (place in (1, 4, 7))
        if place == 0:
            values = _long_tail(random, "code", 12, rows)
        elif place <= 2:
            values = random.poisson(np.exp(level))
        else:
            values = np.exp(random.normal(level, 0.7)).round(3)
        if place == 9:
            values = _blanked(values, random.random(rows) < 0.02)
        yield f"x{number}", values


def daily_counts(periods: int, offices: int, regions: int) -> pl.DataFrame:
    """Each office's claims by day, with a weekly rhythm and a tenth of the days unreported."""
    random = np.random.default_rng(SEED)
    day, office = np.divmod(np.arange(periods * offices), offices)
    level = 4 + 0.2 * np.sin(2 * np.pi * day / 7) + random.normal(0, 0.01, periods).cumsum()[day]
    return pl.DataFrame(
        {
            "filed": LAST_DAY - periods + day,
            "region": "region " + pl.Series(office % regions).cast(pl.String),
            "office": "office " + pl.Series(office).cast(pl.String),
            "claims": random.poisson(np.exp(level + random.normal(0, 0.1, offices)[office])),
        }
    ).filter(random.random(len(day)) < 0.9)


@dataclass(frozen=True)
class Shape:
    name: str
    rows: int
    series: tuple[int, int, int]
    """The forecast's periods, offices and regions."""
    features: int = len(FEATURES)
    occupations: int = 60
    groups: int | None = None
    """So many regions are the groups, in place of the two sexes."""

    def frames(self) -> dict[str, pl.DataFrame]:
        """By the names that `source` gives."""
        extra, regions = self.features - len(FEATURES), self.groups or 5
        return {
            "claims": claims(self.rows, occupations=self.occupations, regions=regions, extra=extra),
            "series": daily_counts(*self.series),
        }

    def spec(self, kind: str) -> dict[str, Any]:
        """`transform` applies the plan `claims`, which `repair` learns."""
        features = [*FEATURES, *(f"x{n}" for n in range(self.features - len(FEATURES)))]
        sex, region = (
            {"column": "sex", "reference": "male"},
            {"column": "region", "reference": "region 0"},
        )
        groups = {"sensitive": [region if self.groups else sex]}
        described = groups | {"features": features}
        labelled = described | {"outcome": OUTCOME}
        decided = labelled | {"prediction": PREDICTION}
        parity, twice = {"rule": "demographic_parity"}, {"repetitions": 2}
        specs = {
            "audit": decided | {"sensitive": [sex, region], "score": _score("score")},
            "scan": {"features": features, "prediction": PREDICTION},
            "compare": groups
            | {"outcome": OUTCOME, "models": [_model("score"), _model("challenger")]},
            "adjusted_gap": groups | {"outcome": PREDICTION, "controls": features},
            "alternatives": decided | parity | {"max_gap": 0.05},
            "repair": described | {"name": "claims", "id_column": "claim"},
            "transform": {"plan": "claims"},
            "repair_study": described | twice | {"research_sizes": [200, 500]},
            "postprocess": decided | parity,
            "postprocess_study": labelled | parity | twice | {"train_sizes": [0.25, 0.5]},
            "rebalance": labelled | {"method": "massage"},
            "forecast": {
                "sensitive": ["region"],
                "trajectory": "office",
                "period": "filed",
                "value": "claims",
                "horizon": 14,
            },
            "missingness_audit": labelled,
            "ampute": groups | {"columns": ["age", "occupation"], "mechanism": "mar"},
            "impute": described,
            "missingness_study": labelled
            | twice
            | {
                "columns": ["age", "amount"],
                "mechanisms": ["mar"],
                "treatments": ["listwise", "regression"],
                "models": ["logistic"],
            },
            "monitor": groups
            | {
                "id_column": "claim",
                "time_column": "filed",
                "period": "week",
                "outcome": OUTCOME,
                "prediction": PREDICTION,
                "checks": [{"metric": "disparate_impact", "min": 0.8}],
                "features": features,
            },
        }
        return specs[kind] if kind == "monitor" else {"kind": kind, **specs[kind]}


def source(kind: str) -> str:
    return "series" if kind == "forecast" else "claims"


def _score(column: str) -> dict[str, Any]:
    return {"column": column, "favorable": "high"}


def _model(column: str) -> dict[str, Any]:
    prediction = {"column": column, "favorable_above": 0.5}
    return {"name": column, "prediction": prediction, "score": _score(column)}
