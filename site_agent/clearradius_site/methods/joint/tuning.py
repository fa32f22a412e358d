"""Every tuned number of the `joint` search and rounds, with its reason.

`./run bench ablation` measures what each one is worth; docs/quality.md has the figures.
"""

OPENED_RECORDS = 300
"""The fewest records that openings cover. Each opened record adds to the disclosure."""
OPENED_SHARE = 0.2
"""The share of a larger table that openings cover, so that rare clusters are among them."""
MOST_OPENED = 2000
"""The most records that openings cover, which bounds the time of the search."""
OPENED_PER_CLUSTER = 30
"""The records opened for each cluster, where that is more than the numbers above."""
OPENING_NOISE = 0.45
"""The most variance of the noise in an opening, as a share of that of the group means."""
LEAST_COMPONENTS = 10
"""The fewest principal components of a site that are used."""

TIE_FLOOR = 0.35
"""The share of the variance due to tied values that is added to the clusters' covariance.

It keeps clusters from collapsing onto the levels of one column, and helps heart and cattle.
"""
LEAST_VARIANCE = 0.0025
"""The least variance of a cluster in any direction, as a share of the mean variance."""
SHRINKAGE = 2.0
"""The covariance moves towards a sphere by this many times components / records.

It helps the small sets heart and tcga_brca.
"""
USUAL_RECORDS = 20
"""A cluster's spread is estimated as if it also had this many records of the usual spread.

Spreads help kidney, election and snareseq.
"""

KMEANS_TRIES = 4
"""How many runs of k-means stand behind one start."""
PIECES_PER_CLUSTER = 3
"""A merging start begins with this many pieces for each cluster, so that rare ones get one."""
SEARCH_ROUNDS = 8
"""The most rounds that the target gives each start on the openings."""
OWN_GAIN = 0.25
"""How much a start's fit at single sites counts, beside its fit to what the sites share.

At 1, a worse start wins on heart and cattle.
"""
AGREEMENT = 0.5
"""How much a start's agreement with the others counts, beside its share of the best fit.

It helps kidney and wdbc. At 1.5 it outvotes a wide cluster beside narrow ones.
"""
DOUBT_REFITS = 10
"""How many refits on the openings measure the doubt between clusters."""

SURE = 0.9
"""A partner does not describe a record whose cluster is already this certain."""
SETTLED_MOVEMENT = 0.05
"""Private rounds stop at this movement. Below it, rounding makes overlapping clusters drift."""
