"""Classifiers on arrays, built to be refitted many times."""
