"""What `site approve`, `withdraw` and `status` do about proposed studies."""

from clearradius.cli import study_views
from clearradius.cli.terminal import say
from clearradius.simulation.driver import run_machines
from clearradius_shared.errors import ClearRadiusError
from clearradius_shared.study import Proposal
from clearradius_site.agent.policy import proposals, studies
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.table_copies import TableCopy
from clearradius_site.agent.table_store import TableStore
from clearradius_site.disclosure.rehearsal import rehearse

TRIAL_CLUSTERS = 4


def approve_by_code(site: Site, purpose: str, code: str, *, dry_run: bool, refit: bool) -> None:
    """Check the code, show the terms and what each table would disclose, and approve."""
    with site.connect() as connection:
        offered = [study.proposal for study in connection.studies()]
    proposal, policy = proposals.find_proposal(offered, purpose, code), site.policy.read()
    proposals.check_proposal(site, policy, proposal)
    study_views.show_terms(proposal)
    store = TableStore(site)
    # Each table's groups depend on the tables approved before it, so they are taken in turn.
    for table in proposal.sites[site.name]:
        version = store.reread(table, refit=refit)
        say(f"Table '{version.table_name}': version {version.number}, {version.records:,} records")
        say(f"  {_disclosure(site, proposal, store.open(version.copy))}")
        if not dry_run:
            studies.approve(site, policy, proposals.terms_of(proposal), version)
    if dry_run:
        say("The code matches these terms and this site's keys. Nothing was approved.")
        return
    say(f"Approved '{purpose}' on these terms, and nothing else. Next: site serve.")
    tell_coordinator(site)


def _disclosure(site: Site, proposal: Proposal, copy: TableCopy) -> str:
    if site.name in proposal.describing or not copy.summary.views:
        return "Disclosure: a describing site sends nothing about its columns in a job."
    trial = rehearse(copy.table, copy.summary, TRIAL_CLUSTERS, run_machines)
    return (
        f"Disclosure: a trial job's messages predict {trial.messages:.0%} of this table's "
        f"variation, and its labels alone {trial.labels:.0%}. 'site disclosure' explains these."
    )


def tell_coordinator(site: Site) -> None:
    """Report a decision on a proposed study. The decision holds whether or not this succeeds."""
    if not any(study.proposal for study in studies.list_studies(site)):
        return
    try:
        with site.connect() as connection:
            proposals.post_decisions(site, connection)
    except ClearRadiusError as error:
        say(f"The analyst will see this after the next 'site status'. {error}")
