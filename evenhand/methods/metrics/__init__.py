"""Group fairness metrics, with their intervals and tests."""
