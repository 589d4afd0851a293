"""Learns a `Transport`, one feature after another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.transport.categories import choose_category_smoothing, maximal_coupling
from evenhand.methods.transport.cells import CellSamples, cell_samples
from evenhand.methods.transport.find_limits import find_limits
from evenhand.methods.transport.find_sums import find_totals
from evenhand.methods.transport.form import CategoryStep, NumberStep, Step, Transport
from evenhand.methods.transport.joint import JointFit
from evenhand.methods.transport.limits import Limit
from evenhand.methods.transport.quantile import quantile_curves
from evenhand.methods.transport.shrinkage import differs, map_shares
from evenhand.methods.transport.smoothing import (
    choose_smoothing,
    least_smoothing,
    noise_levels,
    weigh_leakage,
)


@dataclass(frozen=True)
class Column:
    name: str
    values: Floats  # (rows,) NaN for missing; at least one is known
    levels: int | None = None  # for a category, whose codes run from commonest to rarest
    decimals: int | None = None  # the place that a number is rounded to, if any
    defines_strata: bool = False


@dataclass(frozen=True)
class FittedStep:
    """A step, and the settings that it ended up with."""

    feature: int  # its place among the features
    step: Step
    smoothing: float
    supports: int | None
    shares: Floats  # (strata, groups) the share of the rows that it repairs


@dataclass(frozen=True, kw_only=True)
class Settings:
    method: Literal["quantile", "grid"] = "quantile"
    joint: bool = True
    smoothing: float | Literal["auto"] = "auto"
    """`auto` also shrinks each map towards the identity, as far as its evidence is weak."""
    supports: int | Literal["auto"] = "auto"
    towards: int | None = None
    """A group whose distribution is the target, in place of the barycentre of all."""
    like: Mapping[int, FittedStep] | None = None
    """By feature, another fit's steps, whose order, shares and numbers' smoothing this takes."""


def fit_transport(
    features: Sequence[Column],
    groups: Codes,
    strata: Codes,
    shape: tuple[int, int],
    settings: Settings,
    *,
    seed: int,
) -> tuple[Transport, list[FittedStep]]:
    """A map T such that T(x, g, u) is independent of the group g within each stratum u.

    Each number goes to the groups' Wasserstein barycentre (Gordaliza et al. 2019), and each
    category to their mixture. With `joint`, it does so given the features already repaired.

    `groups` and `strata` are (rows,), and `shape` is their counts, as (strata, groups). Returns
    the transport, and its steps with their settings.
    """
    cells = strata * np.int32(shape[1]) + groups
    # A relation is repaired by the later of its features, so shares hold only in their own order.
    order = list(settings.like) if settings.like else _order(features, cells, shape)
    ordered = [features[number] for number in order]
    columns = [feature.values for feature in ordered]
    limits = find_limits(columns, [feature.levels for feature in ordered])
    joint = JointFit(groups, strata, shape, columns, seed=seed)
    is_shrunk = settings.smoothing == "auto" and not settings.like
    found = _count_differing(features, cells, shape) if is_shrunk else 0
    fit = _StepFit(settings, joint, cells, np.random.default_rng(seed), len(features), found)
    fitted: list[FittedStep] = []
    for position, (number, feature) in enumerate(zip(order, ordered, strict=True)):
        fitted.append(
            fit.category(number, feature, feature.levels)
            if feature.levels
            else fit.number(number, feature)
        )
        step = fitted[-1].step
        if settings.joint and step.type == "number" and not step.is_identity:
            step.codes = _codes(limits, position, step)
        if settings.joint and len(fitted) < len(features):
            own = [limit for limit in limits if limit.step == position]
            joint.advance(step, feature.name, own)
    transport = Transport(
        groups=shape[1],
        strata=shape[0],
        steps=[each.step for each in fitted],
        limits=limits,
        keeps_limits=settings.joint,
    )
    return transport, fitted


def _count_differing(features: Sequence[Column], cells: Codes, shape: tuple[int, int]) -> int:
    """In some 5,000 rows. The count matters only where rows are few."""
    stride, count = len(cells) // 5_000 + 1, 0
    for feature in features:
        values = feature.values[::stride]
        if not np.isnan(values).all():
            samples = cell_samples(
                values, cells[::stride], shape, defines_strata=True, levels=feature.levels
            )
            count += differs(samples, ordered=not feature.levels, tests=len(features))
    return count


def _order(features: Sequence[Column], cells: Codes, shape: tuple[int, int]) -> list[int]:
    """Numbers first, the least tied leading; then categories, the most telling leading.

    Numbers move a little, and categories then change among rows that are alike. The other way
    round, numbers must move far to suit a changed category. A total follows its parts.
    """
    stride = len(cells) // 100_000 + 1

    def place(number: int) -> tuple[bool, float, str]:
        feature = features[number]
        values = feature.values[::stride]
        known = ~np.isnan(values)
        if feature.levels is None:
            counts = np.unique(values[known], return_counts=True)[1]
            return False, float(counts @ counts) / max(known.sum(), 1) ** 2, feature.name
        slots = cells[::stride][known] * feature.levels + values[known].astype(np.intp)
        table = np.bincount(slots, minlength=np.prod(shape) * feature.levels).reshape(*shape, -1)
        levels, groups = table.sum(axis=1, keepdims=True), table.sum(axis=2, keepdims=True)
        expected = levels * groups / np.maximum(groups.sum(axis=1, keepdims=True), 1)
        return True, -float(np.abs(table - expected).sum()), feature.name

    order = sorted(range(len(features)), key=place)
    numbers = [number for number in order if features[number].levels is None]
    totals = {numbers[at] for at in find_totals([features[n].values for n in numbers])}
    return sorted(numbers, key=totals.__contains__) + order[len(numbers) :]


@dataclass(frozen=True)
class _StepFit:
    settings: Settings
    joint: JointFit
    cells: Codes
    rng: np.random.Generator
    features: int
    found: int  # how many of the features plainly differ between the groups

    def number(self, number: int, feature: Column) -> FittedStep:
        like = self.settings.like[number] if self.settings.like else None
        if like and not like.shares.any():
            return like
        samples = self._samples(feature)
        settings, weight, supports = self.settings, weigh_leakage(self.features), None
        if settings.method == "grid":
            from evenhand.methods.transport import grid  # POT is slow to import

            asked = None if settings.supports == "auto" else settings.supports
            supports, bandwidth = grid.choose_grid(samples, asked, self.rng, leakage_weight=weight)
            curves, sources, targets = grid.grid_curves(samples, supports, bandwidth)
        else:
            curves, sources, targets = quantile_curves(samples, exact=settings.smoothing == 0)
        continuous = _is_continuous(samples)
        step = NumberStep(
            low=np.nanmin(feature.values),
            high=np.nanmax(feature.values),
            rounding="none" if feature.decimals is None else "nearest" if continuous else "random",
            decimals=feature.decimals or 0,
            defines_strata=feature.defines_strata,
            on_grid=settings.method == "grid",
            curves=curves,
            sources=sources,
            targets=targets,
            noise=np.zeros(len(curves)),
        )
        gains = np.zeros(targets.count)
        if self.joint.is_number:
            gains = self.joint.fit_dependence(step, feature.values, feature.name, samples)
        shares = self._shares(number, feature, samples, gains)
        if settings.smoothing != "auto":
            smoothing = settings.smoothing
        elif like:
            smoothing = like.smoothing
        elif not shares.any():
            smoothing = 0.0
        elif self.features == 1 and continuous:
            smoothing = least_smoothing(samples)
        else:
            smoothing = choose_smoothing(samples, targets, self.rng, leakage_weight=weight)
            smoothing = max(smoothing, least_smoothing(samples))
        step.noise = (noise_levels(smoothing, samples.sizes) * (shares > 0)).ravel()
        step.shares = shares.ravel()
        if not shares.any():
            step.copula = step.warp = None
        return FittedStep(number, step, smoothing, supports, shares)

    def category(self, number: int, feature: Column, levels: int) -> FittedStep:
        samples = self._samples(feature)
        leaves = self.joint.category_leaves(feature.values, levels, samples)
        shares = self._shares(number, feature, samples, leaves.gains)
        tables = leaves.sources, leaves.targets, leaves.rows
        if self.settings.smoothing != "auto":
            smoothing = self.settings.smoothing
        elif self.features > 1 and shares.any():
            smoothing = choose_category_smoothing(*tables)
        else:
            smoothing = 0.0
        stays, arrivals = maximal_coupling(*tables, smoothing)
        step = CategoryStep(
            levels=levels,
            unlearned=np.flatnonzero(samples.of_cell < 0).astype(np.int32),
            trees=leaves.trees,
            stays=1 - shares[leaves.strata, :, None] * (1 - stays),
            arrivals=arrivals,
        )
        return FittedStep(number, step, smoothing, None, shares)

    def _samples(self, feature: Column) -> CellSamples:
        return cell_samples(
            feature.values,
            self.cells,
            self.joint.shape,
            defines_strata=feature.defines_strata,
            levels=feature.levels,
            towards=self.settings.towards,
        )

    def _shares(self, number: int, feature: Column, samples: CellSamples, gains: Floats) -> Floats:
        if self.settings.like:
            return self.settings.like[number].shares
        if self.settings.smoothing != "auto":
            return np.ones(self.joint.shape)
        return map_shares(
            samples, gains, ordered=not feature.levels, tests=self.features, found=self.found
        )


def _codes(limits: list[Limit], position: int, step: NumberStep) -> Floats | None:
    """The values of a number that is only the code of a category, as 10, 20 and 30 may be."""
    for limit in limits:
        if limit.type == "ranges" and limit.parent == position:
            low, high = (ends.clip(step.low, step.high) for ends in (limit.low, limit.high))
            # A level with a row or two shows no limit.
            is_shown = (low > step.low) | (high < step.high)
            if is_shown.mean() > 0.5 and (low == high)[is_shown].all():
                codes = np.unique(step.sources.x)
                return codes if len(codes) <= len(low) and not step.on_grid else None
    return None


def _is_continuous(samples: CellSamples) -> bool:
    """Whether ties are as rare as the rounding of a measurement makes them."""
    distinct = sum(len(np.unique(sample)) for sample in samples.values)
    return distinct >= 0.95 * sum(map(len, samples.values))
