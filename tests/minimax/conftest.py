import polars as pl
import pytest

from evenhand.analyses import postprocess
from evenhand.analyses.kind import run_locally
from evenhand.tables import Table


@pytest.fixture
def fit(outputs):
    """Run a `postprocess` job, and give its result and its plan after a JSON round trip."""

    def run(data, **spec):
        table = data if isinstance(data, Table) else Table(data)
        result = run_locally(postprocess.KIND, spec, table, outputs)
        plan = outputs.plans[result.plan]
        return result, type(plan).model_validate_json(plan.model_dump_json())

    return run


@pytest.fixture(scope="session")
def compas(public_data):
    return Table(pl.read_csv(public_data / "data" / "compas.csv"))


@pytest.fixture(scope="session")
def adult(public_data):
    return Table(pl.read_csv(public_data / "data" / "adult.csv"))
