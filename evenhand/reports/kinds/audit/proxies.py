"""Whether the features give the groups away, in words."""

from collections.abc import Iterator
from typing import NamedTuple

from evenhand.analyses.audit.result import HIDDEN_AUC, AuditResult, Proxies
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.result import Estimate
from evenhand.reports.numbers import percent, ratio
from evenhand.reports.wording import columns_of, quoted
from evenhand.words import series

CHANCE = 0.5
MOST_TESTED = 0.8


class Guess(NamedTuple):
    """A model's try at an attribute, or at one of its groups."""

    what: str
    auc: Estimate
    main_column: str | None
    proxies: Proxies

    @property
    def is_shown(self) -> bool:
        return (self.auc.low or 0) > CHANCE


def proxy_sentences(spec: AuditSpec, result: AuditResult) -> Iterator[str]:
    for guess in _guesses(spec, result):
        if guess.auc.value is None:
            yield f"The features were not tested as proxies for {guess.what}. {guess.auc.reason}"
            continue
        verb = "can" if guess.is_shown else "was not shown to"
        telling = [quoted(each.column) for each in guess.proxies.features if each.excess > 0][:3]
        yield (
            f"A model {verb} guess {guess.what} from the features{_scope(spec, [guess])}: it "
            f"scores {ratio(guess.auc)}, where chance is 0.5 and certainty 1."
            + f" Taken singly, it shows most in {series(telling)}."
            * bool(guess.is_shown and telling)
        )


def with_proxies(headline: str, spec: AuditSpec, result: AuditResult) -> str:
    """The verdict says nothing of proxies, and a clear one would be taken to rule them out."""
    if result.version == 1:
        return headline
    guesses, sentences = list(_guesses(spec, result)), [headline]
    tried = [each for each in guesses if each.auc.value is not None]
    if shown := [each for each in tried if each.is_shown]:
        shown.sort(key=lambda each: -(each.auc.low or 0))
        told = series(map(_with_figures, shown))
        sentences.append(f"From the features{_scope(spec, [])}, a model can guess {told}")
    elif tried:
        names = series((each.what for each in tried), last="or")
        scope = _scope(spec, tried)
        sentences.append(f"A model was not shown to guess {names} from the features{scope}")
    if untried := [each.what for each in guesses if each.auc.value is None]:
        sentences.append(f"The features could not be tested as proxies for {series(untried)}")
    return ". ".join(sentences)


def _guesses(spec: AuditSpec, result: AuditResult) -> Iterator[Guess]:
    """Each attribute, and whatever those hide: one group, or the attributes together."""
    best = CHANCE
    for attribute in sorted(result.attributes, key=lambda each: len(each.columns)):
        if not (proxies := attribute.proxies):
            continue
        is_alone, name = len(attribute.columns) == 1, series(attribute.columns)
        name += " together" * (not is_alone)
        guesses = [Guess(name, proxies.recoverability, proxies.main_column, proxies)]
        if exposed := proxies.exposed:
            what = f"who is {quoted(exposed.group)}"
            if exposed.stratum:
                what += f" where {columns_of(spec.given)} is {quoted(exposed.stratum)}"
            guesses.append(Guess(what, exposed.recoverability, exposed.main_column, proxies))
        for guess in guesses:
            if is_alone or (guess.auc.low or 0) > best + HIDDEN_AUC:
                best = max(best, guess.auc.value or 0)
                yield guess


def _with_figures(guess: Guess) -> str:
    most = f", mostly by {quoted(column)}" if (column := guess.main_column) else ""
    return f"{guess.what} (AUC {ratio(guess.auc).text}{most})"


def _scope(spec: AuditSpec, guesses: list[Guess]) -> str:
    scope = f" of people alike in {columns_of(spec.given)}" if spec.given else ""
    shares = [(each.proxies.tested or each.proxies.rows) / each.proxies.rows for each in guesses]
    if (least := min(shares, default=1)) < MOST_TESTED:
        scope += f", but only {percent(least)} of the rows could be tested"
    return scope
