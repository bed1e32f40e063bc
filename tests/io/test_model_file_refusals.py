"""Files that must not open, and models that must not be saved."""

import pickle
import subprocess
import sys
from dataclasses import replace
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import combiner
from combiner import Combiner
from combiner.io.stored import archive, catalogue, trust
from combiner_plugins.models.standard import RidgeModel

X = np.random.default_rng(0).normal(size=(60, 3))
X[:, 2] = np.arange(60) % 3
Y = X[:, 0] + 3 * (X[:, 2] == 1)


def fitted(*members):
    return Combiner(list(members), rule="mean", reliability=[], cv=2, random_state=0).fit(X, Y)


@pytest.fixture
def path(tmp_path):
    combiner.save(fitted("ridge"), tmp_path / "model.combiner")
    return tmp_path / "model.combiner"


def rewrite(path, entry, old, new):
    with ZipFile(path) as file:
        entries = {name: file.read(name) for name in file.namelist()}
    assert old.encode() in entries[entry]
    entries[entry] = entries[entry].replace(old.encode(), new.encode())
    with ZipFile(path, "w") as file:
        for name, content in entries.items():
            file.writestr(name, content)


def test_cut_off_and_foreign_files(path):
    whole = path.read_bytes()
    cuts = [whole[: int(share * len(whole))] for share in (0, 0.1, 0.5, 0.999)]
    for content in (*cuts, b"a,b\n1,2\n", pickle.dumps(Ridge())):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a model file, or is cut off"):
            combiner.load(path)
    with pytest.raises(FileNotFoundError):
        combiner.load(path.with_name("absent"))


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    whole, expected, refused = path.read_bytes(), combiner.load(path).predict(X), 0
    for position in np.random.default_rng(0).integers(len(whole), size=60):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 85]) + whole[position + 1 :])
        try:
            predictions = combiner.load(path).predict(X)
        except ValueError:
            refused += 1
        else:
            np.testing.assert_array_equal(predictions, expected)
    assert refused > 30


PLUGIN = """
from pathlib import Path
Path(__file__).with_suffix(".ran").touch()

class Mean:
    def predict(self, X):
        return X.mean(axis=1)
"""


def test_a_strangers_class_needs_installing_then_trust_and_runs_only_then(path, monkeypatch):
    source = path.with_name("strangers_models.py")
    source.write_text(PLUGIN)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(path.parent)
        model = fitted(__import__("strangers_models").Mean())
        combiner.save(model, path)
    del sys.modules["strangers_models"]
    source.with_suffix(".ran").unlink()
    with pytest.raises(ValueError, match="make the module strangers_models importable"):
        combiner.load(path, ["strangers_models.Mean"])
    monkeypatch.syspath_prepend(path.parent)
    with pytest.raises(ValueError, match=r"--trust strangers_models\.Mean"):
        combiner.load(path)
    assert not source.with_suffix(".ran").exists()
    loaded = combiner.load(path, ["strangers_models.Mean"])
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    del sys.modules["strangers_models"]


def test_a_missing_package_or_plugin_file_is_named(path):
    rewrite(path, "records.json", '"part","pool"', '"object","absent_models:Pool"')
    rewrite(path, "records.json", '"part","schema"', '"object","combiner_file_mine:Schema"')
    rewrite(path, "manifest.json", '"providers": {', '"providers": {"absent_models": "absent"')
    rewrite(path, "manifest.json", '"versions": {', '"versions": {"absent": "1.2",')
    with pytest.raises(ValueError, match=r"install absent==1\.2; pass --plugin mine\.py"):
        combiner.load(path)


@pytest.mark.parametrize(
    "record",
    [
        ["name", "builtins:print"],
        ["name", "numpy:load"],
        ["name", "numpy:memmap"],
        ["name", "combiner.kernels.trees:Trees"],
        ["name", "combiner.kernels.trees:walk"],
        ["object", "combiner.hookspecs:Plugin"],
        ["object", "combiner.registry:Registry"],
        ["object", "combiner_plugins.adapters.onnx:TemporaryDirectory"],
        ["object", "combiner_plugins_extra:Model"],
        ["object", "sklearn.datasets._base:Bunch"],
    ],
)
def test_what_is_not_built_in(record):
    assert trust.audit([record], ()) == [record[1].replace(":", ".")]


