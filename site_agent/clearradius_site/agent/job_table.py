"""The table and summary with which this site takes part in one job."""

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.plan import Plan
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.table_copies import TableCopy
from clearradius_site.agent.store.table_versions import live_versions
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.summarise.build import ungrouped
from clearradius_site.summarise.transfer import for_describing, transferred
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Table


def table_for_job(
    site: Site, plan: Plan, copy: TableCopy, model: StoredModel | None
) -> tuple[Table, Summary]:
    """Adapt a copy to the site's part in the plan. `model` is the one that an assignment uses."""
    table, summary = copy.table, copy.summary
    if site.name in plan.describing:
        return table, for_describing(summary)
    if not summary.views:
        detail = f"{table.name} has no column to cluster on, so it can only join with --describe."
        raise JobError(Reason.TABLE_UNREADABLE, detail)
    if model and (fitted_on := _model_table(site, plan, model)):
        view = fitted_on.summary.views[plan.method]
        table, summary = transferred(table, summary, fitted_on.table.encoding, plan.method, view)
    # A job at one site sends no partition, but its failure code reaches the analyst.
    if plan.exact or (not plan.partners and site.policy.read().allow_exact):
        summary = ungrouped(summary, table, plan.method)
    return table, summary


def _model_table(site: Site, plan: Plan, model: StoredModel) -> TableCopy | None:
    """Find the copy in whose space the model lives, if the plan brings another table."""
    name = model.plan.tables[site.name]
    if name == plan.tables[site.name]:
        return None
    approved = (each for each in live_versions(site, name) if each.approved)
    copies = (TableCopy(site.copies / each.copy) for each in approved)
    return next((copy for copy in copies if model.fits(plan, copy.summary)), None)
