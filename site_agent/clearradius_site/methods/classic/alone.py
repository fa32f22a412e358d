"""Fuzzy c-means with the clear-radius step, at one site on its own."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.plan import Plan
from clearradius_site.methods import clear_radius, kernels
from clearradius_site.methods.classic.equations import prototypes_from
from clearradius_site.methods.classic.settling import Settling
from clearradius_site.methods.interface import Matrix
from clearradius_site.methods.messages import StopReason
from clearradius_site.methods.seeding import spread_out
from clearradius_site.numerics.blocks import map_blocks, spans
from clearradius_site.numerics.sampling import evenly

_STARTS = 4
_START_CELLS = 2**18
_START_ROUNDS = 15
# Not a power of two, or a tile's rows would compete for the same cache lines.
_TILE_RECORDS = 1040
_SWEEP_CELLS = 2**21


@dataclass(frozen=True)
class _Block:
    tiles: Matrix
    records: int
    tiers: NDArray[np.int8]


def fit_alone(
    points: Matrix, clusters: int, plan: Plan, random: np.random.Generator
) -> tuple[Matrix, Settling, StopReason]:
    """Prototypes, and how the loop went. A round is one pass, so it uses the last round's radii."""
    prototypes = _best_start(points, clusters, plan, random)
    blocks = _tiled(points)
    radii: Matrix = np.zeros(clusters if plan.refine else 0)
    unit = float(prototypes.std(axis=0).max()) or 1.0
    settling = Settling(plan)
    while (stopped := settling.stop(len(settling.movement))) is None:
        before = prototypes
        prototypes, radii = _round(blocks, prototypes, radii, plan, settling.frozen)
        settling.record(float(np.abs(prototypes - before).max()) / unit, prototypes.tobytes())
    return prototypes, settling, stopped


def _tiled(points: Matrix) -> list[_Block]:
    width = points.shape[1]
    size = min(_TILE_RECORDS, len(points))

    def tile(span: slice) -> _Block:
        whole, rest = divmod(span.stop - span.start, size)
        tiles = np.zeros((whole + bool(rest), width, size), points.dtype)
        edge = span.start + whole * size
        tiles[:whole] = points[span.start : edge].reshape(whole, size, width).transpose(0, 2, 1)
        tiles[whole:, :, :rest] = points[edge : span.stop].T
        return _Block(tiles, span.stop - span.start, np.zeros((len(tiles), size), np.int8))

    # An even number of equal blocks keeps two, four or eight threads equally busy.
    count = 1 if points.size < _SWEEP_CELLS // 8 else 2 * -(-points.size // (2 * _SWEEP_CELLS))
    return [tile(span) for span in spans(len(points), 1, size * -(-len(points) // (count * size)))]


def _round(
    blocks: list[_Block], prototypes: Matrix, radii: Matrix, plan: Plan, frozen: bool
) -> tuple[Matrix, Matrix]:
    dtype = blocks[0].tiles.dtype
    shared = prototypes.astype(dtype), radii.astype(dtype), (plan.clear_above, plan.fuzzy_below)
    swept = map_blocks(_sweep, blocks, lambda block: (block, *shared, frozen))
    sums = clear = np.zeros(())
    for block, (block_sums, block_clear, tiers) in zip(blocks, swept, strict=True):
        sums, clear = sums + block_sums, clear + block_clear
        if tiers is not block.tiers:  # a Dask worker graded its own copy
            block.tiers[:] = tiers
    return prototypes_from(sums), clear_radius.radii_from(clear)[: len(radii)]


def _sweep(
    block: _Block, prototypes: Matrix, radii: Matrix, thresholds: tuple[float, float], frozen: bool
) -> tuple[Matrix, Matrix, NDArray[np.int8]]:
    tiers = np.require(block.tiers, requirements="W")
    sums = kernels.sweep(block.tiles, block.records, prototypes, radii, thresholds, tiers, frozen)
    return *sums, tiers


def _best_start(points: Matrix, clusters: int, plan: Plan, random: np.random.Generator) -> Matrix:
    """The best of a few short runs of plain fuzzy c-means on a sample."""
    count = max(40 * clusters, min(4000, _START_CELLS // points.shape[1]))
    sample = np.asfortranarray(points[evenly(np.arange(len(points)), count)])
    blocks = _tiled(sample)
    starts = []
    for _ in range(plan.starts or _STARTS):
        prototypes = spread_out(sample, clusters, random)
        for _ in range(_START_ROUNDS):
            prototypes, _ = _round(blocks, prototypes, np.zeros(0), plan, frozen=False)
        squared = clear_radius.squared_distances(sample, prototypes)
        objective = (clear_radius.inverse_shares(squared) ** 2 * squared).sum()
        starts.append((float(objective), prototypes))
    return min(starts, key=lambda start: start[0])[1]
