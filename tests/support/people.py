"""Tables of made-up people, with a description that links them by their details."""

import string

import numpy as np
import polars as pl

from clearradius_site.tables import read_table


def some_people(count, seed=0):
    """The same seed gives the same first people, whatever the count."""

    def person(number):
        random = np.random.default_rng([seed, number])
        words = ["".join(random.choice(list(string.ascii_lowercase), 7)) for _ in range(4)]
        return {
            "id": f"p{seed}-{number}",
            **dict(zip(("given_name", "surname", "street", "town"), words, strict=True)),
            "birth_date": str(np.datetime64("1930-01-01") + random.integers(30_000)),
            "sex": "FM"[number % 2],
            "postcode": str(random.integers(10_000, 99_999)),
            "house_number": str(random.integers(1, 200)),
        }

    return pl.DataFrame([person(number) for number in range(count)])


def write_people(file, people):
    """Write the people with two columns of values, unless they come with their own."""
    fields = [name for name in people.columns if name not in ("id", "x", "y")]
    if "x" not in people.columns:
        people = people.hstack(
            pl.DataFrame(
                np.random.default_rng(0).normal(size=(len(people), 2)), ["x", "y"], orient="row"
            )
        )
    people.write_csv(file)
    mapped = "".join(f'{field} = "{field}"\n' for field in fields)
    file.with_suffix(".table.toml").write_text(f"[link]\n{mapped}" if fields else "")
    return file


def read_people(file, people):
    return read_table(write_people(file, people), id_column="id")
