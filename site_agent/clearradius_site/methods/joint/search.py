"""The target's search for clusters among the opened records. It sends and receives nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clearradius_site.methods.comparing import mean_agreement
from clearradius_site.methods.interface import Matrix, Refit, SiteContext
from clearradius_site.methods.joint import tuning
from clearradius_site.methods.joint.mixture import (
    Mixture,
    SitePoints,
    Stack,
    e_step,
    log_likelihood,
    m_step,
    shared_information,
)
from clearradius_site.methods.joint.starts import Starts
from clearradius_site.methods.seeding import kmeans


@dataclass(frozen=True)
class Openings:
    """What the target knows of the opened records: its own points, and its partners' noisy ones."""

    records: NDArray[np.intp]
    """The places of the opened records in the sample of the rounds."""
    sites: Mapping[str, SitePoints]
    most_clusters: int

    @cached_property
    def stack(self) -> Stack:
        return Stack(list(self.sites.values()))

    @cached_property
    def starts(self) -> Starts:
        return Starts(self.stack, self.most_clusters)

    def among(self, names: list[str]) -> Self:
        return replace(self, sites={name: self.sites[name] for name in names})

    def spread(self, rows: Matrix, sample_size: int) -> Matrix:
        """A row for every record of the sample, which is zero if the record was not opened."""
        wide = np.zeros((sample_size, rows.shape[1]), rows.dtype, order="F")
        wide[self.records] = rows
        return wide

    def in_sample(self, refit: Refit) -> Refit:
        """A refit of opened records, with the records numbered as in the sample."""
        return Refit(self.records[refit.records], refit.labels)


@dataclass(frozen=True)
class Clustering:
    """Where each start ended, at one number of clusters."""

    openings: Openings
    rivals: Matrix
    """Memberships, as starts × clusters × opened records."""
    winner: int

    @property
    def memberships(self) -> Matrix:
        """The winning start's memberships, with a row per opened record."""
        memberships: Matrix = self.rivals[self.winner].T
        return memberships

    @cached_property
    def labels(self) -> NDArray[np.intp]:
        labels: NDArray[np.intp] = self.memberships.argmax(axis=1)
        return labels

    def alone(self, site: SiteContext) -> dict[str, Matrix]:
        """The memberships that each site's points give on their own, over the whole sample."""
        found, clusters = {}, self.rivals.shape[1]
        for name, own in self.openings.sites.items() if site.weights else ():
            stack = Stack([replace(own, alpha=1)])
            start = kmeans(stack.points[0].T, clusters, site.random(), tries=1)
            memberships = settled(stack, one_hot(start[None], clusters), rounds=1)[0].T
            found[name] = self.openings.spread(memberships, len(site.groups))
        return found


def search(
    openings: Openings, clusters: int, random: np.random.Generator, starts: int | None = None
) -> Clustering:
    """Run the mixture from each start, and pick the winner."""
    labels = openings.starts.labels(clusters, random, starts)
    rivals = settled(openings.stack, one_hot(labels, clusters), tuning.SEARCH_ROUNDS)
    return Clustering(openings, rivals, best_rival(openings.stack, rivals))


def one_hot(labels: NDArray[np.intp], clusters: int) -> Matrix:
    """Memberships of 0 and 1 from a row of labels per start."""
    members: Matrix = (labels[:, None] == np.arange(clusters)[:, None]).astype(np.float32)
    return members


def settled(stack: Stack, memberships: Matrix, rounds: int) -> Matrix:
    """Memberships after some rounds of the M step and the E step."""
    for _ in range(rounds):
        memberships = e_step(stack, m_step(stack, memberships))
    return memberships


def gains(stack: Stack, rivals: Matrix) -> Matrix:
    """Per start, how much higher the log-likelihood of a record is than under one cluster."""
    return _gains(stack, m_step(stack, rivals))


def best_rival(stack: Stack, rivals: Matrix) -> int:
    """The best fit, with credit for agreeing with the others, as a lone one is often a quirk.

    A fit counts mostly by what the sites share. Its whole gain would favour a few outliers or the
    values of one tied column, which make tight clusters at one site and none at the others.
    """
    mixture = m_step(stack, rivals)
    shared = shared_information(stack, mixture)
    fits = shared + tuning.OWN_GAIN * (_gains(stack, mixture) - shared)
    agreement = mean_agreement(rivals.argmax(axis=1))
    return int(np.argmax(fits + tuning.AGREEMENT * max(fits.max(), 0) * agreement))


def _gains(stack: Stack, mixture: Mixture) -> Matrix:
    one_cluster = m_step(stack, np.ones((1, 1, stack.records), np.float32))
    return log_likelihood(stack, mixture) - log_likelihood(stack, one_cluster)