def test_trust_is_never_given_wholesale(path):
    with pytest.raises(TypeError, match="list of names"):
        combiner.load(path, trusted=True)


def test_other_versions_open_the_file_only_while_the_probe_agrees(path, monkeypatch):
    expected = combiner.load(path).predict(X)
    rewrite(path, "manifest.json", '"scikit-learn": "', '"scikit-learn": "0.')
    np.testing.assert_array_equal(combiner.load(path).predict(X), expected)
    predict = RidgeModel.predict_unchecked
    monkeypatch.setattr(RidgeModel, "predict_unchecked", lambda self, X: predict(self, X) + 0.01)
    with pytest.raises(ValueError, match=r"member 'ridge'.*Install.*scikit-learn==0\.1\."):
        combiner.load(path)


@pytest.mark.parametrize(
    ("entry", "old", "new", "reason"),
    [
        ("manifest.json", '"format": 2', '"format": 3', "it has format 3"),
        ("records.json", '"part","pool"', '"part","lake"', "kind 'lake'"),
        ("records.json", '],1,{"schema"', '],2,{"schema"', "part 'pool' has version 2"),
        ("arrays.json", '"<f8"', '"|O"', "OBJECT array"),
    ],
)
def test_what_this_release_does_not_know_is_refused(path, entry, old, new, reason):
    rewrite(path, entry, old, new)
    with pytest.raises(ValueError, match=reason):
        combiner.load(path)


def test_an_earlier_version_of_a_part_is_upgraded(path, monkeypatch):
    def rename(state):
        return state | {"chatty": state["verbose"]}

    later = replace(catalogue.parts()["combiner"], upgrades=(rename,))
    part_of = catalogue.part_of
    monkeypatch.setattr(catalogue, "part_of", lambda c: later if c is Combiner else part_of(c))
    assert combiner.load(path).chatty is False


@pytest.mark.skipif(sys.platform != "linux", reason="The caps are Linux's")
def test_an_archive_past_the_limit_is_refused_under_caps_on_memory_and_time(path):
    with ZipFile(path, "a", ZIP_DEFLATED) as file:
        file.writestr("large.npy", b"")
        file.getinfo("large.npy").file_size = archive.MAX_BYTES  # What the directory will state.
    script = f"""
from resource import RLIMIT_CPU, RLIMIT_DATA, setrlimit
setrlimit(RLIMIT_DATA, (2**31, 2**31)), setrlimit(RLIMIT_CPU, (30, 30))
import combiner
combiner.load({str(path)!r})
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "the limit is 4,096 MiB" in run.stderr.splitlines()[-1]


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_JSON_BYTES"])
def test_the_limits_hold_for_saving_as_for_loading(limit, path, monkeypatch):
    monkeypatch.setattr(archive, limit, 1000)
    with pytest.raises(ValueError, match=r"Cannot open.*the limit is"):
        combiner.load(path)
    with pytest.raises(ValueError, match=r"Cannot save.*the limit is"):
        combiner.save(fitted("ridge"), path)


class Forgetful:
    slope = 0.0

    def __getstate__(self):
        return {}

    def predict(self, X):
        return self.slope * X[:, 0]


def forgetful():
    member = Forgetful()
    member.slope = 1.0
    return member


def holding(value):
    member = Ridge().fit(X, Y)
    member.note = value
    return member.predict


@pytest.mark.parametrize(
    ("member", "reason"),
    [
        (lambda X: X[:, 0], "top level of a module"),
        (holding(iter([])), "only pickle could rebuild"),
        (forgetful(), "does not give the same numbers"),
    ],
)
def test_a_member_that_would_not_load_is_refused_by_name(member, reason, path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"the member 'odd'.*{reason}"):
        combiner.save(fitted("ridge", ("odd", member)), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_interrupted_save_leaves_the_old_file(failure, path, monkeypatch):
    def fail(draft, *contents):
        draft.write_bytes(b"half")
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(archive, "write", fail)
    with pytest.raises(type(failure)):
        combiner.save(fitted("ridge"), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_mistaken_arguments(path):
    with pytest.raises(NotFittedError):
        combiner.save(Combiner(), path)
    with pytest.raises(TypeError, match="model first"):
        combiner.save(path, fitted("ridge"))
    with pytest.raises(TypeError, match="JSON"):
        combiner.save(fitted("ridge"), path, {"when": object()})
