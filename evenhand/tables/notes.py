"""What a user should know about how a file's cells were read."""

from evenhand.errors import listing
from evenhand.tables.header import counted
from evenhand.tables.profile import Profile

_MOST_NOTES = 40


def profile_notes(profile: Profile) -> list[str]:
    notes = []
    for column in profile.columns:
        if column.markers:
            count = sum(marker.count for marker in column.markers)
            notes.append(
                f"Column {column.name!r}: read {listing(m.value for m in column.markers)} "
                f"as missing, in {counted(count, 'row')}."
            )
        if column.stray:
            notes.append(column.stray.note(column.name))
        if column.doubt:
            notes.append(column.doubt)
    if len(notes) > _MOST_NOTES:
        more = len(notes) - _MOST_NOTES
        return [*notes[:_MOST_NOTES], f"The columns' profiles hold {more:,} more such notes."]
    return notes
