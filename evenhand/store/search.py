"""What `q` means in every list: each of its words, or quoted phrases, occurs in the item."""

import re
import unicodedata

from sqlalchemy import ColumnElement, SQLColumnExpression, and_, or_, true

_TERM = re.compile(r'"([^"]+)"|(\S+)')
# Headlines have typographic quotes, and keyboards plain ones.
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\0", "''\"\"\ufffd")


def folded(*texts: str | None) -> str:
    """A line for each text, in one letter case. Rows store it, as databases fold only ASCII."""
    lines = (unicodedata.normalize("NFKC", text).casefold() for text in texts if text)
    return "\n".join(" ".join(line.translate(_PLAIN).split()) for line in lines)


def terms(q: str | None) -> list[str]:
    return [phrase or word for phrase, word in _TERM.findall(folded(q))]


def found_in(
    q: str | None, row_id: SQLColumnExpression[str], *searched: SQLColumnExpression[str]
) -> ColumnElement[bool]:
    """Each term must be the whole id, or be within one of the folded texts."""
    each = (
        or_(row_id == term, *(text.contains(term, autoescape=True) for text in searched))
        for term in terms(q)
    )
    return and_(true(), *each)
