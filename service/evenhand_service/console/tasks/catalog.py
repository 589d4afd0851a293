"""Every task, under the heading that a dataset's page gives it."""

from evenhand_service.console.tasks.inquiries import (
    AMOUNTS,
    CHECK,
    COMPARE,
    FORECAST,
    LAW,
    WATCH,
    WHY,
)
from evenhand_service.console.tasks.questions import (
    ALIKE,
    COUNT,
    DIRECTION,
    GROUPS,
    INPUTS,
    ONE_GROUP,
    OUTCOME,
    PLAN_NAME,
    RULE,
    SCORE,
    TODAY,
)
from evenhand_service.console.tasks.remedies import FAIRER, MISSING, NEEDS_GROUP
from evenhand_service.console.tasks.task import Question, Task

HEADINGS = {
    "Check decisions": CHECK,
    "Run a Local Law 144 audit": LAW,
    "Check pay or prices": AMOUNTS,
    "Compare models": COMPARE,
    "Find out where and why": WHY,
    "Make it fairer": FAIRER,
    "Watch it over time": WATCH,
    "Deal with missing values": MISSING,
}

_AFTER_A_REPORT = [
    Task(
        "explain-score",
        "Does a gap in scores remain among like people?",
        "Splits a gap in scores into what each column explains, and what none does.",
        "adjusted_gap",
        [GROUPS, Question("target", SCORE.label, SCORE.hint), DIRECTION, ALIKE, COUNT],
    ),
    Task(
        "fit-score",
        "Fit a score that serves the worst-off group",
        "Fits a score, turns it into decisions by the rule you choose, and keeps both as a plan.",
        "postprocess",
        [ONE_GROUP, OUTCOME, TODAY, INPUTS, RULE, PLAN_NAME],
        group_use=NEEDS_GROUP,
    ),
    Task(
        "pooled-forecast",
        "Compare with an ordinary forecast",
        "Fits all rows alike, so that large groups count most. The errors by group show what "
        "serving every group changed.",
        "forecast",
        FORECAST.questions,
        fixed={"objective": "pooled"},
        start={"title": "Ordinary forecast"},
    ),
    Task(
        "apply",
        "Apply the plan to these rows",
        "Keeps the result as a new dataset, and leaves this one as it is.",
        "transform",
        [Question("plan", "Which plan?", "")],
    ),
]

TASKS = {task.name: task for tasks in (*HEADINGS.values(), _AFTER_A_REPORT) for task in tasks}
