"""One package for each kind of job. The API, the command line and the console read this list."""

from evenhand.analyses import (
    ampute,
    audit,
    forecast,
    impute,
    missingness_audit,
    missingness_study,
    postprocess,
    postprocess_study,
    rebalance,
)
from evenhand.analyses.kind import Kind

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        audit.KIND,
        postprocess.KIND,
        postprocess_study.KIND,
        rebalance.KIND,
        forecast.KIND,
        missingness_audit.KIND,
        ampute.KIND,
        impute.KIND,
        missingness_study.KIND,
    )
}
