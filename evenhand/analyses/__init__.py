"""One package for each kind of job. The API, the command line and the console read this list."""

from evenhand.analyses import (
    adjusted_gap,
    alternatives,
    ampute,
    audit,
    compare,
    forecast,
    impute,
    missingness_audit,
    missingness_study,
    postprocess,
    postprocess_study,
    rebalance,
    repair,
    repair_study,
    scan,
    transform,
)
from evenhand.analyses.kind import Kind
from evenhand.errors import InvalidInput, listing

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        audit.KIND,
        scan.KIND,
        compare.KIND,
        adjusted_gap.KIND,
        alternatives.KIND,
        repair.KIND,
        transform.KIND,
        repair_study.KIND,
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


def find_kind(name: object) -> Kind:
    if not isinstance(name, str) or name not in KINDS:
        raise InvalidInput(f"kind: must be one of {listing(KINDS, most=len(KINDS))}.")
    return KINDS[name]
