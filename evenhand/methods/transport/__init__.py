"""Optimal transport of features to a distribution that all groups share."""
