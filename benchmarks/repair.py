"""How well a repair hides the group, with default settings, as the mean of five random splits.

Adult's 45,222 complete rows are repaired by sex, given whether `education-num` is above 9. The
plan is fitted to the research rows, and all figures are of the other rows. Recoverability is the
AUC of scikit-learn's `HistGradientBoostingClassifier`, which Evenhand does not use, trained on two
thirds of each stratum and scored on the rest. The peers are fitted within each stratum. A row is
implausible if it holds a pair of category values that no research row has.

With `outcome`, there are 25,000 research rows, `capital-gain` as an eighth feature, and no `given`.
The same classifier learns the income from the repaired research rows, and decides the others.

COMPAS and German are split in half. A feature's sampling noise is the standard deviation of its
`distance` over the splits, before and after together.
"""

import tempfile
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy.stats import ks_2samp
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.harness import Figure, public_data
from benchmarks.repair_peers import Peer, peers
from evenhand.analyses.kind import run_locally
from evenhand.analyses.outputs import Outputs
from evenhand.analyses.repair import KIND
from evenhand.plans.apply import Transform
from evenhand.plans.plan import Plan
from evenhand.tables import Table

SPLITS = 5
TWO = ["age", "hours-per-week"]
SEVEN = ["relationship", "marital-status", "occupation", "workclass", *TWO, "education-num"]
ADULT = {"sensitive": ["sex"], "given": [{"column": "education-num", "cuts": [9]}]}


def read_adult() -> pl.DataFrame:
    return pl.read_csv(public_data() / "data/adult.csv", null_values=["?", ""]).drop_nulls()


def measure() -> Iterator[Figure]:
    adult = read_adult().with_columns(college=pl.col("education-num") > 9)
    yield from _case("Age and hours", adult, TWO, 10_000, 0.53, [0.2, 0.35])
    yield from _case("Age and hours, 1,000 research rows", adult, TWO, 1_000, 0.60, [0.3, 0.45])
    yield from _case("Seven mixed features", adult, SEVEN, 10_000, 0.555, [0.3] * 4 + [0.45] * 3)
    yield from _with_outcome(adult)
    with peers() as others:
        for name, peer in others.items():
            aucs = [_recoverability(_by_peer(peer, *pair), TWO) for pair in _splits(adult, 10_000)]
            yield Figure(f"Age and hours by {name}: recoverability", float(np.mean(aucs)), "AUC")
    yield from _other_data()


def _splits(rows: pl.DataFrame, research: int) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    for seed in range(100, 100 + SPLITS):
        shuffled = rows[np.random.default_rng(seed).permutation(len(rows))]
        yield shuffled[:research], shuffled[research:]


def fit_plan(research: pl.DataFrame, spec: dict[str, Any]) -> Plan:
    with tempfile.TemporaryDirectory() as folder:
        outputs = Outputs(Path(folder))
        return outputs.plans[run_locally(KIND, spec, Table(research), outputs).plan]


def repaired(plan: Plan, rows: pl.DataFrame, *, seed: int = 1) -> pl.DataFrame:
    return Transform(plan, Table(rows), seed=seed, on_unknown="keep").whole()


def _case(
    name: str, adult: pl.DataFrame, features: list[str], rows: int, auc: float, limits: list[float]
) -> Iterator[Figure]:
    aucs, damages, implausible = [], [], []
    for research, archive in _splits(adult, rows):
        after = repaired(fit_plan(research, ADULT | {"features": features}), archive)
        implausible.append([_implausible(each, research, features) for each in (archive, after)])
        aucs.append(_recoverability(after, features))
        damages.append([damage_to(archive[column], after[column]) for column in features])
    note = f"unrepaired {_recoverability(archive, features):.3f}"
    yield Figure(f"{name}: recoverability", float(np.mean(aucs)), "AUC", at_most=auc, note=note)
    for column, damage, limit in zip(features, np.mean(damages, axis=0), limits, strict=True):
        unit = "changed" if adult[column].dtype == pl.String else "sd"
        yield Figure(f"{name}: damage to {column}", float(damage), unit, at_most=limit)
    if features == SEVEN:
        was, now = np.mean(implausible, axis=0)
        note = f"unrepaired {was:.3f}%"
        yield Figure(f"{name}: implausible rows", float(now), "%", at_most=0.1, note=note)


def _with_outcome(adult: pl.DataFrame) -> Iterator[Figure]:
    features, figures = [*SEVEN, "capital-gain"], []
    outcome = {"column": "income", "favorable": ">50K"}
    for research, archive in _splits(adult, 25_000):
        plan = fit_plan(research, {"sensitive": ["sex"], "features": features, "outcome": outcome})
        training, after = repaired(plan, research, seed=2), repaired(plan, archive)
        decided, again = _decisions(features, training, after, repaired(plan, archive, seed=3))
        (unrepaired,) = _decisions(features, research, archive)
        figures.append(
            [
                *_quality(decided, archive),
                *_quality(unrepaired, archive),
                100 * np.mean(decided != again),
                _recoverability(after.with_columns(college=True), features),
                _implausible(after, research, features),
            ]
        )
    accuracy, impact, was, ratio, redrawn, auc, implausible = np.mean(figures, axis=0).tolist()
    name = "Eight features with `outcome`"
    yield Figure(f"{name}: accuracy", accuracy, "", at_least=0.825, note=f"unrepaired {was:.3f}")
    yield Figure(f"{name}: impact ratio", impact, "", at_least=0.95, note=f"unrepaired {ratio:.3f}")
    yield Figure(f"{name}: decisions that change with the seed", redrawn, "%", at_most=7)
    yield Figure(f"{name}: recoverability", auc, "AUC", at_most=0.555)
    yield Figure(f"{name}: implausible rows", implausible, "%", at_most=0.1)


