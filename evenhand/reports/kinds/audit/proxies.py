"""Whether the features give the groups away, in words."""

from collections.abc import Iterable, Iterator

from evenhand.analyses.audit.result import AttributeAudit, AuditResult, Proxies
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.reports.numbers import ratio
from evenhand.reports.wording import columns_of, quoted
from evenhand.words import series


def proxy_sentences(spec: AuditSpec, attributes: Iterable[AttributeAudit]) -> Iterator[str]:
    for name, proxies in _measured(attributes):
        guess = _guess(spec, name, proxies)
        scored = f"it scores {ratio(proxies.recoverability)}, where chance is 0.5 and certainty 1"
        telling = series(_telling(proxies)[:3])
        yield f"{guess}: {scored}." + f" Taken singly, it shows most in {telling}." * bool(telling)


def with_proxies(headline: str, spec: AuditSpec, result: AuditResult) -> str:
    """The verdict says nothing of proxies, and a clear one would be taken to rule them out."""
    alone = [each for each in result.attributes if len(each.columns) == 1 and each.proxies]
    if result.version == 1 or not alone:
        return headline
    if not (measured := _measured(alone)):
        return f"{headline}. The rows are too few to test the features as proxies"
    name, proxies = max(measured, key=lambda each: each[1].recoverability.low or 0)
    if not _is_shown(proxies):
        name = series((name for name, _ in measured), last="or")
        return f"{headline}. {_guess(spec, name, proxies)}"
    most = "".join(f", most from {column}" for column in _telling(proxies)[:1])
    auc = ratio(proxies.recoverability).text
    return f"{headline}. {_guess(spec, name, proxies)} with an AUC of {auc}{most}"


def _measured(attributes: Iterable[AttributeAudit]) -> list[tuple[str, Proxies]]:
    return [
        (series(each.columns), each.proxies)
        for each in attributes
        if each.proxies and each.proxies.recoverability.value is not None
    ]


def _is_shown(proxies: Proxies) -> bool:
    return (proxies.recoverability.low or 0) > 0.5


def _guess(spec: AuditSpec, name: str, proxies: Proxies) -> str:
    verb = "can" if _is_shown(proxies) else "was not shown to"
    among = f" among people alike in {columns_of(spec.given)}" if spec.given else ""
    return f"A model {verb} guess {name} from the features{among}"


def _telling(proxies: Proxies) -> list[str]:
    # The floor is only what chance gives on average.
    beyond = [p for p in proxies.features if (p.distance or 0) > 2 * (p.distance_floor or 1)]
    return [quoted(each.column) for each in beyond] if _is_shown(proxies) else []
