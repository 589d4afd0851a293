"""The questions that tasks share. Each stands for one field of a spec."""

from dataclasses import replace

from evenhand_service.console.tasks import roles
from evenhand_service.console.tasks.task import Question

GROUPS = Question(
    "sensitive",
    "Which groups do you compare?",
    "Such as sex, race or age. With several columns, their combinations are compared too.",
    suggests=[roles.SEX, roles.RACE],
    or_else=roles.OTHER_GROUP,
)
ONE_GROUP = replace(
    GROUPS,
    label="Between which groups?",
    hint="With several columns, each combination is a group, and needs enough rows of its own.",
    most=1,
)
DECISION = Question(
    "prediction",
    "Which column holds the decision?",
    "What a person or a model decided, such as shortlisted or approved.",
    suggests=[roles.DECISION],
)
TODAY = replace(
    DECISION,
    label="What is decided today?",
    hint="The decisions to compare with. Without them an ordinary model stands in.",
    required=False,
    unless="score",
)
OUTCOME = Question(
    "outcome",
    "What really happened?",
    "What a decision tries to foresee, such as whether the loan was repaid.",
    suggests=[roles.OUTCOME],
)
RESULT = Question(
    "outcome",
    "Which decision or result?",
    "Such as hired, approved or repaid.",
    suggests=[roles.DECISION],
    or_else=roles.OUTCOME,
)
SCORE = Question(
    "score",
    "Which column holds the score?",
    "A number that ranks people, such as a model's probability.",
    suggests=[roles.SCORE],
)
INPUTS = Question(
    "features",
    "What may a model go by?",
    "Only what is known when deciding. Untick whatever follows from the decision or the outcome.",
    suggests=[roles.INPUTS],
)
ALIKE = Question(
    "controls",
    "In what must people be alike?",
    "Tick only what you could defend. A gap that these columns explain is not counted, even if "
    "they are themselves unfair.",
    suggests=[roles.MERITS],
)
DIRECTION = Question(
    "target_favorable",
    "Which is better for the person?",
    "This decides which group is behind.",
)
IN_PER_CENT = Question(
    "log",
    "Give the gap in",
    "Per cent needs amounts above zero.",
    required=False,
    captions={"yes": "per cent", "no": "the column's own units"},
)
RULE = Question(
    "rule",
    "What should be equal between groups?",
    "These seldom hold together, so the choice is yours.",
    captions={
        "demographic_parity": "The share who are selected",
        "equal_opportunity": "The share selected of those who turn out well",
        "equalized_odds": "Both kinds of error",
    },
)
PLAN_NAME = Question(
    "name",
    "A name for the plan",
    "A plan is what you apply to later files.",
    required=False,
)
COUNT = Question(
    "count",
    "How many people does a row stand for?",
    "Leave it empty if each row is one person.",
    suggests=[roles.COUNT],
    required=False,
    only_if_found=True,
)
