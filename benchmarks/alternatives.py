"""The accuracy of `alternatives` at a parity gap of 0.03, and the time of a frontier, beside peers.

Each of five splits gives two thirds of the rows to a method, which divides them as it needs, and
counts its decisions on the last third. A held-out gap is never exactly the one asked for, so each
accuracy is moved to a gap of 0.03 along the slope of our own frontier near there. The gap has a
sign: a model that overshoots gets no credit for it beyond a gap of 0. The figures as they were
counted are shown too, with the share selected, which neither method is made to hold.

OxonFair infers the groups, and has LightGBM for both models. It is moved along our slope too.
That might not suit it, so it is also asked for five gaps, and read off its own curve. Fairlearn's
`ExponentiatedGradient` has our own boosting, for the time of one fit.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator

import evenhand
from benchmarks.harness import Figure, installed_aside, public_data, seconds
from evenhand.methods.alternatives.boosting import fit_vector_trees
from evenhand.methods.alternatives.rules import Rates
from evenhand.methods.alternatives.search import constrained
from evenhand.methods.alternatives.training import FOLDS, Training
from evenhand.methods.splits import random_split

GAP, SPLITS = 0.03, 5
ASKED = (0.005, 0.015, GAP, 0.05, 0.08)
ADULT = ["age", "workclass", "education-num", "marital-status", "occupation", "relationship"]
ADULT += ["capital-gain", "capital-loss", "hours-per-week", "native-country"]
COMPAS = ["sex", "age", "juv_fel_count", "juv_misd_count", "juv_other_count", "priors_count"]
COMPAS += ["c_charge_degree"]


@dataclass
class Case:
    name: str
    frame: pl.DataFrame
    """The features, `favorable`, and `ahead`: the group with the higher rate."""
    features: list[str]

    @property
    def spec(self) -> dict:
        return {
            "kind": "alternatives",
            "sensitive": ["ahead"],
            "features": self.features,
            "outcome": {"column": "favorable", "favorable": True},
            "rule": "demographic_parity",
            "max_gap": GAP,
            "new_values": "rare",
        }

    def arrays(self) -> tuple[np.ndarray, ...]:
        """Values with categories as codes, which of them are categories, outcomes and groups."""
        codes = pl.col(pl.String).fill_null("").rank("dense") - 1
        features = self.frame.select(self.features)
        return (
            features.with_columns(codes).to_numpy().astype(float),
            np.array([kind == pl.String for kind in features.dtypes]),
            self.frame["favorable"].to_numpy(),
            self.frame["ahead"].to_numpy().astype(int),
        )


def adult() -> Case:
    frame = pl.read_csv(public_data() / "data/adult.csv", null_values=["?", "NA"])
    favorable, ahead = pl.col("income") == ">50K", pl.col("sex") == "Male"
    return Case("Adult", frame.select(*ADULT, favorable=favorable, ahead=ahead), ADULT)


def compas() -> Case:
    frame = pl.read_csv(public_data() / "data/compas.csv")
    frame = frame.filter(pl.col("race").is_in(["African-American", "Caucasian"]))
    favorable, ahead = pl.col("two_year_recid") == 0, pl.col("race") == "Caucasian"
    return Case("COMPAS", frame.select(*COMPAS, favorable=favorable, ahead=ahead), COMPAS)


def measure() -> Iterator[Figure]:
    with installed_aside("alternatives-peers.txt"):
        yield from accuracy(compas(), 0.567)
        yield from accuracy(adult(), 0.855)
    yield frontier_time(adult())


def accuracy(case: Case, target: float, splits: int = SPLITS) -> Iterator[Figure]:
    values, categorical, favorable, ahead = case.arrays()
    found, slopes, peers = [], [], []
    for split in range(splits):
        test, train = random_split(len(values), len(values) // 3, np.random.default_rng(split))
        job = evenhand.run(case.spec | {"seed": split}, case.frame[train], progress=False)
        ours = job.plan.apply(case.frame[test].select(case.features))[0]["adjusted_decision"]
        peers.append(_oxonfair(values, categorical, favorable, ahead, train, test))
        theirs = peers[-1](GAP)
        found.append([_figures(ours.to_numpy(), favorable[test], ahead[test]), theirs])
        near = [(p.gap, p.accuracy) for p in job.result.frontier if p.gap <= 3 * GAP]
        slopes.append(np.polyfit(*np.transpose(near), 1)[0])
    accuracies, gaps, rates = np.mean(found, axis=0).T
    ours, theirs = accuracies + np.mean(slopes) * (GAP - gaps.clip(0))
    for name, own, gap, rate in zip(("Ours", "OxonFair"), accuracies, gaps, rates, strict=True):
        note = f"at a held-out gap of {gap:.3f}, selecting {rate:.0%}"
        yield Figure(f"{name}: accuracy as counted, {case.name}", own, note=note)
    note = f"by a slope of {np.mean(slopes):.2f}"
    yield Figure(f"Accuracy at a gap of {GAP}, {case.name}", ours, at_least=target, note=note)
    note = f"OxonFair {theirs:.4f}"
    yield Figure(f"The same less OxonFair's, {case.name}", ours - theirs, at_least=0, note=note)
    tried = [np.mean([peer(asked) for peer in peers], axis=0) for asked in ASKED]
    peer_accuracies, peer_gaps, _ = np.transpose(sorted(tried, key=lambda each: each[1]))
    level = np.interp(gaps[0], peer_gaps, peer_accuracies, right=np.nan)
    name = f"Ours less OxonFair's own curve at our held-out gap, {case.name}"
    yield Figure(name, accuracies[0] - level, at_least=0, note=f"OxonFair {level:.4f}")
    # Two standard errors of a mean of five gaps, on the smaller case.
    yield Figure(f"Held-out gap of the chosen, {case.name}", abs(gaps[0]), at_most=GAP + 0.02)


def _figures(decisions, favorable, ahead) -> tuple[float, float, float]:
    gap = decisions[ahead == 1].mean() - decisions[ahead == 0].mean()
    return (decisions == favorable).mean(), gap, decisions.mean()


def _oxonfair(values, categorical, favorable, ahead, train, test) -> Callable[[float], tuple]:
    """From the gap that it is asked for to its figures on the test rows."""
    import oxonfair
    from oxonfair import group_metrics

    tuning, fitting = np.split(train, [len(train) // 4])
    outcome, group = (
        LGBMClassifier(num_leaves=15, n_jobs=1, verbose=-1).fit(
            values[fitting],
            target[fitting],
            categorical_feature=np.flatnonzero(categorical).tolist(),
        )
        for target in (favorable.astype(int), ahead)
    )
    rows = oxonfair.DataDict(favorable[tuning].astype(int), values[tuning], ahead[tuning])
    fair = oxonfair.FairPredictor(outcome, rows, inferred_groups=group)

    @cache
    def figures(asked: float) -> tuple:
        fair.fit(group_metrics.accuracy, group_metrics.demographic_parity, asked)
        decisions = np.asarray(fair.predict({"data": values[test]})) == 1
        return _figures(decisions, favorable[test], ahead[test])

    return figures


class _Boosting(BaseEstimator):
    """One fold of the family `boosting`. It reads row numbers, so that rows are binned once."""

    training: Training

    def fit(self, X, y, sample_weight):
        rows = self.training
        weights = sample_weight / sample_weight.mean() * (rows.folds > 0)
        no_contrasts = np.empty((len(y), 0))
        _, outputs = fit_vector_trees(
            rows.bins, np.asarray(y) == 1, no_contrasts, weights, rows.signs
        )
        self.decisions_ = (outputs[:, 0] > 0).astype(int)
        return self

    def predict(self, X):
        return self.decisions_


def frontier_time(case: Case) -> Figure:
    values, categorical, favorable, ahead = case.arrays()
    rates, folds = Rates.of("demographic_parity", ahead, favorable), np.arange(len(ahead)) % FOLDS

    def training() -> Training:
        return Training(values, categorical, 0 * categorical, favorable, ahead, rates, folds)

    ours = seconds(lambda: constrained(training(), "boosting", GAP), repeats=3)
    _Boosting.training = training()
    peer = ExponentiatedGradient(_Boosting(), DemographicParity(difference_bound=GAP))
    started = time.perf_counter()
    peer.fit(np.arange(len(ahead))[:, None], favorable.astype(int), sensitive_features=ahead)
    theirs = time.perf_counter() - started
    note = f"{ours:.2f} s, against {theirs:.1f} s and {peer.n_oracle_calls_} fits"
    name = "Adult's frontier over one `ExponentiatedGradient` fit"
    return Figure(name, ours / theirs, at_most=0.2, note=note)
