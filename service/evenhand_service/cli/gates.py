"""`--fail-on`: what in a result ends a command with its own exit code."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

from evenhand.errors import Conflict, InvalidInput
from evenhand_service.cli.text import tell

GATE_FAILED = 3
WORST_FIRST = ("adverse", "concern", "inconclusive", "clear")
# The kinds whose result has each field. To ask the kinds themselves would take half a second.
KINDS_WITH = {
    "verdict": {"audit", "adjusted_gap"},
    "checks": {"audit", "compare"},
    "drift": {"transform"},
    "dataset": {"transform", "rebalance", "ampute", "impute"},
    "plan": {"repair", "postprocess", "impute", "alternatives"},
    "runs": {"missingness_study", "repair_study", "postprocess_study"},
    "strata": {"audit"},
    "tried": {"alternatives"},
}


class Gate(StrEnum):
    ADVERSE = "adverse"
    CONCERN = "concern"
    INCONCLUSIVE = "inconclusive"
    CHECK = "check"
    DRIFT = "drift"


NEEDS = {
    Gate.INCONCLUSIVE: (["verdict", "checks"], "a verdict or checks"),
    Gate.CHECK: (["checks"], "checks"),
    Gate.DRIFT: (["drift"], "a check of drift"),
}
FailOn = Annotated[
    list[Gate] | None,
    typer.Option(
        help="Exit with 3 on this verdict or a worse one, on a failed check, or on drift. "
        "May be repeated."
    ),
]


def require_gates(gates: Sequence[Gate], spec: Mapping[str, Any]) -> None:
    """Refuse a gate that could never fail."""
    for gate in gates:
        fields, what = NEEDS.get(gate, (["verdict"], "a verdict"))
        field = field_of(spec["kind"], *fields, needed=f"--fail-on {gate} needs {what}")
        if field == "checks" and not spec.get("checks"):
            raise InvalidInput(f"--fail-on {gate} needs `checks` in the spec, which has none.")


def field_of(kind: str, *fields: str, needed: str) -> str:
    """The first of these fields that the kind's result has."""
    for field in fields:
        if kind in KINDS_WITH[field]:
            return field
    from evenhand.analyses import find_kind

    raise InvalidInput(f"{needed}, and a job of kind {find_kind(kind).name} gives none.")


def enforce_gates(gates: Sequence[Gate], result: Any) -> None:
    judged = [each for gate in gates for each in _judged(result, gate)]
    failed = [reason for fails, reason in judged if fails]
    for reason in dict.fromkeys(failed or [reason for _, reason in judged]):
        tell(f"Gate {'failed' if failed else 'passed'}: {reason}.")
    if failed:
        raise typer.Exit(GATE_FAILED)


def _judged(result: Any, gate: Gate) -> Iterator[tuple[bool, str]]:
    if gate == "drift":
        yield _drift(result)
    elif gate != "check" and "verdict" in result:
        yield _verdict(result, gate)
    if gate in ("check", "inconclusive") and result.get("checks"):
        yield _checks(result["checks"], gate)


def _checks(checks: Any, gate: Gate) -> tuple[bool, str]:
    def named(status: str) -> str:
        return ", ".join(
            dict.fromkeys(
                check["metric"] + (f" of {check['model']!r}" if check["model"] else "")
                for check in checks
                if check["status"] == status
            )
        )

    if failed := named("fail"):
        return True, f"a check fails ({failed})"
    if unsettled := named("inconclusive"):
        doubt = f"a check is inconclusive ({unsettled})"
        if gate == "inconclusive":
            return True, doubt
        return False, f"none fails for sure, but {doubt}. --fail-on inconclusive would stop it"
    return False, "every check passes"


def _verdict(result: Any, gate: Gate) -> tuple[bool, str]:
    verdict = result["verdict"]
    fails = WORST_FIRST.index(verdict) <= WORST_FIRST.index(gate)
    doubt = "" if fails or verdict == "clear" else ", which is not the same as clear"
    return fails, f"the verdict is {verdict}{doubt}"


def _drift(result: Any) -> tuple[bool, str]:
    drift = result["drift"] or {"detected": False, "reason": "The result has no check of it."}
    if drift["detected"]:
        return True, "the batch has drifted"
    for each in (drift, *drift.get("features", ())):
        if reason := each.get("reason"):
            column = f" in {each['column']!r}" if "column" in each else ""
            raise Conflict(f"The gate cannot tell whether the batch has drifted{column}. {reason}")
    return False, "no drift was detected"
