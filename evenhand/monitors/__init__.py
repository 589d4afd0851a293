"""Watch a live model: its rows as counts by period, the judging of those, and alerts."""
