"""Principal components of a Gaussian kernel, which turn embeddings into ranked features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

LANDMARKS = 1000  # Nyström's method: the kernel is decomposed on a sample, so time is linear
# In units of the mean squared distance from the centre. The kernel is then nearly linear between
# neighbours, and still lets a cluster of pictures have a level of its own.
BANDWIDTH = 2.0
# A component's prior variance is its eigenvalue to this power. Above one, it leans on the leading
# components, which read photographs better from few choices than the kernel's own prior.
DECAY = 1.5
MOST_SCORE = 6.0  # standard deviations; a feature that seldom fires would otherwise swamp the rest


@dataclass(frozen=True, eq=False)
class Components:
    """A map from embeddings to the leading components of a Gaussian kernel on them."""

    mean: np.ndarray
    spread: np.ndarray
    landmarks: np.ndarray
    kernel_mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def learn(cls, embeddings: np.ndarray, count: int) -> Self:
        """Find at most `count` components of (pictures, features) embeddings."""
        mean, spread = embeddings.mean(axis=0), embeddings.std(axis=0)
        spread = np.where(spread > 0, spread, np.inf)  # columns may be in any units, or constant
        sample = np.random.default_rng(0).permutation(len(embeddings))[:LANDMARKS]
        landmarks = _standardised(embeddings[sample], mean, spread).astype(np.float32)
        kernel = _kernel(landmarks, landmarks)
        kernel_mean = kernel.mean(axis=0)
        # Kernel PCA (Schölkopf, Smola and Müller 1998) decomposes the doubly centred kernel.
        centred = kernel - kernel_mean - kernel_mean[:, None] + kernel_mean.mean()
        values, vectors = np.linalg.eigh(centred)
        kept = np.flatnonzero(values > 1e-6 * len(values))[::-1][:count]
        # A landmark's score is then its eigenvector's entry times eigenvalue ** (DECAY / 2).
        axes = vectors[:, kept] * values[kept] ** (DECAY / 2 - 1)
        return cls(mean, spread, landmarks, kernel_mean, axes)

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        """Return the (pictures, components) scores of (pictures, features) embeddings."""
        kernel = _kernel(_standardised(embeddings, self.mean, self.spread), self.landmarks)
        return (kernel - self.kernel_mean) @ self.axes


def _standardised(embeddings: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Rescale embeddings to points whose mean squared distance from the centre is about one."""
    scores = np.clip((embeddings - mean) / spread, -MOST_SCORE, MOST_SCORE)
    return scores / np.sqrt(np.isfinite(spread).sum() or 1)


def _kernel(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Return exp(-|point - landmark|² / BANDWIDTH) for every pair."""
    return rbf_kernel(points.astype(float), landmarks.astype(float), gamma=1 / BANDWIDTH)
