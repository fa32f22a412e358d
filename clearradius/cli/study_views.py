"""Puts a proposed study into words, for its analyst and for its sites' owners."""

from collections.abc import Sequence

from clearradius.cli import terminal
from clearradius.cli.terminal import say
from clearradius_shared.study import OwnerDecision, Proposal, StudyStatus


def show_terms(proposal: Proposal) -> None:
    say(f"Study: {proposal.purpose}")
    say(f"Analyst: {proposal.analyst}")
    roles = dict.fromkeys(proposal.describing, "describes only") | {proposal.target: "target"}
    rows = [
        (site, roles.get(site, "partner"), ", ".join(tables), proposal.keys[site].fingerprint)
        for site, tables in proposal.sites.items()
    ]
    terminal.table(("SITE", "ROLE", "TABLES", "FINGERPRINT"), rows)
    say(f"Jobs: at most {proposal.max_jobs:,}, until {proposal.until}")
    readers = "every site" if proposal.share_labels else "the target alone"
    say(f"Cluster labels: {readers}")
    when = "after every job" if proposal.release_in_advance else "only by 'site release'"
    say(f"Statistics of the clusters: released to the target and the analyst {when}")


def show_studies(studies: Sequence[StudyStatus]) -> None:
    if not studies:
        say("No studies yet.")
        return
    order = (OwnerDecision.APPROVED, OwnerDecision.WAITING, OwnerDecision.WITHDRAWN)
    rows = [
        (
            study.proposal.purpose,
            study.proposal.target,
            study.proposal.until,
            *(", ".join(study.sites_that(decision)) or "-" for decision in order),
        )
        for study in studies
    ]
    terminal.table(("STUDY", "TARGET", "UNTIL", *(each.upper() for each in order)), rows)


def show_waiting(proposals: Sequence[Proposal]) -> None:
    """The code is left out on purpose: it must reach the owner by another route than this."""
    if not proposals:
        say("No proposal is waiting.")
        return
    rows = [
        (each.purpose, each.analyst, each.target, ", ".join(each.sites), each.until)
        for each in proposals
    ]
    terminal.table(("waiting proposal", "analyst", "target", "sites", "until"), rows)
    say("To approve one: clearradius site approve PURPOSE --code CODE")
