"""Each stratum's own table: in the result while they are few, and otherwise as a dataset."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from evenhand.analyses.audit.estimates import NO_ROWS, fields_of
from evenhand.analyses.audit.result import LISTED_CELLS, LISTED_STRATA, Stratum
from evenhand.analyses.audit.stratified import Stratified
from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.metrics.conditional import shortfalls
from evenhand.methods.metrics.counts import RATES, divide
from evenhand.methods.metrics.gap_intervals import largest_difference
from evenhand.methods.metrics.intervals import batches, critical_value, wilson
from evenhand.methods.metrics.significance import p_values
from evenhand.methods.metrics.strata import StratumGaps
from evenhand.tables import describe_group

_STRATA = TypeAdapter(list[Stratum])


@dataclass(frozen=True)
class StratumTables:
    found: Stratified
    adverse: StratumGaps

    @property
    def is_cut(self) -> bool:
        return bool(np.count_nonzero(self.found.people) > LISTED_CELLS) and (
            len(self.found.people) > LISTED_STRATA
        )

    def listed(self) -> list[Stratum]:
        found, failing = self.found, dict.fromkeys(self.adverse.stratum.tolist())
        sizes, labels = found.people.sum(axis=1), found.groups.labels
        codes = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        if self.is_cut:
            some = [*codes[:LISTED_STRATA], *list(failing)[:LISTED_STRATA]]
            codes = np.array(list(dict.fromkeys(some)), dtype=np.intp)
        strata: dict[int, dict[str, Any]] = {}
        for batch in (codes[some] for some in batches(len(codes), len(labels))):
            present = np.flatnonzero(found.people[batch].any(axis=0))
            pairs = found.rates.at((batch[:, None], present)).pairs()
            gaps = largest_difference(*pairs, found.spec.confidence)
            for code, gap in zip(
                batch.tolist(), fields_of(gaps, "It holds only one group."), strict=True
            ):
                strata[code] = {
                    "stratum": found.strata.labels[code],
                    "count": round(sizes[code]),
                    "adverse": code in failing,
                    "gap": gap,
                    "groups": [],
                }
        stratum, group = self._cells(codes)
        rates = fields_of(wilson(found.rates.at((stratum, group)), self._z), NO_ROWS)
        rows = self._figures(stratum, group).iter_rows(named=True)
        for code, own, rate, row in zip(stratum, group, rates, rows, strict=True):
            strata[code]["groups"].append({"group": labels[own], "rate": rate, **row})
        return _STRATA.validate_python(list(strata.values()))

    def frame(self, metric: str) -> pl.DataFrame:
        """A row for each group in each stratum."""
        found, groups = self.found, len(self.found.groups.labels)
        stratum, group = self._cells(np.arange(len(found.people)))
        rate = wilson(found.rates.at((stratum, group)), self._z)
        failing = self.adverse.stratum * groups + self.adverse.group
        return self._figures(stratum, group).select(
            pl.lit(" / ".join(found.groups.columns)).alias("attribute"),
            pl.lit(metric).alias("metric"),
            pl.Series("stratum", map(describe_group, found.strata.labels)).gather(stratum),
            pl.Series("group", map(describe_group, found.groups.labels)).gather(group),
            "count",
            "selected",
            *(
                pl.Series(name, part, nan_to_null=True)
                for name, part in zip(("rate", "low", "high"), rate, strict=True)
            ),
            pl.exclude("count", "selected"),
            pl.Series("adverse", np.isin(stratum * groups + group, failing)),
        )

    @property
    def _z(self) -> Floats:
        return critical_value(self.found.spec.confidence)

    def _cells(self, codes: Codes) -> tuple[Codes, Codes]:
        """The stratum and the group of each cell that has people, in these strata."""
        place, group = np.nonzero(self.found.people[codes])
        return codes[place], group

    def _figures(self, stratum: Codes, group: Codes) -> pl.DataFrame:
        found, cell = self.found, (stratum, group)
        own, other = found.rates.at(cell), found.rates.at((stratum, found.groups.reference))
        compared = (own.total > 0) & (other.total > 0) & (group != found.groups.reference)
        p = np.full(len(group), np.nan)
        p[compared] = p_values(own.at(compared), other.at(compared))
        highest = np.fmax.reduce(found.rates.rate, axis=1)[stratum]
        is_alone = np.count_nonzero(found.rates.total, axis=1)[stratum] < 2
        shortfall, _ = shortfalls(own, other, found.people[cell])
        figures = {
            "count": found.people[cell].round().astype(np.int64),
            "selected": RATES["selection_rate"]
            .terms(found.counts.rows[cell])[0]
            .round()
            .astype(np.int64),
            "impact_ratio": np.where(is_alone, np.nan, divide(own.rate, highest)),
            "shortfall": np.where(compared, shortfall, np.nan),
            "p_value": p,
        }
        return pl.DataFrame(figures, nan_to_null=True)