def _decisions(
    features: list[str], training: pl.DataFrame, *batches: pl.DataFrame
) -> list[np.ndarray]:
    x, categorical = encoded(pl.concat([training, *batches]), features)
    model = HistGradientBoostingClassifier(categorical_features=categorical, random_state=0)
    model.fit(x[: len(training)], (training["income"] == ">50K").to_numpy())
    return np.split(model.predict(x[len(training) :]), len(batches))


def _quality(decided: np.ndarray, rows: pl.DataFrame) -> tuple[float, float]:
    """The accuracy, and the lower selection rate over the higher."""
    is_male = (rows["sex"] == "Male").to_numpy()
    low, high = sorted([decided[is_male].mean(), decided[~is_male].mean()])
    return np.mean(decided == (rows["income"] == ">50K").to_numpy()), low / high


def _implausible(rows: pl.DataFrame, research: pl.DataFrame, features: list[str]) -> float:
    """In per cent."""
    plausible = rows
    for pair in combinations([c for c in features if rows[c].dtype == pl.String], 2):
        plausible = plausible.join(research, on=pair, how="semi")
    return 100 * (1 - len(plausible) / len(rows))


def encoded(rows: pl.DataFrame, features: list[str]) -> tuple[np.ndarray, list[bool]]:
    x = rows.select(features).with_columns(pl.col(pl.String).rank("dense")).to_numpy()
    return x, [rows[column].dtype == pl.String for column in features]


def _recoverability(rows: pl.DataFrame, features: list[str]) -> float:
    total = 0.0
    for stratum in rows.partition_by("college"):
        x, categorical = encoded(stratum, features)
        y, cut = (stratum["sex"] == "Male").to_numpy(), len(stratum) * 2 // 3
        model = HistGradientBoostingClassifier(categorical_features=categorical, random_state=0)
        scores = model.fit(x[:cut], y[:cut]).decision_function(x[cut:])
        total += roc_auc_score(y[cut:], scores) * len(stratum) / len(rows)
    return total


def damage_to(before: pl.Series, after: pl.Series) -> float:
    old, new = before.to_numpy(), after.to_numpy()
    if before.dtype == pl.String:
        return float(np.mean(old != new))
    return float(np.sqrt(np.mean((new - old) ** 2)) / old.std())


def _by_peer(peer: Peer, research: pl.DataFrame, archive: pl.DataFrame) -> pl.DataFrame:
    def arguments(rows: pl.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
        features = pd.DataFrame({column: rows[column].to_numpy() for column in TWO})
        return features, pd.Series(rows["sex"].to_list(), name="sex", dtype="category")

    parts = []
    for college in (False, True):
        batch = archive.filter(college=college)
        moved = peer(*arguments(research.filter(college=college)))(*arguments(batch))
        parts.append(batch.with_columns(pl.Series(c, moved[c].to_numpy()) for c in TWO))
    return pl.concat(parts)


def _other_data() -> Iterator[Figure]:
    compas = pl.read_csv(public_data() / "data/compas.csv")
    compas = compas.with_columns(race=pl.col("race") == "Caucasian")
    german = pl.read_csv(public_data() / "data/german.csv")
    german = german.with_columns(older=pl.col("age") > 25, everyone=True)
    scores = ["age", "priors_count", "decile_score"]
    credit = ["duration", "credit-amount", "employment-since", "housing", "purpose"]
    for name, rows, group, stratum, features in (
        ("COMPAS by race", compas, "race", "c_charge_degree", scores),
        ("COMPAS by sex", compas, "sex", "c_charge_degree", scores),
        ("German by sex", german, "sex", "everyone", [*credit, "age"]),
        ("German by age", german, "older", "everyone", credit),
    ):
        spec = {"sensitive": [group], "given": [stratum], "features": features}
        distances = [
            [
                [_distance(frame, column, group, stratum) for column in features]
                for frame in (archive, repaired(fit_plan(research, spec), archive))
            ]
            for research, archive in _splits(rows, len(rows) // 2)
        ]
        before, after = np.mean(distances, axis=0)
        rises = (after - before) / np.sqrt(np.var(distances, axis=0, ddof=1).sum(axis=0))
        worst = int(rises.argmax())
        yield Figure(
            f"{name}: the worst feature's rise in distance",
            float(rises[worst]),
            "times its noise",
            at_most=2,
            note=f"{features[worst]}, {before[worst]:.3f} to {after[worst]:.3f}; "
            f"the mean of all, {before.mean():.3f} to {after.mean():.3f}",
        )


def _distance(rows: pl.DataFrame, column: str, group: str, stratum: str) -> float:
    total = 0.0
    for part in rows.partition_by(stratum):
        a, b = (members[column].to_numpy() for members in part.partition_by(group))
        if part[column].dtype == pl.String:
            gap = sum(abs(np.mean(a == level) - np.mean(b == level)) for level in {*a, *b}) / 2
        else:
            gap = ks_2samp(a, b, method="asymp").statistic
        total += gap * len(part) / len(rows)
    return total
