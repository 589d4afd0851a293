"""The tasks that mend a model or its data."""

from dataclasses import replace

from evenhand_service.console.tasks import roles
from evenhand_service.console.tasks.questions import (
    GROUPS,
    INPUTS,
    ONE_GROUP,
    OUTCOME,
    PLAN_NAME,
    RESULT,
    RULE,
    SCORE,
    TODAY,
)
from evenhand_service.console.tasks.task import GroupUse, Question, Task

NEEDS_GROUP = GroupUse(
    True,
    "The plan treats people by their group, so every later file must have it. Some laws forbid "
    "that, among them US law on hiring.",
)

FAIRER = [
    Task(
        "fairer-model",
        "Search for a fairer model",
        "Looks for a model with a smaller gap at nearly the same accuracy, and keeps it as a plan.",
        "alternatives",
        [ONE_GROUP, OUTCOME, TODAY, INPUTS, RULE, PLAN_NAME],
        group_use=GroupUse(
            False, "The search reads the groups. Its model reads only the inputs you tick."
        ),
    ),
    Task(
        "reweigh",
        "Reweigh the training data",
        "Adds a weight to each row that gives all groups the same rate, for you to train on.",
        "rebalance",
        [ONE_GROUP, replace(OUTCOME, label="What does your model learn?", hint="Its label.")],
        group_use=GroupUse(False, "The weights depend on the group, but only training uses them."),
    ),
    Task(
        "thresholds",
        "Set a cut-off for each group",
        "Turns a score into decisions that meet the rule you choose, and keeps them as a plan.",
        "postprocess",
        [ONE_GROUP, SCORE, OUTCOME, TODAY, RULE, PLAN_NAME],
        fixed={"method": "thresholds"},
        group_use=NEEDS_GROUP,
    ),
    Task(
        "repair",
        "Take the group out of the inputs",
        "Learns a plan that moves columns until they no longer reveal the group. Labels stay as "
        "they are, and a model must be trained again.",
        "repair",
        [
            ONE_GROUP,
            replace(OUTCOME, hint="The repair then keeps what predicts it.", required=False),
            replace(INPUTS, label="Which columns may change?", hint="A model's inputs."),
            PLAN_NAME,
        ],
        group_use=NEEDS_GROUP,
    ),
]

_WITH_HOLES = replace(INPUTS, suggests=[roles.HOLED, roles.INPUTS])
MISSING = [
    Task(
        "missing",
        "Whose values are missing?",
        "Finds the groups with more blanks, and what leaving out their rows would do to a gap.",
        "missingness_audit",
        [GROUPS, replace(RESULT, required=False)],
    ),
    Task(
        "treatments",
        "Is it fairer to drop rows or fill them?",
        "Trains models after each treatment of this file's blanks, and compares their gaps. It "
        "can take some minutes.",
        "missingness_study",
        [ONE_GROUP, OUTCOME, _WITH_HOLES],
        fixed={"mechanisms": ["observed"]},
    ),
    Task(
        "fill",
        "Fill in the blanks",
        "Learns a plan that fills the missing values of this file and of later ones.",
        "impute",
        [
            replace(
                _WITH_HOLES,
                label="Which columns?",
                hint="Those to fill, and those that help to predict them.",
            ),
            Question(
                "method",
                "Fill with",
                "",
                required=False,
                captions={
                    "auto": "The commonest value, or the median",
                    "regression": "A prediction from the other columns",
                    "knn": "The values of the most similar rows",
                },
            ),
            PLAN_NAME,
        ],
        group_use=GroupUse(False, "The plan reads only the columns you tick, so tick no group."),
    ),
]
