"""Each person's quasi-random draws. They are made when they are needed, and few are kept."""

import math
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import count, islice

import numpy as np
from scipy.special import ndtri

from choicelens.logit.mixed.distributions import QUANTILE_BITS, normal_quantiles

SEQUENCES = ("sobol", "halton")
MAX_DRAWS = 2**20
# Of each half of a person's draws, this share is never moved. Then no weight can be large, however
# the posterior was misjudged (Hesterberg 1995).
PLAIN_SHARE = 0.25
LARGEST_LOG_RATIO = 80.0  # within float32's range
HALTON_SKIP = 100  # as in mlogit and xlogit
KEPT_VALUES = 2**25  # of Halton's normals, which are slow to make: 128 MB in float32
HALTON_TABLE = 20_000  # values, at most, that are looked up at a time


@dataclass(frozen=True, eq=False)
class Draws:
    """Standard normal draws, which may be moved to where each person's tastes are likely to be.

    Sobol's points are scrambled once, and each person's get a random digital shift, so that the
    errors of different people are independent. Halton's give each person the next `count` values.

    Attributes
    ----------
    sequence : {"sobol", "halton"}
    count : int
        Of draws for each person.
    seed : int
    turns : ndarray of int, (persons,)
        Each person's place in the file, which Halton's draws follow.
    shifts : ndarray of int, (persons, dimensions)
    centres, roots : ndarray, optional
        For importance sampling, the (persons, dimensions, 1) means of the draws, and the
        (persons, dimensions, dimensions) Cholesky factors of their covariances.
    """

    sequence: str
    count: int
    seed: int
    turns: np.ndarray
    shifts: np.ndarray
    centres: np.ndarray | None = None
    roots: np.ndarray | None = None
    _kept: dict[tuple, np.ndarray] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, sequence: str, count: int, seed: int, turns: np.ndarray, dimensions: int
    ) -> "Draws":
        """Those of people who stand in some order in their file."""
        rng = np.random.default_rng([seed, 1])  # another stream than the scrambling's
        shifts = rng.integers(2**QUANTILE_BITS, size=(len(turns), dimensions))
        return cls(sequence, count, seed, turns, shifts)

    def __call__(
        self, persons: np.ndarray, run: slice, dtype: type
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """A run of the (persons, dimensions, draws) normals, and the logs of their weights."""
        z = self._normals(persons, run, dtype)
        if self.centres is None or self.roots is None:
            return z, 0.0
        roots, centres = self.roots[persons].astype(dtype), self.centres[persons].astype(dtype)
        half = self.count // 2
        staying = math.ceil(PLAIN_SHARE * half)
        stays = np.arange(run.start, run.stop) % half < staying
        moved = np.where(stays, z, roots @ z + centres)
        standard = np.where(stays, np.linalg.inv(roots) @ (z - centres), z)
        # The weight is the tastes' density over that of the mixture which was sampled.
        volumes = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        log_ratios = (moved * moved - standard * standard).sum(axis=1) / 2 - volumes
        share = (2 * staying + self.count % 2) / self.count
        return moved, -np.log(share + (1 - share) * np.exp(log_ratios.clip(max=LARGEST_LOG_RATIO)))

    def moved(self, persons: np.ndarray, run: slice, dtype: type) -> np.ndarray:
        """A run of the normals with all of them moved, as a sample of the posteriors."""
        z = self._normals(persons, run, dtype)
        if self.centres is None or self.roots is None:
            return z
        return self.roots[persons] @ z + self.centres[persons]

    def _normals(self, persons: np.ndarray, run: slice, dtype: type) -> np.ndarray:
        dimensions = self.shifts.shape[1]
        if self.sequence == "sobol":
            points = sobol_points(dimensions, self.count, self.seed)[:, run]
            return _quantiles(dtype).take(points ^ self.shifts[persons, :, None])
        key = (persons.tobytes(), run.start, run.stop, dtype)
        if key in self._kept:
            return self._kept[key]
        firsts = HALTON_SKIP + self.count * self.turns[persons, None]
        places = firsts + np.arange(run.start, run.stop)
        z = np.empty((len(persons), dimensions, places.shape[1]), dtype)
        for d in range(dimensions):
            z[:, d] = ndtri(_radical_inverse(places, d))
        if (persons.max() + 1) * dimensions * self.count <= KEPT_VALUES:
            self._kept[key] = z
        return z


@cache
def _quantiles(dtype: type) -> np.ndarray:
    return normal_quantiles().astype(dtype)


@lru_cache(maxsize=2)
def sobol_points(dimensions: int, draws: int, seed: int) -> np.ndarray:
    """(dimensions, draws): scrambled Sobol points, as places among the `normal_quantiles`."""
    from scipy.stats import qmc  # only now, since it is slow to import

    if not dimensions:
        return np.zeros((0, draws), np.uint16)
    engine = qmc.Sobol(dimensions, seed=np.random.default_rng(seed))
    points = engine.random_base2((draws - 1).bit_length())[:draws].T * 2**QUANTILE_BITS
    return points.astype(np.uint16, order="C")


def _radical_inverse(numbers: np.ndarray, dimension: int) -> np.ndarray:
    """Halton's values: each number's digits in a prime base, mirrored behind the point."""
    table = _mirrored(dimension)
    higher = numbers // len(table)
    values = table.take(numbers - higher * len(table))
    return values + _radical_inverse(higher, dimension) / len(table) if higher.any() else values


@cache
def _mirrored(dimension: int) -> np.ndarray:
    """The radical inverses of all the numbers below some power of a dimension's prime."""
    primes = (n for n in count(2) if all(n % factor for factor in range(2, n)))
    base, table = next(islice(primes, dimension, None)), np.zeros(1)
    while len(table) * base <= HALTON_TABLE:
        table = (np.arange(base)[:, None] / (base * len(table)) + table).ravel()
    return table
