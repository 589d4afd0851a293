import numpy as np
import ot
import polars as pl
import pytest

from evenhand.methods.transport.grid import bregman_barycentre, density
from tests.repair.made_up import ADULT, apply, in_groups, ks

AS_PUBLISHED = {"method": "grid", "joint": False, "smoothing": 0}


def test_the_plans_agree_with_pots_general_solver(fit):
    rng = np.random.default_rng(0)
    research = in_groups(a=rng.normal(0, 1, 800), b=rng.gamma(3, 1, 400))
    plan, _ = fit(research, **AS_PUBLISHED, supports=15)
    step = plan.transport.steps[0]
    ranks, targets = step.targets.curve(0)
    for name, curve in zip("ab", step.curves, strict=True):
        sources, blocks = step.sources.curve(curve)
        sources, masses = sources[::2], np.diff(blocks)[::2].copy()
        expected = ot.emd(
            masses, np.diff(ranks)[::2].copy(), (sources[:, None] - targets[::2]) ** 2
        )
        moved = apply(plan, in_groups(**{name: np.repeat(sources, 10_000)}))["x"].to_numpy()
        rows = np.isclose(moved.reshape(len(sources), -1, 1), targets[::2]).mean(axis=1)
        np.testing.assert_allclose(masses[:, None] * rows, expected, atol=0.003)


def test_a_value_goes_to_its_two_grid_points_by_nearness(fit):
    plan, _ = fit(in_groups(a=[0.0, 0.5] * 20, b=[0.0, 0.5] * 20), **AS_PUBLISHED, supports=2)
    moved = apply(plan, in_groups(a=np.full(10_000, 0.125)))["x"]
    assert set(moved) == {0, 0.5}
    assert (moved == 0.5).mean() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("apart", [1, 30])
def test_the_barycentre_of_two_gaussians_lies_between_with_their_spread(apart):
    rng = np.random.default_rng(0)
    grid = np.linspace(-5, apart + 5, 250)
    densities = np.array([density(rng.normal(mean, 1, 20_000), grid, 1) for mean in (0, apart)])
    centre = bregman_barycentre(densities, np.array([0.75, 0.25]))
    assert centre @ grid == pytest.approx(apart / 4, abs=0.05)
    assert np.sqrt(centre @ (grid - apart / 4) ** 2) == pytest.approx(1, abs=0.08)


def test_standardised_data_keeps_its_spread(fit):
    rng = np.random.default_rng(0)
    research, archive = (
        in_groups(a=rng.normal(-0.4, 0.9, rows), b=rng.normal(0.4, 0.9, rows))
        for rows in (2_000, 10_000)
    )
    repaired = apply(fit(research, **AS_PUBLISHED)[0], archive)
    assert repaired["x"].std() == pytest.approx(0.9, abs=0.05)
    assert ks(repaired) < 0.05


def test_a_discrete_feature_is_not_swapped_between_the_groups(fit):
    research = in_groups(a=np.repeat([0, 1], [800, 200]), b=np.repeat([0, 1], [200, 800]))
    repaired = apply(fit(research, **AS_PUBLISHED)[0], pl.concat([research] * 5))
    assert ks(repaired) < 0.04


@pytest.mark.parametrize("supports", [250, "auto"])
def test_it_lowers_the_kld_of_adults_features_on_the_archive(fit, transform_job, adult, supports):
    features = [*ADULT["features"], "capital-gain"]
    spec = ADULT | AS_PUBLISHED | {"features": features, "supports": supports}
    plan, _ = fit(adult[:10_000], **spec)
    result, repaired = transform_job(plan, adult[10_000:30_000])
    for feature in result.evidence.features:
        assert feature.after.kld < feature.before.kld / 2, feature.column
        assert feature.damage < 0.6
        assert repaired[feature.column].min() >= adult[feature.column].min()


def test_auto_gives_a_long_tail_a_finer_grid_than_an_even_spread(fit):
    rng = np.random.default_rng(0)
    research = in_groups(a=rng.random(300), b=rng.random(300)).with_columns(
        tail=rng.lognormal(0, 2, 600)
    )
    _, result = fit(research, method="grid", features=["x", "tail"])
    supports = {chosen.column: chosen.supports for chosen in result.settings}
    assert supports["tail"] > supports["x"]


@pytest.mark.parametrize("spec", [AS_PUBLISHED | {"supports": 50}, {"method": "grid"}])
def test_spikes_keep_their_value_and_their_share(fit, spec):
    rng = np.random.default_rng(0)

    def draw(rows, zeros, usual, scale):
        kind = rng.choice(3, rows, p=[zeros, usual, 1 - zeros - usual])
        return np.choose(kind, [0, 37.5, rng.gamma(3, scale, rows)])

    research, batch = (
        in_groups(a=draw(rows, 0.5, 0.2, 10), b=draw(rows, 0.3, 0.3, 15)) for rows in (2_000, 5_000)
    )
    repaired = apply(fit(research, **spec)[0], batch)
    for group in repaired.partition_by("group"):
        shares = [(group["x"] == spike).mean() for spike in (0, 37.5)]
        assert shares == pytest.approx([0.4, 0.25], abs=0.03)
    assert repaired["x"].mean() == pytest.approx(batch["x"].mean(), rel=0.05)
