"""Merges small pieces into clusters. Unlike k-means, this does not favour clusters of one size."""

import numpy as np
from numpy.typing import NDArray

from clearradius_site.methods.interface import Matrix

_TOWARDS_SPHERE = 0.3


def merged(points: Matrix, pieces: NDArray[np.intp], clusters: int) -> NDArray[np.intp]:
    """Join, again and again, the two whose union costs a Gaussian mixture the least likelihood."""
    pieces = np.unique(pieces, return_inverse=True)[1]
    sizes = np.bincount(pieces).astype(float)
    means = np.eye(len(sizes))[pieces].T @ points / sizes[:, None]
    covariance = np.atleast_2d(np.cov(points - means[pieces], rowvar=False, bias=True))
    sphere = (covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
    covariance += _TOWARDS_SPHERE * (sphere - covariance)
    means = means @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    while len(sizes) > clusters:
        lengths, both = (means**2).sum(axis=1), sizes[:, None] + sizes
        squared = lengths[:, None] + lengths - 2 * means @ means.T
        saved = sizes * np.log(both / sizes)  # by no longer having to say which of the two it is
        costs = np.outer(sizes, sizes) / both * squared / 2 - saved - saved.T
        np.fill_diagonal(costs, np.inf)
        kept, gone = sorted(divmod(int(costs.argmin()), len(sizes)))
        means[kept] += (means[gone] - means[kept]) * sizes[gone] / both[kept, gone]
        sizes[kept] += sizes[gone]
        means, sizes = np.delete(means, gone, axis=0), np.delete(sizes, gone)
        pieces = np.where(pieces == gone, kept, pieces - (pieces > gone))
    return pieces
