import json
import re

import pandas as pd

from support.command import clearradius


def test_the_demo_shows_what_collaboration_and_refinement_did(tmp_path):
    printed = clearradius("demo", cwd=tmp_path).stdout
    alone, together = map(float, re.findall(r"^(?:alone|together) +(\S+)", printed, re.MULTILINE))
    before, after = map(int, re.search(r"(\d+) before refinement, (\d+) after", printed).groups())
    assert together > 0.85 > alone and after <= before
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["distinct"] is True
    assert len(pd.read_csv(tmp_path / "out" / "memberships.csv")) == 178


def test_the_papers_experiments_write_their_tables_and_figures(tmp_path):
    clearradius("demo", "--paper", "--out", tmp_path)
    for name in ("ninety_points", "equal_alpha", "unequal_alpha", "time_per_round", "iris"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    for name in ("ninety_points", "iris"):
        counts = pd.read_csv(tmp_path / f"{name}.csv").sum()
        assert counts["fuzzy_after"] < counts["fuzzy_before"]
    assert (pd.read_csv(tmp_path / "table_1.csv").filter(like="before").max(axis=1) < 0.65).all()
