"""Shows a result in a notebook."""

from dataclasses import dataclass

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from clearradius_site.jobs.result import Result
from clearradius_site.methods.tiers import CLEAR
from clearradius_site.outputs.report.wording import headline, verdict
from clearradius_site.outputs.warnings import warnings

_TEMPLATES = Environment(
    loader=PackageLoader("clearradius"), autoescape=True, undefined=StrictUndefined
)


@dataclass(frozen=True, repr=False)
class NotebookResult(Result):
    """A result that displays its findings rather than its arrays."""

    def __repr__(self) -> str:
        return f"<Result: {headline(self.findings, len(self.labels))}>"

    def _repr_html_(self) -> str:
        clusters = self.findings.clusters
        return _TEMPLATES.get_template("result.html").render(
            headline=headline(self.findings, len(self.labels)),
            findings=self.findings,
            verdict=verdict(self.findings),
            warnings=warnings(self),
            records=len(self.labels),
            sizes=np.bincount(self.labels, minlength=clusters).tolist(),
            clear=np.bincount(self.labels[self.tiers == CLEAR], minlength=clusters).tolist(),
        )
