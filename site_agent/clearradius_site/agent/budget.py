"""Keeps a table version's jobs within its cap on released matrices."""

from sqlalchemy import Connection, func, select, update

from clearradius_shared.errors import JobError, Reason
from clearradius_site.agent.policy import consent
from clearradius_site.agent.policy.rules import Policy
from clearradius_site.agent.store.jobs import Job
from clearradius_site.agent.store.schema import jobs, versions


def matrices_left(connection: Connection, policy: Policy, version: int) -> int:
    """Count the matrices that are neither released nor reserved by a running job."""
    released = connection.execute(select(versions.c.matrices).filter_by(id=version)).scalar_one()
    running = select(jobs.c.reserved).filter_by(version=version, state="running")
    return max(0, policy.max_matrices - int(released) - sum(connection.scalars(running)))


def check_room(connection: Connection, policy: Policy, version: int, cost: int) -> None:
    """Refuse a job whose greatest cost does not fit, before it has sent anything."""
    if cost > (left := matrices_left(connection, policy, version)):
        detail = f"The job could release {cost:,} matrices, and 'max_matrices' leaves {left:,}."
        raise JobError(Reason.MAX_MATRICES, detail)


def spend(connection: Connection, policy: Policy, job: Job, matrices: int) -> None:
    """Count matrices that are about to leave, unless the owner has lowered the cap meanwhile."""
    left = func.max(jobs.c.reserved - matrices, 0)
    connection.execute(update(jobs).filter_by(id=job.id).values(reserved=left))
    total = versions.c.matrices + matrices
    connection.execute(update(versions).filter_by(id=job.version).values(matrices=total))
    released = connection.execute(select(versions.c.matrices).filter_by(id=job.version))
    consent.check_released(policy, released.scalar_one())
