"""The radial kernel exp(-gamma |x - z|^2): whole, or as features from a few landmarks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.linalg.blas import strmm

from evenhand.methods.arrays import Floats
from evenhand.methods.learners.design import Design
from evenhand.methods.learners.encoding import UNSEEN
from evenhand.methods.splits import random_split

CANDIDATES_PER_LANDMARK = 16
# A row this close to the landmarks' span adds nothing but rounding error in single precision.
EXPLAINED = 1e-4
CHUNK_ROWS = 512
# Smaller values are 0 for all purposes, and in single precision would be slow to multiply.
LEAST_EXPONENT = -50.0


def radial_kernel(
    rows: Design, others: Design, gamma: float, dtype: type[np.floating[Any]] = np.float64
) -> Any:
    """K (len(rows), len(others)), with K[i, j] = exp(-gamma |x_i - z_j|^2)."""
    kernel = np.empty((len(rows), len(others)), dtype)
    columns = np.ascontiguousarray(others.numbers.T), np.ascontiguousarray(others.slots.T)
    _set_exponents(rows.numbers, rows.slots, *columns, gamma, kernel)
    return np.exp(kernel, out=kernel)


def kernel_features(
    rows: Design, others: Design, gamma: float, mixing: NDArray[np.float32] | None = None
) -> Design:
    """The design of K, or of K times `mixing` in single precision. K is made a block at a time."""
    dtype = np.float64 if mixing is None else np.float32
    features = np.empty((len(rows), 1 + len(others)), dtype)
    features[:, 0] = 1
    for span, block in rows.blocks(CHUNK_ROWS):
        kernel = radial_kernel(block, others, gamma, dtype)
        # The mixing is upper triangular, which spares half of the products.
        features[span, 1:] = (
            kernel if mixing is None else strmm(1, mixing.T, kernel.T, lower=1, overwrite_b=1).T
        )
    return Design(features, np.empty((len(rows), 0), np.int32), features.shape[1])


@dataclass(frozen=True)
class Nystroem:
    """Features K(x, landmarks) W, with W W' the inverse of the landmarks' own kernel matrix.

    Their inner products equal the kernel wherever one of the rows is a landmark.
    """

    landmarks: Design
    whitening: Floats
    gamma: float

    def apply(self, rows: Design) -> Design:
        """The rows' features, in single precision since passes over them are bound by memory."""
        return kernel_features(rows, self.landmarks, self.gamma, self.whitening.astype(np.float32))


def fit_nystroem(
    rows: Design, weights: Floats, *, gamma: float, landmarks: int, rng: np.random.Generator
) -> Nystroem:
    """Choose landmarks by randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022).

    Each is drawn in proportion to what the earlier ones leave unexplained, so rare kinds of row
    get landmarks too.
    """
    sample = random_split(len(rows), CANDIDATES_PER_LANDMARK * landmarks, rng)[0]
    candidates, weights = rows.take(sample), weights[sample]
    factor = np.zeros((landmarks, len(sample)))
    unexplained = np.ones(len(sample))
    pivots: list[int] = []
    for rank in range(landmarks):
        chances = np.cumsum(weights * unexplained * (unexplained > EXPLAINED))
        if chances[-1] == 0:
            break
        pivot = int(np.searchsorted(chances, rng.random() * chances[-1], side="right"))
        column = radial_kernel(candidates.take(np.array([pivot])), candidates, gamma)[0]
        column -= factor[:rank, pivot] @ factor[:rank]
        factor[rank] = column / np.sqrt(column[pivot])
        unexplained -= factor[rank] ** 2
        pivots.append(pivot)
    whitening = solve_triangular(factor[: len(pivots), pivots], np.eye(len(pivots)))
    return Nystroem(candidates.take(np.array(pivots)), whitening, gamma)


@njit(cache=True, nogil=True, fastmath={"contract"})
def _set_exponents(
    numbers: NDArray[np.floating[Any]],
    slots: NDArray[np.int32],
    other_numbers: NDArray[np.floating[Any]],
    other_slots: NDArray[np.int32],
    gamma: float,
    exponents: NDArray[np.floating[Any]],
) -> None:
    """-gamma |x - z|², with the others' columns as rows.

    Two levels that differ add 2 to the square, and an unseen one beside a known one adds 1.
    """
    squares, shared = np.empty(exponents.shape[1]), np.empty(exponents.shape[1], np.int32)
    seen = (other_slots != UNSEEN).sum(axis=0).astype(np.int32)
    for row in range(len(numbers)):
        squares[:] = 0
        for column in range(1, numbers.shape[1]):
            value = numbers[row, column]
            for other in range(len(squares)):
                squares[other] += (value - other_numbers[column, other]) ** 2
        shared[:] = 0
        own = 0
        for column in range(slots.shape[1]):
            slot = slots[row, column]
            if slot != UNSEEN:
                own += 1
                for other in range(len(shared)):
                    shared[other] += other_slots[column, other] == slot
        for other in range(len(squares)):
            levels = np.int32(own + seen[other] - 2 * shared[other])
            exponents[row, other] = max(-gamma * (squares[other] + levels), LEAST_EXPONENT)
