"""The file itself: a skops archive of the model's arrays, with two JSON entries added."""

import json
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
import skops.io
from sklearn.tree import DecisionTreeRegressor

MANIFEST, RECORDS, SCHEMA = "manifest.json", "records.json", "schema.json"

MAX_BYTES = 4 * 2**30
MAX_JSON_BYTES = 2**28  # Parsed JSON takes many times its size in memory.


@cache
def tree_type() -> type:
    """Return the class of scikit-learn's compiled trees, which has no public name."""
    return type(DecisionTreeRegressor(random_state=0).fit([[0]], [0]).tree_)


def is_leaf(value: Any) -> bool:
    """Say whether skops stores the value: an array, a generator or a compiled tree."""
    kind = type(value)
    if kind in (np.ndarray, np.memmap):
        return not value.dtype.hasobject
    return kind in (bytes, np.random.RandomState, np.random.Generator, tree_type()) or isinstance(
        value, np.generic
    )


def write(path: Path, manifest: dict[str, Any], records: list[Any], leaves: list[Any]) -> None:
    leaves = [np.asarray(leaf) if isinstance(leaf, np.memmap) else leaf for leaf in leaves]
    skops.io.dump(leaves, path, compression=ZIP_DEFLATED, compresslevel=1)
    with ZipFile(path, "a", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, indent=2))
        archive.writestr(RECORDS, json.dumps(records, separators=(",", ":")))


def check_size(archive: ZipFile) -> None:
    """Refuse by the sizes that the archive states, before anything is unpacked."""
    entries = archive.infolist()
    texts = [entry for entry in entries if entry.filename.endswith(".json")]
    for what, parts, limit in (("", entries, MAX_BYTES), (" of JSON", texts, MAX_JSON_BYTES)):
        size = sum(entry.file_size for entry in parts)
        if size > limit:
            raise ValueError(
                f"it unpacks to {size / 2**20:,.0f} MiB{what}, and the limit is "
                f"{limit / 2**20:,.0f} MiB. Use fewer or smaller members."
            )
    if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
        raise ValueError("it is compressed in a way that model files never are.")


def check_entries(archive: ZipFile) -> None:
    """Read every entry in small pieces, so that a wrong size or checksum costs no memory."""
    if damaged := archive.testzip():
        raise ValueError(f"its entry {damaged!r} is damaged. Copy the file again.")


def read_leaves(path: Path, archive: ZipFile) -> list[Any]:
    unread = set(archive.namelist())

    def inspect(node: dict[str, Any]) -> None:
        # These would build estimators past the checks, or unpack more than the archive states.
        if node.get("__loader__") in (
            "ObjectNode",
            "ConstructorFromReduceNode",
            "SparseMatrixNode",
        ):
            raise ValueError("its arrays hold something else.")
        if isinstance(node.get("file"), str):
            unread.remove(node["file"])

    json.loads(archive.read(SCHEMA), object_hook=inspect)
    tree = tree_type()
    leaves = list(skops.io.load(path, trusted=[f"{tree.__module__}.{tree.__name__}"]))
    if not all(map(is_leaf, leaves)):
        raise ValueError("its arrays hold something else.")
    return leaves
