"""Which treatment each column gets, what `adjust` removes, and what the report says of both."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score as ari

from clearradius.request import build_request
from clearradius.simulation.memory import tables_in_memory
from clearradius.simulation.runner import run_job
from clearradius_site.outputs.report.treatment_wording import own_treatment_text
from clearradius_site.summarise.spaces import fit_space
from clearradius_site.summarise.treatments import columns_by_treatment
from support import federation
from support.tables import read

RECORDS = 300


@pytest.fixture
def table_of(tmp_path):
    def table_of(description=None, **columns):
        """A matrix becomes numbered columns."""
        frames = [
            pd.DataFrame(values).add_prefix(name)
            if np.ndim(values) == 2
            else pd.Series(values, name=name)
            for name, values in columns.items()
        ]
        frame = pd.concat(frames, axis=1).rename(index="r{}".format)
        return read(tmp_path, frame.to_csv(index_label="id"), description)

    return table_of


def space_of(table, method="joint"):
    return fit_space(method, table.with_gaps(slice(None)), table.encoding, standardise=True)


def treatments(table):
    return columns_by_treatment(space_of(table), table.encoding, "auto")


def sizes(table):
    return {treatment: len(columns) for treatment, columns in treatments(table).items()}


def cluster(tables, **options):
    sites = dict(zip(("clinic", "lab"), tables, strict=True))
    request = build_request(dict.fromkeys(sites, "main"), purpose="Test", clusters=3, **options)
    return run_job(tables_in_memory(request, sites), request).result


def reads(random, genes):
    depths = random.normal(0, 0.5, (RECORDS, 1))
    return random.poisson(np.exp(random.normal(3, 1.5, genes) + depths))


def test_each_kind_of_column_is_detected(table_of):
    random = np.random.default_rng(0)
    table = table_of(
        height=random.normal(170, 8, RECORDS),
        crp=random.lognormal(1, 1, RECORDS),
        saturation=100 - random.lognormal(1, 1, RECORDS),
        smoker=random.integers(1, 3, RECORDS),
        ward=random.choice(["north", "south", "west"], RECORDS),
        mood=random.choice(["Disagree", "Neutral", "Agree"], RECORDS),
    )
    assert treatments(table) == {
        "measurement": ("height",),
        "skewed measurement": ("crp", "saturation"),
        "yes/no": ("smoker",),
        "category": ("ward",),
        "ordinal": ("mood",),
    }


def test_counts_are_detected_and_a_whole_measurement_beside_them_is_not_one(table_of):
    random = np.random.default_rng(0)
    age = random.integers(40, 90, RECORDS)
    assert sizes(table_of(gene=reads(random, 40), age=age)) == {"count": 40, "measurement": 1}
    codes = (random.random((RECORDS, 120)) < 0.1).astype(int)
    assert sizes(table_of(code=codes, age=age)) == {"sparse count": 120, "measurement": 1}


@pytest.mark.parametrize("kind", ["ratings", "symptoms", "pixels", "few counts"])
def test_columns_whose_total_may_be_the_finding_are_not_divided_by_it(table_of, kind):
    random = np.random.default_rng(0)
    values = {
        "ratings": random.binomial(4, 0.3, (RECORDS, 40)),
        "symptoms": random.binomial(1, 0.2, (RECORDS, 40)),
        "pixels": load_digits().data[:RECORDS],
        "few counts": reads(random, 8),
    }
    assert not space_of(table_of(x=values[kind])).usual_counts.any()


def test_the_description_overrules_detection(table_of):
    random = np.random.default_rng(0)
    assert sizes(table_of('[types]\n"x*" = "count"', x=reads(random, 8))) == {"count": 8}
    as_measurements = table_of('[types]\n"x*" = "measurement"', x=reads(random, 40))
    assert sizes(as_measurements).keys() <= {"measurement", "skewed measurement"}


def test_a_deeper_copy_of_a_record_has_the_same_place(table_of):
    counts = reads(np.random.default_rng(0), 40)
    counts[1] = 3 * counts[0]
    table = table_of(gene=counts)
    points = space_of(table).place(table.with_gaps(slice(2)))
    np.testing.assert_allclose(points[0], points[1], atol=1e-9)


def test_a_few_outliers_do_not_flatten_their_column(table_of):
    random = np.random.default_rng(0)
    humps = np.arange(RECORDS) % 2 * 6 + random.normal(size=RECORDS)
    humps[:2] = -70, 75
    table = table_of(humps=humps, other=random.normal(size=RECORDS))
    assert np.abs(space_of(table).place(table.with_gaps(slice(None)))).max() < 9


def test_a_space_holds_no_columns_least_value(table_of):
    """A record that is forgotten later may be the one that had it."""
    values = 0.02 + np.random.default_rng(0).lognormal(1, 2, RECORDS)
    spaces = []
    for least in (0.0100, 0.0101):
        values[0] = least
        spaces.append(space_of(table_of(crp=values)))
    assert values.argmin() == 0 and spaces[0].logged.all()
    np.testing.assert_allclose(spaces[0].origin, spaces[1].origin, rtol=0, atol=1e-5)


def batched_tables(table_of, description, blank_share=0.0):
    """Three classes, and at each site a batch effect and an age effect that are twice as large."""
    random, classes = np.random.default_rng(0), np.arange(RECORDS) % 3
    batch, age = random.choice(3, RECORDS, p=[0.6, 0.3, 0.1]), random.uniform(20, 80, RECORDS)
    tables = []
    for _ in range(2):
        values = random.normal(0, 2.5, (3, 8))[classes] + random.normal(size=(RECORDS, 8))
        values += random.normal(0, 5, (3, 8))[batch] + np.outer(age / 17, random.normal(0, 5, 8))
        values[random.random(values.shape) < blank_share] = np.nan
        tables.append(table_of(description, x=values, batch=np.take([*"abc"], batch), age=age))
    return tables, classes


@pytest.mark.parametrize("method", ["joint", "classic"])
@pytest.mark.parametrize("blank_share", [0, 0.1])
def test_adjust_undoes_a_batch_effect_twice_as_large_as_the_classes(table_of, method, blank_share):
    tables, classes = batched_tables(table_of, 'adjust = ["batch", "age"]', blank_share)
    assert ari(classes, cluster(tables, method=method).labels) >= 0.9


def test_without_adjust_the_batch_effect_hides_the_classes(table_of):
    tables, classes = batched_tables(table_of, 'ignore = ["batch", "age"]')
    assert ari(classes, cluster(tables, method="classic").labels) < 0.3


def test_the_report_says_what_was_done_to_the_columns(table_of):
    tables, _ = batched_tables(table_of, 'adjust = ["batch", "age"]')
    account = own_treatment_text(cluster(tables).findings)
    assert "8 measurements (‘x0’," in account
    assert "The effects of ‘batch’ and ‘age’ were removed" in account
    assert "8 principal components" in account


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.integers(2, 12),
    st.sampled_from([0, 0.3, 0.9]),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from(["measurement", "count", "sparse count"]),
    st.sampled_from([(), ("a",)]),
)
def test_any_sample_gives_finite_places(records, blank_share, dtype, treatment, adjust):
    """A sample may leave a column constant or without values, and later rows may lie beyond it."""
    random = np.random.default_rng(records)
    table = federation.table_of(random.poisson([0.2, 1, 30, 1000], (40, 4)) * 1.0)
    encoding = replace(table.encoding, treatments=dict.fromkeys("bcd", treatment), adjust=adjust)
    rows = table.with_gaps(slice(None)).astype(dtype)
    rows[random.random(rows.shape) < blank_share] = np.nan
    for method in ("joint", "classic"):
        for standardise in (True, False):
            points = fit_space(method, rows[:records], encoding, standardise).place(3 * rows)
            assert points.dtype == dtype and np.isfinite(points).all()
