"""Min-max fitting, decision rules and label rebalancing, on arrays."""
