"""Post-processors: the fit beside the same problem stated row by row in CVXPY, whole jobs through
HTTP with their cross-fitting, and held-out quality on public data. Made-up rows have five features.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from fairlearn.postprocessing import ThresholdOptimizer

from benchmarks.harness import Figure, peak_memory, public_data, seconds, service
from evenhand.methods.minimax.scores import fit_scores, group_losses
from tests.minimax.plain import GivenScore, plain_minimax, random_sample
from tests.minimax.specs import ADULT, COMPAS
from tests.support.deployment import Api, Deployment

PROBLEMS = {
    "`subgroup`, per group": ("group_mean_squared_error", False, None),
    "`subgroup`, per group, with Clarabel named": ("group_mean_squared_error", False, "clarabel"),
    "`subgroup`, shared": ("group_mean_squared_error", True, "clarabel"),
    "`instantaneous` on a number, shared": ("absolute_error", True, "clarabel"),
}
FEATURES = [f"x{number}" for number in range(5)]
SPEC = {
    "kind": "postprocess",
    "sensitive": ["group"],
    "features": FEATURES,
    "outcome": {"column": "outcome", "favorable": "yes"},
    "rule": "demographic_parity",
}
JOBS = {
    "`subgroup`": {},
    "`subgroup`, shared": {"coefficients": "shared"},
    "`instantaneous`": {"method": "instantaneous"},
    "`instantaneous`, shared": {"method": "instantaneous", "coefficients": "shared"},
    "`instantaneous` by 12 periods": {"method": "instantaneous", "period": "period"},
    "`instantaneous` on a number": {"method": "instantaneous", "target": "target"},
}


def measure() -> Iterator[Figure]:
    yield from _beside_plain_cvxpy()
    with service() as running:
        yield from _a_million_rows(running)
        for name, spec in (("compas", COMPAS), ("adult", ADULT)):
            yield from _quality(running.api, name, spec)


def _beside_plain_cvxpy() -> Iterator[Figure]:
    sample = random_sample(0, rows=100_000, groups=3, numbers=5)
    for name, (objective, shared, solver) in PROBLEMS.items():
        fit = partial(fit_scores, sample, objective, shared=shared, solver=solver)
        ours = seconds(fit)
        problem = plain_minimax(sample, objective, shared=shared)[0]
        plain = seconds(partial(problem.solve, solver="CLARABEL"), repeats=1, warmups=0)
        ratio = group_losses(sample, fit()(sample), objective).max() / problem.value
        note = f"{ours:.3f} s against {plain:.1f} s; objectives differ by {abs(ratio - 1):.0e}"
        name = f"100,000 rows, {name}: speed-up over plain CVXPY"
        yield Figure(name, plain / ours, "x", at_least=30, note=note)


def _a_million_rows(running: Deployment) -> Iterator[Figure]:
    sample = random_sample(0, rows=1_000_000, groups=10, numbers=5, periods=12)
    frame = pl.DataFrame(
        {
            "group": np.array(list("abcdefghij"))[sample.group],
            **dict(zip(FEATURES, sample.values.T, strict=True)),
            "outcome": np.where(sample.favorable, "yes", "no"),
            "target": sample.target,
            "period": sample.period,
        }
    ).sample(fraction=1, shuffle=True, seed=0)
    api = running.api
    spec = SPEC | {"dataset": api.upload(frame)}
    with peak_memory(running.compute_children()) as peak:
        plan = api.run(spec)["result"]["plan"]
    for name, fields in JOBS.items():
        taken = seconds(partial(api.run, spec | fields), repeats=3, warmups=0)
        yield Figure(f"A million rows in ten groups, {name}", taken, "s", at_most=3)
    yield Figure("Peak memory of the first", peak.gigabytes, "GB")
    one_row = partial(api.post, f"/v1/plans/{plan}/transform", json=frame.head(1).to_dicts())
    taken = seconds(lambda: one_row().raise_for_status(), repeats=200)
    yield Figure("One row through the transform route", 1000 * taken, "ms", at_most=5)


def _quality(api: Api, name: str, spec: dict) -> Iterator[Figure]:
    frame = pl.read_csv(public_data() / f"data/{name}.csv")
    for column, values in spec.get("where", {}).items():
        frame = frame.filter(pl.col(column).is_in(values))
    title = {"compas": "COMPAS", "adult": "Adult"}[name]
    spec = spec | {"kind": "postprocess", "rule": "demographic_parity"}
    dataset = api.upload(frame)
    for method in ("subgroup", "instantaneous"):
        held_out = api.run(spec | {"dataset": dataset, "method": method})["result"]["held_out"]
        old, new = (held_out[side]["auc"]["value"] for side in ("before", "after"))
        label, note = f"{title}, `{method}`: held-out", f"{new:.3f} against {old:.3f}"
        yield Figure(
            f"{label} AUC minus logistic regression's", new - old, at_least=-0.02, note=note
        )
        gap = held_out["after"]["demographic_parity"]["value"]
        yield Figure(f"{label} IND under `demographic_parity`", gap, at_most=0.03)

    ours, theirs = np.mean([_beside_fairlearn(api, frame, spec, seed) for seed in range(5)], axis=0)
    # Two standard errors of an accuracy near one half on the test rows of all five splits.
    noise = 1 / np.sqrt(5 * len(frame) / 2)
    yield Figure(
        f"{title}: accuracy minus `ThresholdOptimizer`'s on the same scores, five half splits",
        ours[0] - theirs[0],
        at_least=-round(noise, 3),
        note=f"Parity gap {ours[1]:.3f} against {theirs[1]:.3f}",
    )


def _beside_fairlearn(api: Api, frame: pl.DataFrame, spec: dict, seed: int) -> list[list[float]]:
    """Our accuracy and parity gap on a random half of the rows, then Fairlearn's."""
    frame, half = frame.sample(fraction=1, shuffle=True, seed=seed), len(frame) // 2
    job = api.run(spec | {"dataset": api.upload(frame.head(half))})
    moved = api.run(
        {"kind": "transform", "dataset": api.upload(frame), "plan": job["result"]["plan"]}
    )
    decided = api.download(moved["result"]["dataset"])
    scores = decided.select("adjusted_score").to_numpy()
    group = frame[job["spec"]["sensitive"][0]["column"]].to_numpy()
    outcome = (frame[spec["outcome"]["column"]] == spec["outcome"]["favorable"]).to_numpy()
    peer = ThresholdOptimizer(estimator=GivenScore(), predict_method="predict")
    peer.fit(scores[:half], outcome[:half].astype(int), sensitive_features=group[:half])
    return [
        [
            np.mean(decisions[half:] == outcome[half:]),
            np.ptp([decisions[half:][group[half:] == each].mean() for each in np.unique(group)]),
        ]
        for decisions in (
            decided["adjusted_decision"].to_numpy(),
            peer.predict(scores, sensitive_features=group, random_state=seed),
        )
    ]
