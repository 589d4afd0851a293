import polars as pl
import pytest

from evenhand.analyses import repair, transform
from evenhand.analyses.kind import run_locally
from evenhand.tables import Notation, Table


@pytest.fixture
def fit(outputs):
    """Fits a repair of `x` by `group`, unless told otherwise. Returns the plan and the result."""

    def fit(frame, notation=None, **spec):
        spec = {"sensitive": ["group"], "features": ["x"], **spec}
        result = run_locally(repair.KIND, spec, Table(frame, notation or Notation()), outputs)
        return outputs.plans[result.plan], result

    return fit


@pytest.fixture
def transform_job(outputs):
    """Returns the result and the new rows."""

    def run(plan, frame, notation=None, **spec):
        spec = {"plan": "any", **spec}
        table = Table(frame, notation or Notation())
        result = run_locally(transform.KIND, spec, table, outputs, plan=plan)
        return result, outputs.datasets[result.dataset].table.frame()

    return run


@pytest.fixture(scope="session")
def adult(public_data):
    """Shuffled, so that a head is a random research set."""
    rows = pl.read_csv(public_data / "data/adult.csv")
    return rows.sample(fraction=1, shuffle=True, seed=0)
