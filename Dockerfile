# Two images: `--target coordinator`, and `--target site` for sites and analysts.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS base
ENV PATH=/opt/clearradius/bin:/opt/venv/bin:$PATH \
    PYTHONPATH=/opt/clearradius \
    PYTHONUNBUFFERED=1 \
    PIP_NO_CACHE_DIR=1 \
    NUMBA_CACHE_DIR=/var/cache/numba \
    HOME=/tmp \
    CLEARRADIUS_COORDINATOR_STATE=/state/coordinator \
    CLEARRADIUS_SITE_STATE=/state/site \
    CLEARRADIUS_ANALYST_STATE=/state/analyst
ENTRYPOINT ["clearradius"]
# Open to every user, so that `docker run --user` can choose another.
RUN python3 -m venv /opt/venv && mkdir -m 777 /state "$NUMBA_CACHE_DIR"

FROM base AS code
COPY . /tmp/source
RUN pip install --no-deps --target /opt/clearradius /tmp/source \
    && cp -a /opt/clearradius /opt/coordinator \
    && rm -r /opt/coordinator/clearradius_site

FROM base AS dependencies
COPY requirements.lock /opt/
# Unlike pip, compileall uses every core and can leave out the libraries' own tests.
RUN pip install --no-compile --no-deps -r /opt/requirements.lock \
    && python -m compileall -qq -j 0 -x /tests/ /opt/venv/lib
USER 10001:10001

FROM dependencies AS coordinator
COPY --from=code /opt/coordinator /opt/clearradius

FROM dependencies AS site
COPY --from=code /opt/clearradius /opt/clearradius
# One job fills numba's cache. It stays writable, for other jobs' kernels and other processors.
RUN umask 0 && export HOME=/tmp/warm \
    && python -c "import pathlib, clearradius.demo.datasets as d; d.write_demo_tables(pathlib.Path.home())" \
    && clearradius simulate "$HOME"/*.csv --clusters 3 --out "$HOME/out" \
    && rm -r "$HOME"
