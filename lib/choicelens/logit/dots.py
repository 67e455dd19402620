"""Sums of products of long rows, on which the mixtures spend most of their time."""

import numpy as np

FEW_PAIRS = 100


def dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.mT`. A few long rows are multiplied quicker one pair at a time."""
    if left.shape[-2] * right.shape[-2] > min(FEW_PAIRS, left.shape[-1] // 2):
        return left @ right.mT
    return np.vecdot(left[..., None, :], right[..., None, :, :])
