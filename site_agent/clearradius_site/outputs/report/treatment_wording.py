"""The report's account of what a site's space did to its columns."""

from collections.abc import Mapping, Sequence

from clearradius_shared.formats import counted, named
from clearradius_site.jobs.result import Findings

# Beyond this many columns, a few of their names would say little. summary.json lists them all.
_MAX_NAMED = 8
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


def treatment_text(site: str, treatments: Mapping[str, Sequence[str]], components: int) -> str:
    """Say what was done to a site's columns. `treatments` lists the columns that had each."""
    clauses, sentences = [], []
    for treatment, (noun, done) in _TREATMENTS.items():
        if columns := treatments.get(treatment):
            verb = "was" if len(columns) == 1 else "were"
            names = f" ({named(columns)})" if len(columns) <= _MAX_NAMED else ""
            clauses.append(f"{counted(len(columns), noun)}{names} {verb} {done}")
    if clauses:
        sentences.append(f"At ‘{site}’, {'; '.join(clauses)}.")
    if covariates := treatments.get("covariate"):
        sentences.append(f"The effects of {named(covariates)} were removed by linear regression.")
    if components:
        sentences.append(
            "Blank cells, if any, took their expectation under a low-rank Gaussian model, and the "
            f"site clustered on {counted(components, 'principal component')}."
        )
    return " ".join(sentences)


def own_treatment_text(findings: Findings) -> str:
    """Say what was done to the columns of the site that holds a result."""
    return treatment_text(findings.site, findings.treatments, findings.components)
