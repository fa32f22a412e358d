"""Takes sites' chunks, drives the protocol machine and hands out inboxes."""

import time
from collections.abc import Callable
from dataclasses import replace

from clearradius_coordinator import protocol
from clearradius_coordinator.jobs.envelopes import Upload
from clearradius_coordinator.jobs.scheduler import Scheduler, ended
from clearradius_coordinator.refusal import DiskFull, Refusal
from clearradius_coordinator.store.jobs import Chunk, Job, Slot
from clearradius_shared.api import COORDINATOR, Member, State
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.limits import CHUNK_BYTES
from clearradius_shared.messages import (
    Bytes,
    EnvelopeHead,
    InboxHead,
    frame,
    unframe,
)


class Relay:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def post(self, site: Member, chunk: Chunk) -> None:
        """Store one chunk. An identical repeat changes nothing."""
        expected = min(CHUNK_BYTES, chunk.size - chunk.start)
        if chunk.start % CHUNK_BYTES or not 0 < len(chunk.data) == expected:
            raise Refusal("invalid", f"Envelopes are cut into chunks of {CHUNK_BYTES:,} bytes.")
        job = self._scheduler.find(site, chunk.slot.job)
        head = _head(chunk)
        if job.state.ended:
            if _finished_at(job, chunk.slot.step) and head and head.kind == "done":
                return
            raise ended(job)
        if head and head.kind == "failure":
            raise self._fail(job, site.name, head.reason or Reason.MALFORMED)
        try:
            if self._is_new(job, chunk):
                self._store(job, chunk)
        except JobError as error:
            raise self._fail(job, site.name, error.reason) from None
        except DiskFull:
            self._fail(job, COORDINATOR, Reason.DISK_FULL)
            raise

    def settled_bytes(self, site: Member, job_id: str, step: int) -> int | None:
        """The size of a step's envelopes, which bounds its inboxes, or None while it is open."""
        job = self._scheduler.find(site, job_id)
        if _finished_at(job, step):
            return 0
        _require_current(job, step)
        if step == job.step:
            return None
        posted = self._scheduler.envelopes.posted(job_id, step, job.plan.sites)
        return sum(upload.size for upload in posted.values())

    def inbox(self, site: Member, job_id: str, step: int) -> bytes:
        """Call once `settled_bytes` has given a size."""
        job = self._scheduler.find(site, job_id)
        sent = {name: progress.bytes_sent for name, progress in job.sites.items()}
        if _finished_at(job, step):
            return frame(InboxHead(bytes_sent=sent))
        _require_current(job, step)
        return protocol.inbox(job.plan, site.name, self._reader(job, step), sent)

    def _is_new(self, job: Job, chunk: Chunk) -> bool:
        _require_current(job, chunk.slot.step)
        upload = self._scheduler.envelopes.uploads.get(chunk.slot, Upload(chunk.size))
        if chunk.start > upload.received:
            raise Refusal("conflict", "An earlier chunk of this envelope is missing.")
        new = chunk.start == upload.received
        if upload.size != chunk.size or not (
            new or chunk.data == self._scheduler.store.read_chunk(chunk.slot, chunk.start)
        ):
            raise Refusal("conflict", "A different envelope was already posted for this step.")
        return new

    def _store(self, job: Job, chunk: Chunk) -> None:
        scheduler, slot = self._scheduler, chunk.slot
        if chunk.size > CHUNK_BYTES:
            held = sum(upload.received for upload in scheduler.envelopes.uploads.values())
            scheduler.store.require_room(held)
        kind = settled = None
        if chunk.start + len(chunk.data) == chunk.size:
            envelope = scheduler.envelopes.complete(chunk)
            head = protocol.admit(job.plan, slot.step, slot.site, envelope)
            if head.reason:
                raise JobError(head.reason)
            kind = head.kind
            posted = scheduler.envelopes.posted(slot.job, slot.step, job.plan.sites)
            posted[slot.site] = Upload(chunk.size, chunk.size, kind)
            if len(posted) == len(job.plan.sites):
                read = self._reader(job, slot.step)
                others = (site for site in posted if site != slot.site)
                heads = {site: unframe(read(site), EnvelopeHead)[0] for site in others}
                settled = _settle(job, posted, heads | {slot.site: head})
        scheduler.store.add_chunk(chunk, kind, settled)
        scheduler.envelopes.note(chunk, kind)
        scheduler.metrics.relayed.inc(len(chunk.data))
        if settled:
            scheduler.metrics.steps.observe(settled.since - job.since)
            scheduler.advance(settled)

    def _reader(self, job: Job, step: int) -> Callable[[str], Bytes]:
        return lambda site: self._scheduler.envelopes.read(Slot(job.plan.job, step, site))

    def _fail(self, job: Job, party: str, reason: Reason) -> Refusal:
        return ended(self._scheduler.fail(job, party, reason))


def _settle(job: Job, posted: dict[str, Upload], heads: dict[str, EnvelopeHead]) -> Job:
    finished = protocol.settle([upload.kind for upload in posted.values() if upload.kind])
    sites = {
        site: before.after(heads[site].status, posted[site].size)
        for site, before in job.sites.items()
    }
    state, step = (State.FINISHED, job.step) if finished else (State.RUNNING, job.step + 1)
    return replace(job, state=state, step=step, since=time.time(), sites=sites)


def _head(chunk: Chunk) -> EnvelopeHead | None:
    """The head of an envelope that is this one chunk, as those that end a job are."""
    try:
        return unframe(chunk.data, EnvelopeHead)[0] if chunk.size == len(chunk.data) else None
    except JobError:
        return None


def _finished_at(job: Job, step: int) -> bool:
    return job.state == State.FINISHED and step == job.step


def _require_current(job: Job, step: int) -> None:
    """Only the open step and the one just settled are held."""
    if job.state.ended:
        raise ended(job)
    if job.state == State.QUEUED:
        raise Refusal("conflict", "The job has not started yet.")
    if step not in (job.step, job.step - 1):
        raise Refusal("conflict", f"The job is at step {job.step}, not step {step}.")
