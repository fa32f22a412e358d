"""Where prototypes start: k-means++, and k-means from there.

scikit-learn's k-means finds the same clusters, but costs more for each call than these take on the
few hundred records of a search, which makes hundreds of calls.
"""

import numpy as np
from numpy.typing import NDArray

from clearradius_site.methods import kernels
from clearradius_site.methods.interface import Matrix

_LLOYD_ROUNDS = 25


def spread_out(points: Matrix, clusters: int, random: np.random.Generator) -> Matrix:
    """Greedy k-means++, then each seed moves to the mean of the points nearest to it.

    A prototype left on a point would hold that point alone, and in many columns never leave it.
    """
    centres = kernels.kmeans(_columns(points), _draws(random, 1, clusters), 1)[0]
    return centres.astype(np.float64)


def kmeans(
    points: Matrix, clusters: int, random: np.random.Generator, tries: int
) -> NDArray[np.intp]:
    """The labels of the best of several runs."""
    return kernels.kmeans(_columns(points), _draws(random, tries, clusters), _LLOYD_ROUNDS)[1]


def _columns(points: Matrix) -> Matrix:
    return np.require(points.T, np.float32, ["C", "W"])


def _draws(random: np.random.Generator, tries: int, clusters: int) -> Matrix:
    """Uniform numbers for the candidates of each seed, of which there are 3 + log c."""
    return random.random((tries, clusters, 3 + int(np.log(clusters))))
