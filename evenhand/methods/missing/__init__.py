"""Making, filling and testing for missing values.

Everything here takes one form of data: `values`, a float matrix of shape (rows, columns) with NaN
for a hole, and `levels`, which holds for each column 0 if it is numeric, or else its number of
categories. A category is stored as its code, from 0 up.
"""
