import polars as pl
import pytest

from evenhand.analyses import repair, transform
from evenhand.analyses.kind import run_locally
from evenhand.tables import Table


@pytest.fixture
def fit(outputs):
    """Fits a repair of `x` by `group`, unless told otherwise. Returns the plan and the result."""

    def fit(frame, **spec):
        spec = {"sensitive": ["group"], "features": ["x"], **spec}
        result = run_locally(repair.KIND, spec, Table(frame), outputs)
        return outputs.plans[result.plan], result

    return fit


@pytest.fixture
def transform_job(outputs):
    """Returns the result and the new rows."""

    def run(plan, frame, **spec):
        spec = {"plan": "any", **spec}
        result = run_locally(transform.KIND, spec, Table(frame), outputs, plan=plan)
        return result, outputs.datasets[result.dataset].table.frame()

    return run


@pytest.fixture(scope="session")
def adult(public_data):
    """Shuffled, so that a head is a random research set."""
    rows = pl.read_csv(public_data / "data/adult.csv")
    return rows.sample(fraction=1, shuffle=True, seed=0)
