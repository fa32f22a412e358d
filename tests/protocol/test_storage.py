"""Stored formats, and tables that are streamed from disk."""

import numpy as np
import pytest

from clearradius import InputError
from clearradius_site import storage
from clearradius_site.summarise.build import summarise
from clearradius_site.tables import gathering, read_table
from support.blobs import blobs, write_sites

ARRAYS = {
    "small": np.arange(3, dtype=np.int8),
    "large": np.arange(2.0**20).reshape(-1, 4),
    "by column": np.arange(2.0**20).reshape(4, -1).T,
    "scalar": np.array(1.5),
}


def test_a_bundle_comes_back_whole_and_leaves_no_array_of_an_earlier_one(tmp_path):
    storage.save_bundle(tmp_path / "x[1].npz", "model", {}, {"old": ARRAYS["large"]})
    storage.save_bundle(tmp_path / "x[1].npz", "model", {"α": 1}, ARRAYS)
    facts, arrays = storage.load_bundle(tmp_path / "x[1].npz", "model")
    assert facts == {"α": 1} and arrays.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)
        assert arrays[name].flags.aligned
    assert isinstance(arrays["large"].base, np.memmap)
    assert sorted(each.suffix for each in tmp_path.iterdir()) == [".npy", ".npy", ".npz"]


def test_a_bundle_of_version_1_opens_with_its_large_arrays_inside(tmp_path):
    head = b'{"format": "model", "version": 1, "facts": {}}'
    np.savez(tmp_path / "x.npz", _head=np.frombuffer(head, "B"), **ARRAYS)
    _, arrays = storage.load_bundle(tmp_path / "x.npz", "model")
    np.testing.assert_array_equal(arrays["by column"], ARRAYS["by column"], strict=True)


def test_another_kind_a_newer_version_and_a_cut_file_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "x.npz"
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 99)
        storage.save_bundle(path, "model", {}, ARRAYS)
    with pytest.raises(InputError, match="holds a model, not a result"):
        storage.load_bundle(path, "result")
    with pytest.raises(InputError, match="newer"):
        storage.load_bundle(path, "model")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="not a readable"):
        storage.load_bundle(path, "model")


def test_a_streamed_table_gives_the_summary_of_one_in_memory(tmp_path, monkeypatch):
    (values,), _ = blobs(70_000, widths=(5,))
    values[::7, 0] = np.nan
    table = read_table(write_sites(tmp_path, [values])[0], scratch=tmp_path)
    expected = summarise(table)
    monkeypatch.setattr(gathering, "STREAMED_BYTES", 0)
    monkeypatch.setattr(gathering, "_RUN_BYTES", 300_000)
    streamed = summarise(table)
    np.testing.assert_array_equal(streamed.groups, expected.groups)
    np.testing.assert_array_equal(streamed.views["joint"].means, expected.views["joint"].means)
