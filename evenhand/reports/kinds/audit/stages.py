"""What an audit says and shows of a funnel."""

from collections.abc import Iterator
from dataclasses import replace

from evenhand.analyses.audit.findings import WORST_FIRST, worst_of
from evenhand.analyses.audit.parts import PartSpec, rank
from evenhand.analyses.audit.result import AuditResult, Loss, Part
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.audit.verdict import own_verdict
from evenhand.reports.charts import Chart, Guide, Key, Row, Rows, foremost
from evenhand.reports.kinds.audit.charts import VERDICTS
from evenhand.reports.kinds.audit.finding import MAX_ATTRIBUTES, finding
from evenhand.reports.kinds.audit.headline import headline
from evenhand.reports.kinds.audit.section import Section
from evenhand.reports.kinds.audit.tables import tables
from evenhand.reports.kinds.audit.verdicts import by, unit
from evenhand.reports.numbers import FOUR_FIFTHS, percent, ratio
from evenhand.reports.tables import Cell, Table
from evenhand.reports.wording import capital, favorable, left_to_tables, level, quoted, uncapital
from evenhand.tables import describe_group
from evenhand.words import counted, series

MAX_GROUPS = 8
END_TO_END = "End to end"

Stages = list[tuple[AuditSpec, Part]]


def end_to_end(spec: AuditSpec, result: AuditResult) -> tuple[AuditSpec, AuditResult]:
    """A funnel as the audit of one decision, without what was found at its stages."""
    own = {
        field: [concern for concern in getattr(result, field) if concern.stage is None]
        for field in ("concerns", "doubts")
    }
    return PartSpec.end_to_end(spec), result.model_copy(update=own)


def section(spec: AuditSpec, result: AuditResult) -> Section | None:
    """From what `end_to_end` gives."""
    if not result.stages:
        return None
    whole = result.model_copy(update={"verdict": own_verdict(result)})
    stages: Stages = [
        (PartSpec.of_stage(spec, label), stage)
        for label, stage in zip(spec.stages, result.stages, strict=True)
    ]
    clauses = [favorable(label) for label in spec.stages]
    return Section(
        verdict=worst_of(part.verdict for part in (whole, *result.stages)),
        headline=_headline(spec, whole, stages),
        leads=True,
        subject=(
            f"That is the last of {len(clauses)} stages, which are passed where "
            f"{series(clauses, most=len(clauses), last='and then')}. Each is judged among those "
            "who passed the one before, and then the funnel end to end."
        ),
        finding=[*_where_it_arises(result), *_at_each_stage(stages), _funnel(spec, result)],
        charts=[_chart(spec, result)],
        tables=[_losses(result), *_tables(stages)],
    )


def _the(names: list[str]) -> str:
    return f"the stage{'s' * (len(names) > 1)} {series(map(quoted, names), most=3)}"


def _headline(spec: AuditSpec, whole: AuditResult, stages: Stages) -> str:
    verdict = worst_of([whole.verdict, *(stage.verdict for _, stage in stages)])
    overall = headline(spec, whole, [])
    found = {
        stage.name: headline(*pair, []) for pair in stages if (stage := pair[1]).verdict == verdict
    }
    if verdict == "clear":
        # The longest says the most of what it leaves aside.
        rule, comma, limits = max(overall, *found.values(), key=len).partition(",")
        return f"{rule}, at any stage or end to end{comma}{limits}"
    if not found:
        return f"{overall}{',' * (verdict == 'concern' or overall.endswith('”'))} end to end"
    if verdict == "concern":
        worst = (stage for _, stage in stages if stage.concerns)
        name = min(worst, key=lambda stage: rank(stage.concerns[0])).name
        return f"{found[name]}, at {_the([name])}"
    if verdict == "adverse":
        also = [overall] * (whole.verdict == "adverse")
        text, *others = {*found.values(), *also}
        text = "Adverse impact found" if others else text
        return f"{text} at {_the(list(found))}{', and end to end' * bool(also)}"
    for _, stage in stages:
        if stage.one_valued:
            who = "all" if stage.overall["selection_rate"].value else "none"
            return f"Inconclusive: {who} pass {_the([stage.name])}"
    first = min(found.values(), key=len)
    names = [name for name, text in found.items() if text == first]
    return f"{first} at {_the(names)}{', and end to end' * (overall == first)}"


def _where_it_arises(result: AuditResult) -> Iterator[str]:
    """For each attribute, the group that most surely loses; an intersection only if none does."""
    telling = [loss for loss in result.losses if loss.matters]
    telling = [loss for loss in telling if len(loss.columns) == 1] or telling
    telling.sort(key=lambda loss: loss.ratio.high or 1)
    for columns in list(dict.fromkeys(tuple(loss.columns) for loss in telling))[:MAX_ATTRIBUTES]:
        yield _loss(next(loss for loss in telling if tuple(loss.columns) == columns))


