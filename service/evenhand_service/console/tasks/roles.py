"""What a column is likely to be, by its name and its values. Only ever shown as a suggestion."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evenhand.tables import ColumnProfile

MAX_LABEL_VALUES = 8
MAX_GROUPS = 20
MAX_CATEGORIES = 50


def _is_label(column: ColumnProfile, rows: int) -> bool:
    return 2 <= column.distinct + bool(column.missing) <= MAX_LABEL_VALUES + 1


def _makes_groups(column: ColumnProfile, rows: int) -> bool:
    return 2 <= column.distinct <= MAX_GROUPS and column.type != "number"


def _is_number(column: ColumnProfile, rows: int) -> bool:
    return column.is_numeric and column.distinct > 2


def _is_factor(column: ColumnProfile, rows: int) -> bool:
    return column.distinct > 1 and (column.is_numeric or column.distinct <= MAX_CATEGORIES)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


@dataclass(frozen=True)
class Role:
    patterns: Sequence[str]
    """Of the words of a column's name, the surest first."""
    fits: Callable[[ColumnProfile, int], bool]
    """Given the column and the dataset's number of rows."""
    most: int | None = 1
    least: int = 1
    values: frozenset[str] = frozenset()
    """Two of these among a column's values give it away, whatever its name."""
    but_not: Sequence["Role"] = ()
    from_the_end: bool = False

    def candidates(self, columns: Sequence[ColumnProfile], rows: int) -> list[ColumnProfile]:
        """The likeliest first."""
        ranked = [
            (rank, column)
            for column in (reversed(columns) if self.from_the_end else columns)
            if self.fits(column, rows)
            and (rank := self._rank(column)) is not None
            and not any(role.candidates([column], rows) for role in self.but_not)
        ]
        return [column for _, column in sorted(ranked, key=lambda pair: pair[0])]

    def rank_of_name(self, name: str) -> int | None:
        found = (re.search(rf"\b({pattern})\b", _words(name)) for pattern in self.patterns)
        return next((rank for rank, match in enumerate(found) if match), None)

    def _rank(self, column: ColumnProfile) -> int | None:
        if (rank := self.rank_of_name(column.name)) is not None:
            return rank
        held = {entry.value.casefold() for entry in column.values or []}
        return len(self.patterns) if len(held & self.values) > 1 else None


def _anything(column: ColumnProfile, rows: int) -> bool:
    return True


_HISTORY = Role(["prev|previous|previously|priors?|past|history"], _anything)
_SEX = "sex|gender|geschlecht|sexe|sexo"
_RACE = "race|ethnic|ethnicity"
_PROTECTED = (
    "age|birth|dob|disability|disabled|veteran|religion|nationality|native country|foreign|"
    "citizenship|marital|relationship|pregnant|orientation"
)

SEX = Role(
    [f"^({_SEX})$", _SEX],
    _makes_groups,
    values=frozenset({"male", "female", "man", "woman", "men", "women"}),
)
RACE = Role(
    [f"^({_RACE})$", _RACE],
    _makes_groups,
    values=frozenset({"white", "black", "asian", "hispanic", "caucasian", "african american"}),
)
OTHER_GROUP = Role([_PROTECTED, "^group$"], _makes_groups)
OTHER_TRAITS = Role([_PROTECTED], _is_factor, most=None)

