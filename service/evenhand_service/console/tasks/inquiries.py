"""The tasks that find something out."""

from dataclasses import replace

from evenhand_service.console.tasks import roles
from evenhand_service.console.tasks.questions import (
    ALIKE,
    COUNT,
    DECISION,
    DIRECTION,
    GROUPS,
    IN_PER_CENT,
    INPUTS,
    ONE_GROUP,
    OUTCOME,
    RESULT,
    SCORE,
)
from evenhand_service.console.tasks.task import MONITOR, Question, Task

_OUTCOME_IF_KNOWN = replace(
    OUTCOME,
    label="What really happened, if you know?",
    hint="Such as whether the loan was repaid. It shows who is wrongly refused. With no "
    "decision, it is itself checked.",
    required=False,
)
_DECISION_OR_OUTCOME = [replace(DECISION, unless="outcome"), _OUTCOME_IF_KNOWN]

CHECK = [
    Task(
        "decisions",
        "Are the decisions fair between groups?",
        "Compares how often each group is selected, by the four-fifths rule and with intervals.",
        "audit",
        [GROUPS, *_DECISION_OR_OUTCOME, COUNT],
    ),
    Task(
        "scores",
        "Does a score favor one group?",
        "Compares each group's scores and, given what happened, how well they rank its people.",
        "audit",
        [GROUPS, SCORE, replace(OUTCOME, label=_OUTCOME_IF_KNOWN.label, required=False), COUNT],
    ),
]

LAW = [
    Task(
        "local-law-144",
        "Audit a hiring tool under Local Law 144",
        "Gives what New York City asks for: rates and impact ratios by sex, by race or ethnicity "
        "and by both, and a summary to publish. The law asks for an independent auditor.",
        "audit",
        [
            replace(
                GROUPS,
                label="Sex, and race or ethnicity",
                hint="Exactly these two columns. People of unknown category are counted apart.",
                or_else=None,
            ),
            replace(
                DECISION,
                label="Whom did the tool select?",
                hint="For a tool that selects or classifies people.",
                unless="score",
            ),
            replace(
                SCORE,
                label="How did it score them?",
                hint="For a tool that scores people. The audit counts those above the median.",
                required=False,
            ),
            COUNT,
            Question(
                "publication",
                "For the published summary",
                "Your own words, which you can also add later.",
                required=False,
            ),
        ],
        fixed={"preset": "nyc_ll144"},
    ),
]

AMOUNTS = [
    Task(
        "pay",
        "Is pay equal for like work?",
        "Measures the gap that remains among people who are alike, and what explains the rest.",
        "adjusted_gap",
        [
            GROUPS,
            Question(
                "target", "Which column holds pay?", "For one period, in one currency.", [roles.PAY]
            ),
            DIRECTION,
            ALIKE,
            IN_PER_CENT,
            COUNT,
        ],
        start={"log": True},
    ),
    Task(
        "prices",
        "Do like customers get the same price?",
        "Measures the gap in a price or a rate that remains among customers who are alike.",
        "adjusted_gap",
        [
            GROUPS,
            Question(
                "target",
                "Which column holds the price?",
                "Such as an interest rate or a premium.",
                [roles.PRICE],
            ),
            DIRECTION,
            ALIKE,
            IN_PER_CENT,
            COUNT,
        ],
    ),
]

WHY = [
    Task(
        "subgroups",
        "Who fares worst?",
        "Searches combinations of columns for people who are selected less often than the rest.",
        "scan",
        [
            replace(DECISION, or_else=roles.OUTCOME),
            Question(
                "features",
                "Which columns may describe them?",
                "A subgroup is up to three conditions on these.",
                [roles.SEX, roles.RACE, roles.OTHER_TRAITS, roles.INPUTS],
            ),
            Question(
                "sensitive",
                "Or follow one gap",
                "With groups named here, the search is for where the gap between them is widest.",
                required=False,
            ),
        ],
    ),
    Task(
        "explain",
        "Does a gap remain among like people?",
        "Splits a gap in decisions into what each column explains, and what none does.",
        "adjusted_gap",
        [GROUPS, RESULT, ALIKE, COUNT],
    ),
    Task(
        "stages",
        "At which stage do groups drop out?",
        "Checks each step of a funnel among those who passed the one before.",
        "audit",
        [
            GROUPS,
            Question("stages", "What are the stages?", "Two or more, in order.", [roles.STAGES]),
            COUNT,
        ],
    ),
    Task(
        "proxies",
        "Which columns give the group away?",
        "Measures how well the group can be told from other columns, beside the gap itself.",
        "audit",
        [
            ONE_GROUP,
            replace(RESULT, unless="score"),
            replace(
                INPUTS, label="Which columns do you suspect?", hint="Such as a model's inputs."
            ),
        ],
    ),
]

COMPARE = [
    Task(
        "compare",
        "Is a new model fairer than today's?",
        "Sets models side by side in accuracy and in every gap, on the same rows.",
        "compare",
        [
            GROUPS,
            OUTCOME,
            Question(
                "models",
                "Which models?",
                "Today's first. Name each, and give its decision, its score or both.",
                [roles.MODELS],
            ),
            COUNT,
        ],
    ),
]

FORECAST = Task(
    "forecast",
    "Forecast a trend that serves every group",
    "Makes one forecast from the series of all groups, which is best for the worst served.",
    "forecast",
    [
        replace(ONE_GROUP, hint="Such as regions."),
        Question("period", "Which column holds the period?", "Numbers or dates.", [roles.PERIOD]),
        Question("value", "What do you forecast?", "A number."),
        Question(
            "trajectory",
            "What tells a group's series apart?",
            "Such as the clinic, if a region has several.",
            required=False,
        ),
        Question("horizon", "How many periods ahead?", "", required=False),
    ],
)

WATCH = [
    Task(
        "watch",
        "Alert me when a live model turns unfair",
        "Starts a monitor with these rows, each of which needs a date and an id. Send it new "
        "decisions, and it checks every period.",
        MONITOR,
        [
            Question("name", "A name for the monitor", "Programs send their rows to it."),
            GROUPS,
            *_DECISION_OR_OUTCOME,
            Question("time_column", "When was it decided?", "A date or a time.", [roles.TIME]),
            Question(
                "id_column",
                "What identifies a decision?",
                "A row with a known id replaces the earlier one.",
                [roles.ROW_ID],
            ),
            Question("period", "Check every", "", required=False),
            Question(
                "checks",
                "What must hold?",
                "A ratio of at least 0.8 is the four-fifths rule.",
            ),
        ],
        start={"checks": [{"metric": "disparate_impact", "min": 0.8}]},
        needs=[roles.TIME, roles.ROW_ID],
    ),
    FORECAST,
]
