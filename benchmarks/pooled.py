"""The script that a user would write if pooling were allowed: pooled.py CLUSTERS OUT FILE..."""

import sys

import pandas as pd
import skfuzzy

clusters, out, first, *others = sys.argv[1:]
table = pd.read_csv(first)
for other in others:
    table = table.merge(pd.read_csv(other), on="id")
values = table.drop(columns="id").to_numpy()
values = (values - values.mean(axis=0)) / values.std(axis=0)
u = skfuzzy.cmeans(values.T, int(clusters), 2, error=1e-3, maxiter=100, seed=0)[1].T
result = pd.DataFrame(u).add_prefix("u")
result.insert(0, "cluster", u.argmax(axis=1) + 1)
result.insert(0, "id", table["id"])
result.to_csv(out, index=False)
