"""A unit is a stretch of the list of all sets of features."""

import math
from collections.abc import Iterator
from itertools import chain, combinations, islice, pairwise

from evenhand.analyses.scan.spec import ScanSpec
from evenhand.limits import enforce
from evenhand.model import Model
from evenhand.tables import Profile

# In rows counted. Each unit reads the columns anew, so it should have some seconds of work.
UNIT_WORK = 2_000_000_000
SET_WORK = 400_000
# Each also starts with no candidates to beat, so past so many units they grow, up to so many times.
FEW_UNITS, LONGEST_UNIT = 8, 5


class Stretch(Model):
    start: int = 0
    stop: int | None = None

    def sets(self, spec: ScanSpec) -> Iterator[tuple[int, ...]]:
        features = range(len(spec.features))
        every = (combinations(features, depth) for depth in range(1, spec.longest + 1))
        return islice(chain.from_iterable(every), self.start, self.stop)


class Sifted(Model):
    mass: float
    tested: int
    candidates: list[tuple[float, float, list[tuple[int, int, int]]]]


class Part(Model):
    searches: list[Sifted]


def split(spec: ScanSpec, profile: Profile) -> list[Stretch]:
    """None for a small search, which is quicker where its findings are merged."""
    sets = sum(math.comb(len(spec.features), depth) for depth in range(1, spec.longest + 1))
    work = sets * (profile.rows + SET_WORK) * max(len(spec.sensitive), 1)
    short = -(-work // UNIT_WORK)
    units = min(short, max(FEW_UNITS, short // LONGEST_UNIT), sets)
    advice = "Name fewer `features`, or lower `depth`."
    enforce("max_units", units, what="Units in this search", advice=advice)
    ends = (sets * unit // units for unit in range(units + 1))
    return [Stretch(start=start, stop=stop) for start, stop in pairwise(ends)] if units > 1 else []
