"""Whether the default repair is sound on data other than Adult, from 25 to 5,000 research rows.

Each case is the mean of five random splits. Recoverability is the AUC, on rows that the plan was
not fitted to, of scikit-learn's boosted trees, where under 0.5 counts as 0.5. No size may leave
the group easier to tell than it was, by more than the 0.005 of the classifier's own noise. A fit
that is refused counts as unrepaired. So that doing nothing cannot pass, the largest size must
remove most of what could be told. For contrast, a note gives one split with `smoothing: 0`.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.harness import Figure, public_data
from benchmarks.repair import damage_to, encoded, fit_plan, repaired
from evenhand.errors import InvalidInput

SPLITS = 5
SIZES = (25, 50, 100, 250, 500, 2_000, 5_000)
ARCHIVE_ROWS = 8_000
NOISE = 0.005
FAIR = "Already fair"


def measure() -> Iterator[Figure]:
    for name, rows in cases():
        yield from _case(name, rows)


def _case(name: str, rows: pl.DataFrame) -> Iterator[Figure]:
    sizes = [size for size in SIZES if size <= len(rows) / 2]
    features = rows.drop("group").columns
    splits = [rows.sample(fraction=1, shuffle=True, seed=seed) for seed in range(SPLITS)]
    archives = [split[sizes[-1] :] for split in splits]
    unrepaired = [_recoverability(archive, features) for archive in archives]

    def outcome(split: int, size: int, smoothing: float | str) -> tuple[float, float, bool]:
        """Recoverability, the mean damage, and whether the fit was refused."""
        spec = {"sensitive": ["group"], "features": features, "smoothing": smoothing}
        archive = archives[split]
        try:
            after = repaired(fit_plan(splits[split][:size], spec), archive)
        except InvalidInput as error:
            if "needs more rows" not in str(error):
                raise
            return unrepaired[split], 0, True
        cost = float(np.mean([damage_to(archive[column], after[column]) for column in features]))
        return _recoverability(after, features) if cost else unrepaired[split], cost, False

    before = float(np.mean(unrepaired))
    found = [[outcome(split, size, "auto") for split in range(SPLITS)] for size in sizes]
    aucs, costs, refused = np.mean(found, axis=1).T
    by_size = ", ".join(f"{size:,}: {auc:.3f}" for size, auc in zip(sizes, aucs, strict=True))
    note = (
        f"unrepaired {before:.3f}; {by_size}; {round(refused.sum() * SPLITS)} fits refused; "
        f"`smoothing: 0` at 100 rows: {outcome(0, 100, 0)[0]:.3f}"
    )
    rise = float(aucs.max() - before)
    yield Figure(f"{name}: the worst size's rise", rise, "AUC", at_most=NOISE, note=note)
    if name == FAIR:
        yield Figure(f"{name}: the worst size", float(aucs.max()), "AUC", at_most=0.52)
    else:
        yield Figure(
            f"{name}: what is left above guessing at {sizes[-1]:,} rows",
            float(100 * (aucs[-1] - 0.5) / (before - 0.5)),
            "%",
            at_most=50,
            note=f"for a mean damage of {costs[-1]:.2f}",
        )


def cases() -> Iterator[tuple[str, pl.DataFrame]]:
    """A name, and rows with a `group` and features."""
    compas = pl.read_csv(public_data() / "data/compas.csv")
    scores = ["age", "priors_count", "decile_score", "c_charge_degree"]
    yield "COMPAS", compas.select(*scores, group=pl.col("race") == "Caucasian")
    german = pl.read_csv(public_data() / "data/german.csv")
    credit = ["duration", "credit-amount", "employment-since", "housing", "purpose"]
    yield "German", german.select(*credit, group=pl.col("age") > 25)
    for shape in ("One score", "Normal", "Heavy-tailed", "Spiked counts", "Categories", FAIR):
        yield shape, _made_up(shape, SIZES[-1] + ARCHIVE_ROWS)


def _made_up(shape: str, rows: int) -> pl.DataFrame:
    """Related features, which differ between the groups in level, spread and relation."""
    rng = np.random.default_rng(0)
    group = rng.random(rows) < 0.35
    apart = group * (shape != FAIR)
    shared = rng.normal(size=rows) * (0.9 - 0.5 * apart)
    z = rng.normal(size=(3, rows)) * 0.7 + shared + np.outer([0.6, 0.3, -0.4], apart)
    counts = np.where(np.abs(z) < 0.5, 20, np.rint(20 + 8 * z).clip(0))
    levels = [
        np.digitize(scores, np.linspace(-2, 2, count - 1)).astype(str)
        for scores, count in zip(z, (3, 8, 40), strict=True)
    ]
    labels = [np.char.add("level ", codes) for codes in levels]
    columns = {
        "One score": [z[0]],
        "Normal": list(z),
        "Heavy-tailed": [np.exp(z[0]), np.exp(1.5 * z[1]), np.where(z[2] > 0.7, np.exp(z[2]), 0)],
        "Spiked counts": list(counts),
        "Categories": labels,
        FAIR: [z[0], counts[1], labels[2]],
    }[shape]
    return pl.DataFrame({"group": group, **dict(zip("xyz", columns, strict=False))})


def _recoverability(rows: pl.DataFrame, features: list[str]) -> float:
    (x, categorical), y = encoded(rows, features), rows["group"].to_numpy()
    trees = HistGradientBoostingClassifier(
        learning_rate=0.2, max_iter=30, categorical_features=categorical, random_state=0
    ).fit(x[::2], y[::2])
    return max(float(roc_auc_score(y[1::2], trees.decision_function(x[1::2]))), 0.5)