_DECIDED = "decision|prediction|predicted|pred|recommended|recommendation"
_STAGES = [
    "screen|screened|screening",
    "shortlist|shortlisted",
    "assessed",
    "interview|interviewed",
    "offer|offered",
    "hire|hired",
]
DECISION = Role(
    [
        "^adjusted decision$",
        _DECIDED,
        "approved|approval|selected|admitted|granted|rejected|denied|declined|action taken",
        *_STAGES,
        "accepted|advanced|passed|flagged|promoted|terminated|score text|risk (level|band)",
        "^((application|loan|candidate) )?(status|result)$",
    ],
    _is_label,
    but_not=[_HISTORY, Role(["source|mode|type|score$|rounds?"], _anything)],
)
OUTCOME = Role(
    [
        "outcome|label|target|actual|truth|y true|^y$|^class$",
        "recid|recidivism|reoffended|default|defaulted|repaid|charged off|delinquent|fraud",
        "hired|promoted|retained|attrition|graduated|success|successful|^(credit )?risk$|^income$",
    ],
    _is_label,
    but_not=[_HISTORY],
    # A file ends with what was learned last.
    from_the_end=True,
)
_MODELLED = [
    "^adjusted score$",
    "^score$",
    "(model|risk|decile|match|fit|ai|screening|predicted|old|new) score|score (v?[0-9]+|old|new)",
    "probability|proba?",
]
SCORE = Role([*_MODELLED, "score|rating"], _is_number)
# Two such columns may as well be a decision, and the outcome that it tried to foresee.
STAGES = Role(_STAGES, _is_label, most=None, least=3, but_not=DECISION.but_not)
_MODEL = "|".join([*_MODELLED, _DECIDED, "model|champion|challenger|(current|baseline) score"])
_IN_USE = "old|current|today|champion|baseline|production|prod|incumbent|legacy"
_ON_TRIAL = "new|challenger|candidate|proposed|adjusted"
MODELS = Role(
    # The first is taken for today's, whatever their order in the file.
    [rf"(?=.*\b({_IN_USE})\b).*\b({_MODEL})", rf"^(?!.*\b({_ON_TRIAL})\b).*\b({_MODEL})", _MODEL],
    lambda column, rows: _is_label(column, rows) or _is_number(column, rows),
    most=None,
    least=2,
)

PAY = Role(
    ["salary|pay|wages?|compensation|comp|earnings|hourly rate", "bonus"],
    _is_number,
    but_not=[_HISTORY, Role(["grade|band|level|scale|periods?"], _anything)],
)
PRICE = Role(["apr|interest|rate spread|price|premium", "fees?|^rate$"], _is_number)

_ID = Role(["id|uuid|key|(employee|applicant|application|case|loan) (no|number)"], _anything)
ROW_ID = Role(_ID.patterns, lambda column, rows: column.distinct >= 0.99 * rows)
COUNT = Role(
    ["^(n|count|freq|frequency|headcount|people|applicants)$"],
    lambda column, rows: column.type == "integer",
)
TIME = Role(
    ["decided|decision", ".+"],
    lambda column, rows: column.type == "date",
    but_not=[Role(["birth|born|dob|birthdate|birthday"], _anything)],
)
PERIOD = Role(
    ["^(period|day|week|month|quarter|year)$", "date|period"],
    lambda column, rows: column.is_quantity,
)

# A model must not learn from the group, from its own output, or from a copy of the outcome.
_NOT_INPUTS = [
    SEX,
    RACE,
    DECISION,
    OUTCOME,
    PRICE,
    COUNT,
    _ID,
    Role([*_MODELLED, _SEX, _RACE, _PROTECTED, "name|e?mail|weight|fnlwgt"], _anything),
    Role([".*"], lambda column, rows: column.type == "date"),
]
INPUTS = Role([".*"], _is_factor, most=None, but_not=_NOT_INPUTS)
HOLED = Role(
    [".*"],
    lambda column, rows: bool(column.missing) and _is_factor(column, rows),
    most=None,
    but_not=[SEX, RACE, DECISION, OUTCOME, _ID],
)
# Whatever is controlled for is excused, so only the customary factors are put forward.
MERITS = Role(
    [
        "level|grade|band|job|role|title|occupation|department|location|^office$|^site$|"
        "tenure|experience|"
        "seniority|years|hours|fte|education|degree|test score|priors|"
        "credit|fico|income|dti|ltv|debt|amount|term|duration|purpose"
    ],
    _is_factor,
    most=None,
    but_not=_NOT_INPUTS,
)


def names_a_decision(name: str) -> bool:
    """As `shortlisted` does. `hired` may also be what a decision tries to foresee."""
    return DECISION.rank_of_name(name) is not None and OUTCOME.rank_of_name(name) is None
