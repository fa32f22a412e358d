"""Takes sites' chunks, drives the protocol machine and hands out inboxes.

Neither an envelope nor an inbox is ever whole in memory. An inbox is a new head followed by ranges
of the stored envelopes, and a site fetches it a chunk at a time.
"""

import time
from dataclasses import replace
from typing import NamedTuple

from clearradius_coordinator import protocol
from clearradius_coordinator.jobs.envelopes import Layout, Upload
from clearradius_coordinator.jobs.scheduler import Scheduler, ended
from clearradius_coordinator.refusal import DiskFull, Refusal
from clearradius_coordinator.store.jobs import Chunk, Job, Slot
from clearradius_shared.api import COORDINATOR, Member, State
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.framing import LENGTH
from clearradius_shared.limits import CHUNK_BYTES
from clearradius_shared.messages import EnvelopeHead, frame, unframe


class InboxChunk(NamedTuple):
    data: bytes
    size: int
    """The size of the whole inbox."""


class Relay:
    """Carries out the steps of the scheduler's running jobs."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def post(self, site: Member, chunk: Chunk) -> None:
        """Store one chunk. Bytes already posted may be repeated, in chunks of any size."""
        if not chunk.start < chunk.stop <= chunk.size:
            raise Refusal("invalid", "A chunk must hold some bytes, and lie within its envelope.")
        job = self._scheduler.find(site, chunk.slot.job)
        head = _head(chunk)
        if job.state.ended:
            if _finished_at(job, chunk.slot.step) and head and head.kind == "done":
                return
            raise ended(job)
        if head and head.kind == "failure":
            raise self._fail(job, site.name, head.reason or Reason.MALFORMED)
        _require_current(job, chunk.slot.step)
        try:
            if (new := self._unseen_end(chunk)).data:
                self._store(job, new)
        except JobError as error:
            raise self._fail(job, site.name, error.reason) from None
        except DiskFull:
            self._fail(job, COORDINATOR, Reason.DISK_FULL)
            raise

    def inbox(
        self, site: Member, job_id: str, step: int, offset: int = 0, limit: int = CHUNK_BYTES
    ) -> InboxChunk | None:
        """Read up to `limit` bytes of a site's inbox, or return None while the step is open."""
        job, envelopes = self._scheduler.find(site, job_id), self._scheduler.envelopes
        parts: list[tuple[Slot, range]] = []
        labels = []
        if not _finished_at(job, step):
            _require_current(job, step)
            if step == job.step:
                return None
            layouts = {name: envelopes.layout(Slot(job_id, step, name)) for name in job.plan.sites}
            heads = {name: layout.head for name, layout in layouts.items()}
            for sender, place in protocol.route(job.plan, site.name, heads):
                labels.append(heads[sender].labels[place])
                body = layouts[sender].bodies[place]
                with_length = range(body.start - LENGTH.size, body.stop)
                parts.append((Slot(job_id, step, sender), with_length))
            envelopes.uploads[Slot(job_id, step, site.name)].mark_fetched(offset)
        sent = {name: progress.bytes_sent for name, progress in job.sites.items()}
        head = frame(protocol.inbox_head(job.plan, site.name, labels, sent))
        return self._cut(head, parts, offset, offset + limit)

    def _cut(
        self, head: bytes, parts: list[tuple[Slot, range]], start: int, stop: int
    ) -> InboxChunk:
        """Read from `start` to `stop` of `head` followed by the ranges of stored envelopes."""
        pieces, position = [head[start:stop]], len(head)
        for slot, part in parts:
            wanted = part[max(start - position, 0) : max(stop - position, 0)]
            pieces.append(self._scheduler.envelopes.read(slot, wanted.start, wanted.stop))
            position += len(part)
        return InboxChunk(b"".join(pieces), position)

    def _unseen_end(self, chunk: Chunk) -> Chunk:
        """Return the end of a chunk that is not stored yet. Its beginning must match what is."""
        envelopes = self._scheduler.envelopes
        upload = envelopes.uploads.get(chunk.slot, Upload(chunk.size))
        if chunk.start > upload.received:
            raise Refusal("conflict", "An earlier chunk of this envelope is missing.")
        stored = envelopes.read(chunk.slot, chunk.start, min(chunk.stop, upload.received))
        if upload.size != chunk.size or not chunk.data.startswith(stored):
            raise Refusal("conflict", "A different envelope was already posted for this step.")
        return replace(chunk, start=chunk.start + len(stored), data=chunk.data[len(stored) :])

    def _store(self, job: Job, chunk: Chunk) -> None:
        scheduler, slot = self._scheduler, chunk.slot
        if chunk.size > CHUNK_BYTES:
            held = sum(upload.received for upload in scheduler.envelopes.uploads.values())
            scheduler.store.require_room(held)
        layout = settled = None
        if chunk.stop == chunk.size:
            layout = scheduler.envelopes.layout_with(chunk)
            protocol.check_head(job.plan, slot.step, slot.site, layout.head, len(layout.bodies))
            if layout.head.reason:
                raise JobError(layout.head.reason)
            if scheduler.awaited(job) == (slot.site,):
                settled = self._settle(job, chunk, layout)
        scheduler.store.add_chunk(chunk, settled)
        scheduler.envelopes.add(chunk, layout)
        scheduler.metrics.relayed.inc(len(chunk.data))
        if settled:
            scheduler.metrics.steps.observe(max(settled.since - job.since, 0))
            scheduler.advance(settled)

    def _settle(self, job: Job, last: Chunk, layout: Layout) -> Job:
        """Return the job as it will be once `last`, the one chunk that its step lacks, is in."""
        envelopes = self._scheduler.envelopes
        heads, sizes = {last.slot.site: layout.head}, {last.slot.site: last.size}
        for site in job.sites.keys() - heads.keys():
            slot = last.slot._replace(site=site)
            heads[site], sizes[site] = envelopes.layout(slot).head, envelopes.uploads[slot].size
        finished = protocol.settle([head.kind for head in heads.values()])
        sites = {
            site: before.after(heads[site].status, sizes[site])
            for site, before in job.sites.items()
        }
        state, step = (State.FINISHED, job.step) if finished else (State.RUNNING, job.step + 1)
        return replace(job, state=state, step=step, since=time.time(), sites=sites)

    def _fail(self, job: Job, party: str, reason: Reason) -> Refusal:
        return ended(self._scheduler.fail(job, party, reason))


def _head(chunk: Chunk) -> EnvelopeHead | None:
    """Parse the head if this one chunk is a whole envelope, as those that end a job are."""
    try:
        return unframe(chunk.data, EnvelopeHead)[0] if chunk.size == len(chunk.data) else None
    except JobError:
        return None


def _finished_at(job: Job, step: int) -> bool:
    return job.state == State.FINISHED and step == job.step


def _require_current(job: Job, step: int) -> None:
    """Refuse any step but the open one and the one just settled, since no other is held."""
    if job.state.ended:
        raise ended(job)
    if job.state == State.QUEUED:
        raise Refusal("conflict", "The job has not started yet.")
    if step not in (job.step, job.step - 1):
        raise Refusal("conflict", f"The job is at step {job.step}, not step {step}.")
