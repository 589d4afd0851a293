"""What the chosen model goes by: its features' weights, its proxies, and a tree's own rules."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evenhand.analyses.alternatives.result import FeatureWeight, Leaf, Proxies
from evenhand.analyses.alternatives.sample import Sample
from evenhand.methods.alternatives.search import plain
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.binning import shares_by_bin
from evenhand.methods.learners.models import LEAF, Predictor, TreeModel
from evenhand.methods.metrics.placements import area_under_curve
from evenhand.methods.splits import sample_rows
from evenhand.words import series

SHUFFLED_ROWS, ADJUSTED_ROWS = 2_000, 20_000


class Fitted(NamedTuple):
    """A candidate's model, and which of the sample's columns it reads."""

    predictor: Predictor
    columns: Flags

    def scores(self, values: Floats) -> Floats:
        """(n,) log odds, or a tree's labels."""
        design = self.predictor.encoding.apply(values[:, self.columns])
        return self.predictor.model.decision_function(design)

    def decide(self, values: Floats) -> Flags:
        return self.predictor.predict(values[:, self.columns]) > 0.5


def reliance(
    sample: Sample, ordinary: Fitted, chosen: Fitted, rng: np.random.Generator
) -> tuple[list[FeatureWeight], Proxies]:
    """Against the `ordinary` model of the same family, on held-out rows."""
    rows = sample_rows(len(sample.held_out), ADJUSTED_ROWS, rng)
    values, groups = sample.held_out_values[rows], sample.groups[sample.held_out[rows]]
    adjustment = chosen.scores(values) - ordinary.scores(values)
    compared = np.intersect1d(sample.rates.groups, groups)
    raised = compared[np.argmax([adjustment[groups == code].mean() for code in compared])]

    members = sample.training.groups == raised
    free = np.zeros_like(sample.training.monotone)
    telling = replace(sample.training, outcome=members, monotone=free, selection_rate=None)
    telling = telling.without(~chosen.columns)
    design = telling.encoding.apply(values[:, chosen.columns])
    recovered = plain(telling, "boosting").model().predict(design)
    proxies = Proxies(
        group=sample.rows.groups.labels[raised],
        adjustment_auc=_auc(adjustment, groups == raised),
        features_auc=_auc(recovered, groups == raised),
    )

    few = values[:SHUFFLED_ROWS]
    decided = [(model, model.decide(few)) for model in (ordinary, chosen)]
    shuffled, weights = few[rng.permutation(len(few))], []
    for place, feature in enumerate(sample.features):
        mixed = np.where(sample.origins == place, shuffled, few)
        was, now = (float(np.mean(model.decide(mixed) != own)) for model, own in decided)
        alone = shares_by_bin(
            sample.training.values[:, place],
            members,
            values[:, place],
            categorical=bool(feature.levels),
        )
        auc = _auc(alone, groups == raised)
        weights.append(FeatureWeight(column=feature.column, before=was, after=now, proxy_auc=auc))
    return sorted(weights, key=lambda each: each.before - each.after), proxies


def _auc(scores: Floats, members: Flags) -> float:
    return area_under_curve(scores[members], scores[~members])


def leaves(sample: Sample, fitted: Fitted) -> list[Leaf]:
    """A tree in the table's own words. A split whose leaves all agree is left out."""
    tree, encoding = fitted.predictor.model, fitted.predictor.encoding
    assert isinstance(tree, TreeModel)
    origins = sample.origins[fitted.columns]
    numbers = origins[~encoding.categorical]
    indicators = [
        (sample.features[place], code)
        for place, codes in zip(origins[encoding.categorical], encoding.levels, strict=True)
        for code in codes
    ]

    def sides(term: int, threshold: float) -> tuple[str, str]:
        if term > len(numbers):
            feature, code = indicators[term - len(numbers) - 1]
            value = [*map(repr, feature.categories or ()), "blank"][min(code, feature.levels)]
            words = f"{feature.column} is not {value}", f"{feature.column} is {value}"
            # A number's flag has an indicator for "not blank" too.
            return words if feature.levels or code else (words[1], words[0])
        name, fill = sample.features[numbers[term - 1]].column, sample.fills[numbers[term - 1]]
        cut = encoding.centre[term - 1] + encoding.scale[term - 1] * threshold
        is_date = sample.rows.table.describe(name).type == "date"
        written = sample.rows.table.spell(name, np.floor(cut)) if is_date else f"{cut:.10g}"
        below, above = [f"{name} is at most {written}"], [f"{name} is above {written}"]
        if fill is not None:
            (above if fill > cut else below).append("blank")
        return series(below, last="or"), series(above, last="or")

    def walk(node: int, conditions: list[str]) -> Iterator[Leaf]:
        if tree.columns[node] == LEAF:
            yield Leaf(conditions=conditions, selected=bool(tree.values[node]))
            return
        tests = enumerate(sides(tree.columns[node], tree.values[node]), tree.children[node])
        found = [leaf for child, test in tests for leaf in walk(child, [*conditions, test])]
        if len({leaf.selected for leaf in found}) == 1:
            found = [Leaf(conditions=conditions, selected=found[0].selected)]
        yield from found

    return list(walk(0, []))
