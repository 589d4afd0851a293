"""Fairness audits, repairs, post-processors and missing-data studies."""
