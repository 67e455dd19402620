"""How simulated people choose."""

import numpy as np


def logit_choices(utility: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mark the alternative that each case chooses, given (cases, alternatives) utilities.

    The chooser takes the largest of V + e. With independent standard Gumbel errors e, that is j
    with the logit's probability, exp(V_j) / sum_k exp(V_k) (McFadden 1974).
    """
    noisy = utility + rng.gumbel(size=utility.shape)
    return noisy == noisy.max(axis=1, keepdims=True)
