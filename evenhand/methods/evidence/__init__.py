"""Measures of how much features say about a group, and of what a repair cost."""