def _loss(loss: Loss) -> str:
    steps = [f"{ratio(each.ratio).text} at {quoted(each.stage)}" for each in loss.stages]
    text = (
        f"{capital(by(loss))}, the ratio of the rate of {quoted(loss.group)} to that of "
        f"{quoted(loss.against)} is {ratio(loss.ratio).text} end to end: {series(steps, most=8)}."
    )
    if not (sure := [each for each in loss.stages if each.matters]):
        return (
            f"{text} No one stage shows a gap that is both large and beyond chance, so the loss "
            "cannot be put down to any."
        )
    names, share = _the([each.stage for each in sure]), sum(each.share or 0 for each in sure)
    if sure[0].share is None or share >= 0.995:
        return f"{text} The loss arises at {names}."
    if share < 0.5:
        return f"{text} Part of the loss, about {share:.0%}, surely arises at {names}."
    return f"{text} Most of the loss, about {share:.0%}, arises at {names}."


def _at_each_stage(stages: Stages) -> Iterator[str]:
    """The first paragraph of each stage that fares worst, or is at least a concern."""
    worst = worst_of(stage.verdict for _, stage in stages)
    told = [pair for pair in stages if pair[1].verdict in (worst, "concern") and worst != "clear"]
    told.sort(key=lambda pair: WORST_FIRST.index(pair[1].verdict))
    for spec, stage in told[:MAX_ATTRIBUTES]:
        text = next(finding(spec, stage.model_copy(update={"weight_like_count": False})))
        text = text.replace("get the favorable decision", "pass")
        yield f"At {_the([stage.name])}, {uncapital(text)}"


def _entrants(spec: AuditSpec, stage: Part) -> int:
    return stage.people or 0 if spec.count else stage.rows.used


def _funnel(spec: AuditSpec, result: AuditResult) -> str:
    steps = [
        f"{quoted(stage.name)} passes {percent(stage.overall['selection_rate'].value)} of "
        f"{counted(_entrants(spec, stage), *unit(spec))} ({stage.verdict})"
        for stage in result.stages
    ]
    return f"In order, {series(steps, most=len(steps))}."


def _chart(spec: AuditSpec, result: AuditResult) -> Chart:
    parts = [*((stage.name, stage) for stage in result.stages), (END_TO_END, result)]
    panels, caption = [], ""
    for place, attribute in enumerate(result.attributes[: len(spec.sensitive)]):
        for name, part in parts:
            groups = part.attributes[place].groups
            drawn = foremost(
                groups, lambda g: (g.impact.verdict == "adverse") + g.share, MAX_GROUPS
            )
            caption = caption or left_to_tables(
                len(drawn), len(groups), "adverse or largest groups"
            )
            top = next(g for g in groups if g.group == part.attributes[place].highest)
            rate = top.metrics["selection_rate"].value
            keys: list[Key] = [VERDICTS[group.impact.verdict] for group in drawn]
            rows = [
                Row.of(describe_group(g.group), percent(g.metrics["selection_rate"]), key)
                for g, key in zip(drawn, keys, strict=True)
            ]
            guide = Guide(FOUR_FIFTHS * rate, "Four fifths of the highest rate") if rate else None
            panels.append(Rows(f"{name}, {by(attribute)}", rows, guide))
    return Chart(
        "Who passes each stage",
        f"Among those who passed the one before. Lines are {level(spec.confidence)} intervals, and "
        f"the verdicts are on the four-fifths rule alone, over all rows.{caption}",
        panels,
        shared=True,
    )


def _losses(result: AuditResult) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "Group": describe_group(loss.group),
            "Against": describe_group(loss.against),
            **{f"At {each.stage}": ratio(each.ratio) for each in loss.stages},
            END_TO_END: ratio(loss.ratio),
            "Matters at": series(each.stage for each in loss.stages if each.matters) or None,
            "By": " / ".join(loss.columns),
        }
        for loss in sorted(result.losses, key=lambda loss: (not loss.matters, len(loss.columns)))
    ]
    return Table(
        "Where the loss arises",
        rows,
        "The ratio of the two groups’ pass rates, for each group that is behind end to end. The "
        "stages’ ratios multiply to that one, unless some rows are blank. A loss matters where it "
        "is beyond chance and the group is adverse or has a concern.",
        most=20,
    )


def _tables(stages: Stages) -> Iterator[Table]:
    """A page shows one table of each stage: the first with its verdict, or else the first."""
    for spec, stage in stages:
        found = [table for table in tables(spec, stage) if table.rows]
        telling = (t for t in found if any(r.get("Verdict") == stage.verdict for r in t.rows))
        shown = found[0] if stage.verdict == "concern" else next(telling, found[0])
        for table in found:
            title = f"At {quoted(stage.name)}: {uncapital(table.title)}"
            yield replace(table, title=title, most=table.most if table is shown else 0)
