"""Refuse a fitted score that only looks like one, and say what a user should know of the rest."""

import numpy as np

from evenhand.analyses.postprocess.problem import Problem
from evenhand.analyses.postprocess.spec import MEND_GROUPS
from evenhand.errors import ComputationFailed, listing
from evenhand.methods.minimax.objectives import cells_compete
from evenhand.methods.minimax.postprocessor import Postprocessor, Recipe
from evenhand.methods.minimax.sample import Sample
from evenhand.methods.minimax.scores import Fit
from evenhand.plans.postprocess import Method

# A spread below this share of the target's is what a tie-break leaves of a constant.
_FLAT = 2e-5
_THIN_GROUP = 30
_ROWS_PER_COEFFICIENT = 10


def require_sound(problem: Problem, sample: Sample, fit: Fit, *, shared: bool) -> None:
    """`sample` holds the rows that were fitted."""
    scores, least = fit(sample), _FLAT * sample.target.std()
    if scores.std() <= least:
        raise ComputationFailed(
            "The fitted score is the same for every row, so it ranks nobody. Either the features "
            "do not vary with the target, or no slope lowers the worst cell's loss, as when cells "
            "are a few rows each. Try other features, longer periods or the method 'subgroup'."
        )
    if shared:
        return
    mend = f"{MEND_GROUPS} Or set `coefficients` to 'shared'."
    sizes = np.array([span.stop - span.start for span in sample.spans])
    if (exact := sizes <= fit.ranks).any():
        raise ComputationFailed(
            f"{problem.named(exact, opening=True)} has no more rows ({sizes[exact].max():,}) than "
            f"coefficients, so its own score would only repeat them. {mend}"
        )
    if any(alike := [np.ptp(sample.target[span]) == 0 for span in sample.spans]):
        role = "target" if problem.spec.target else "outcome"
        raise ComputationFailed(
            f"Every row of {problem.named(alike)} has the same {role}, so no score of "
            f"its own can rank them. {mend}"
        )
    if any(flat := [scores[span].std() <= least for span in sample.spans]):
        raise ComputationFailed(
            f"The fitted score is the same for every row of {problem.named(flat)}. "
            "Either the features do not vary there, or no slope lowers its worst loss. "
            f"{mend}"
        )


def setting_notes(problem: Problem, method: Method, recipe: Recipe) -> list[str]:
    """What follows from the settings alone."""
    spec, notes = problem.spec, []
    if spec.formulation == "published" and recipe.objective:
        notes.append(
            "The published problems are not a min-max over groups: a few extreme rows decide "
            "them, and they have no true intercept. Use them to reproduce Johnson (2024), and the "
            "formulation 'minimax' to decide."
        )
    if recipe.objective and not cells_compete(recipe.objective, shared=recipe.shared):
        how = "is least squares" if method == "subgroup" else "minimises the loss"
        notes.append(
            f"With coefficients per group no two cells compete, so {method!r} {how} in each group."
        )
    if recipe.objective and spec.target and spec.target_favorable == "auto":
        end = "High" if recipe.sign > 0 else "Low"
        notes.append(
            f"{end} values of {spec.target!r} go with favorable outcomes, so {end.lower()} scores "
            "are accepted first. `target_favorable` overrides this."
        )
    if dates := [name for name in spec.features if problem.table.describe(name).type == "date"]:
        notes.append(
            f"Each date in {listing(dates)} is a category of its own, so a later date cannot be "
            "scored. Give a number in its place, such as an age in days."
        )
    if (period := problem.sample.period) is not None:
        sizes = np.concatenate([np.bincount(period[span]) for span in problem.sample.spans])
        if method != "instantaneous":
            notes.append(f"The method {method!r} does not use `period`.")
        elif thin := np.count_nonzero((sizes > 0) & (sizes < _THIN_GROUP)):
            notes.append(
                f"{thin:,} group-by-period cells have under {_THIN_GROUP} rows. The worst cell "
                "decides the fit, and a small one may be worst by chance. Try longer periods."
            )
    if recipe.band and recipe.band.width is None:
        notes.append(
            "With `reject_option` a rule only chooses the band's width, so it is met as nearly as "
            "one band allows. `single` sets no condition and takes the most accurate band."
        )
    elif recipe.band:
        notes.append("A given `band` fixes the decisions, so `rule` changes nothing.")
    elif spec.rule == "base_rate":
        notes.append("The rule `base_rate` keeps the gap between the groups' outcomes.")
    return notes


def fit_notes(problem: Problem, trained: Postprocessor, *, shared: bool) -> list[str]:
    """What the stored fit shows."""
    counts, notes = problem.groups.counts, []
    if (thin := counts < _THIN_GROUP).any():
        notes.append(
            f"{problem.named(thin, opening=True)} has under {_THIN_GROUP} rows. Whatever was "
            "fitted to it, and its held-out figures, are very uncertain."
        )
    if (alike := (problem.positives == 0) | (problem.positives == counts)).any():
        notes.append(
            f"{problem.named(alike, opening=True)} has only one outcome. It is left out of the "
            "gaps and the rules that need the other."
        )
    if trained.fit:
        ranks = np.array(trained.fit.ranks)
        if not shared and (wide := counts < _ROWS_PER_COEFFICIENT * ranks).any():
            notes.append(
                f"{problem.named(wide, opening=True)} has under {_ROWS_PER_COEFFICIENT} rows "
                "for each coefficient, so it is likely overfitted. Try shared `coefficients`."
            )
        free = 1 + problem.width - np.count_nonzero(problem.sample.levels)
        if (short := ranks < free).any():
            place = "" if shared else f" in {problem.named(short)}"
            notes.append(
                f"Some features or values are constant, absent or collinear{place}. Of the "
                "coefficients that give the same scores, the smallest are used."
            )
    policies = trained.policies[problem.spec.rule]
    for outright, verb in ((0, "rejects"), (1, "accepts")):
        if any(blind := [not p.cutoffs and p.outright == outright for p in policies]):
            notes.append(
                f"Under this rule the plan {verb} everyone in {problem.named(blind)}, "
                "whatever their score."
            )
    if any(len(p.cutoffs) > 1 or 0 < p.outright < 1 for p in policies):
        notes.append(
            "Equal odds need a random mix of thresholds: two people of one group with the same "
            "score may get different decisions."
        )
    return notes
