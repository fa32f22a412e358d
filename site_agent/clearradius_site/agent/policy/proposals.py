"""Approving a proposed study by its code.

Proposals arrive through the coordinator, which is not trusted. One counts only if this site
computes from it the very code that the owner gives.
"""

from collections.abc import Sequence
from datetime import date

from clearradius_shared.errors import InputError
from clearradius_shared.study import OwnerDecision, Proposal, checked_code
from clearradius_site.agent.policy.rules import Policy
from clearradius_site.agent.policy.studies import Terms, list_studies
from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.client.connection import Connection


def find_proposal(offered: Sequence[Proposal], purpose: str, code: str) -> Proposal:
    """Find the proposal that `code` was made for. If there is none, say what differs."""
    code = checked_code(code)
    for proposal in offered:
        if proposal.code == code:
            if proposal.purpose != purpose:
                raise InputError(f"That is the code of another study, '{proposal.purpose}'.")
            return proposal
    named = [proposal for proposal in offered if proposal.purpose == purpose]
    if not named:
        raise InputError(f"No study '{purpose}' is proposed to this site; see 'site status'.")
    if any(proposal.has_terms_of(code) for proposal in named):
        raise InputError(
            "A key was substituted: the coordinator lists other keys for this study than those "
            "that the code was made for. Nothing is approved; tell the other owners."
        )
    raise InputError(
        f"The terms of '{purpose}' at the coordinator are not those that this code was made for: "
        "they have changed, or it is the wrong code. Nothing is approved; ask the analyst."
    )


def check_proposal(site: StateFolder, policy: Policy, proposal: Proposal) -> None:
    """Refuse a proposal that contradicts the keys and the tables that this site knows."""
    if site.name not in proposal.sites:
        raise InputError(f"The study '{proposal.purpose}' does not include this site.")
    known = policy.partners | {site.name: site.identity.public.fingerprint}
    for name, keys in proposal.keys.items():
        if known.get(name, keys.fingerprint) != keys.fingerprint:
            whose = "this site's own" if name == site.name else "the one that this site has pinned"
            raise InputError(
                f"A key was substituted: the study lists a key for '{name}' that is not {whose}. "
                "Nothing is approved; tell the other owners."
            )
    for table in proposal.sites[site.name]:
        if table not in policy.tables:
            raise InputError(
                f"The study needs a table named '{table}'; add it with 'site table {table} FILE'."
            )
    if proposal.until < date.today():
        raise InputError(f"The study ended on {proposal.until}; ask for a new proposal.")


def terms_of(proposal: Proposal) -> Terms:
    return Terms(
        purpose=proposal.purpose,
        partners=list(proposal.sites),
        max_jobs=proposal.max_jobs,
        until=proposal.until,
        share_labels=proposal.share_labels,
        proposal=proposal,
    )


def post_decisions(site: StateFolder, connection: Connection) -> list[Proposal]:
    """Bring the coordinator's record of this site's decisions up to date.

    Returns the proposals that still wait for the owner.
    """
    decisions = {
        study.proposal.code: OwnerDecision.WITHDRAWN if study.withdrawn else OwnerDecision.APPROVED
        for study in list_studies(site)
        if study.proposal
    }
    waiting = []
    for offered in connection.studies():
        proposal = offered.proposal
        decision = decisions.get(proposal.code, OwnerDecision.WAITING)
        if offered.decisions.get(site.name) != decision:
            connection.post_decision(proposal.code, decision)
        if decision == OwnerDecision.WAITING and date.today() <= proposal.until:
            waiting.append(proposal)
    return waiting
