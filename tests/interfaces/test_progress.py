"""Progress is told in the user's terms: as a bar on a terminal, and as a few lines in a log."""

import sys

from clearradius.cli.progress import progress_display
from clearradius_shared.progress import Progress, Stage

REFITS = [Progress(stage=Stage.REFITTING, done=done, total=20) for done in range(1, 8)]


def test_a_log_gets_one_line_for_each_quick_stage(capsys):
    with progress_display() as show:
        for progress in ["Reading", *[Progress(stage=Stage.CLUSTERING)] * 9, *REFITS]:
            show(progress)
    assert capsys.readouterr().err.splitlines() == ["Reading", "Clustering", "Refit 1 of 20"]


def test_a_terminal_gets_a_bar_only_where_the_total_is_known(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with progress_display() as show:
        show("Reading [red]lab")
    uncounted = capsys.readouterr().err
    with progress_display() as show:
        show(REFITS[-1])
    counted = capsys.readouterr().err
    assert "Reading [red]lab" in uncounted and "━" not in uncounted
    assert "Refit 7 of 20" in counted and "━" in counted
