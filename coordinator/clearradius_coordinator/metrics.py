"""Prometheus metrics. No label holds a name or a job ID, so their number is bounded."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "clearradius_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self.jobs = Gauge("clearradius_jobs", "Open jobs.", ["state"], registry=registry)
        self.ended = Counter(
            "clearradius_jobs_ended",
            "Jobs that finished, or failed for a reason.",
            ["outcome"],
            registry=registry,
        )
        self.steps = Histogram(
            "clearradius_step_seconds",
            "Time from the start of a step until every site has posted.",
            buckets=(0.01, 0.025, 0.1, 0.25, 1, 5, 30, 120, 600, 3600),
            registry=registry,
        )
        self.relayed = Counter(
            "clearradius_relayed_bytes", "Bytes of envelopes received.", registry=registry
        )
        self.online = Gauge(
            "clearradius_sites_online", "Sites heard from in the last minute.", registry=registry
        )
