"""The search for less discriminatory models, which use the group in training and never after.

`search` is the way in. `rules` imports neither Numba nor SciPy.
"""
