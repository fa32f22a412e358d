"""The report's account of what a site's space did to its columns."""

from collections.abc import Iterator

from clearradius_site.jobs.result import Findings
from clearradius_site.outputs.formats import counted, named

# For each treatment, what one such column is called and what is done to it.
_TREATMENTS = {
    "measurement": ("measurement", "standardised and clipped"),
    "skewed measurement": ("skewed measurement", "log-transformed, standardised and clipped"),
    "ordinal": ("ordinal item", "scored by rank, standardised and clipped"),
    "yes/no": ("yes/no column", "given chi-square weights"),
    "category": ("categorical column", "coded by level with chi-square weights"),
    "count": ("count", "divided by each record's depth and log-transformed"),
    "sparse count": (
        "sparse count",
        "divided by each record's depth, log-transformed and weighted by rarity",
    ),
    "standardised": ("column", "standardised"),
    "as given": ("column", "kept at the scale given"),
    "version 1": ("column", "unskewed and weighted as in version 0.1.0"),
}


def treatment_sentences(findings: Findings) -> Iterator[str]:
    """Say what was done to the columns of the site that holds the result, if that is known."""
    clauses = []
    for treatment, (noun, done) in _TREATMENTS.items():
        if columns := findings.treatments.get(treatment):
            verb = "was" if len(columns) == 1 else "were"
            clauses.append(f"{counted(len(columns), noun)} ({named(columns)}) {verb} {done}")
    if clauses:
        yield f"At ‘{findings.site}’, {'; '.join(clauses)}."
    if covariates := findings.treatments.get("covariate"):
        yield f"The effects of {named(covariates)} were removed by linear regression."
    if findings.components:
        yield (
            "Blank cells, if any, took their expectation under a low-rank Gaussian model, and the "
            f"site clustered on {counted(findings.components, 'principal component')}."
        )
