"""Reads a file of format 1, which named our classes and let skops store its arrays.

Its states count as version 0 of their parts, and `format_1_states` upgrades them.
"""

import io
import json
import re
from functools import cache
from typing import Any
from zipfile import ZipFile

import numpy as np

from combiner.io.stored.forms import FORMS
from combiner.io.stored.graph import Record
from combiner.io.stored.scikit_learn import join_tree, tree_fields

# A class's kind is its name in snake case, but for these.
_KINDS = {
    "CatBoostMember": "catboost_member",
    "CatBoostModel": "catboost_model",
    "Design": "statsmodels_design",
    "Extent": "bounding_box",
    "LightGBMMember": "lightgbm_member",
    "LightGBMModel": "lightgbm_model",
    "RBFRegressor": "rbf_regressor",
    "XGBoostMember": "xgboost_member",
    "XGBoostModel": "xgboost_model",
}
# These have no successor. Each becomes a dict of its attributes, for its owner's upgrade to read.
_DISSOLVED = ("Blend", "HeldOut", "Layout", "ScoreScaler")


def migrate(records: list[Record]) -> list[Record]:
    """Return the records as those of format 2."""
    migrated: list[Record] = []
    states: dict[int, int] = {}  # where the state of each dissolved object stands
    dissolved = set()

    def moved(field: Any) -> Any:
        return [states.get(field[0], field[0])] if isinstance(field, list) else field

    for position, (kind, *fields) in enumerate(records):
        record = [kind, *map(moved, fields)]
        if kind == "leaf":
            record = ["array", *fields]
        elif kind == "object" and fields[0].startswith(("combiner.", "combiner_plugins.")):
            name = fields[0].partition(":")[2]
            record = ["part", _KINDS.get(name) or re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()]
            if name in _DISSOLVED:
                dissolved.add(position)
                record = ["dict"]
        elif kind == "state" and fields[0][0] in dissolved:
            states[fields[0][0]], record = fields[1][0], ["dict"]
        elif kind == "state":
            record = ["state", fields[0], 0, moved(fields[1])]
        migrated.append(record)
    return migrated


def read_arrays(archive: ZipFile) -> list[Any]:
    """Return the arrays, bytes, generators and trees. skops itself cannot read an older tree."""
    read = cache(archive.read)

    @cache
    def array(entry: str) -> Any:
        return np.load(io.BytesIO(archive.read(entry)), allow_pickle=False)

    def value(node: dict[str, Any]) -> Any:
        content: Any = node.get("content")
        match node["__loader__"]:
            case "NdArrayNode":
                found = array(node["file"])
                return found if node["__class__"] == "ndarray" else found[()]
            case "BytesNode":
                return read(node["file"])
            case "JsonNode":
                return json.loads(content)
            case "ListNode" | "TupleNode":
                return tuple(map(value, content))
            case "DictNode":
                return {key: value(item) for key, item in content.items()}
            case "RandomStateNode":
                return FORMS["random state"].join(value(content))
            case "RandomGeneratorNode":
                seeds = value(content["seed_seq"]) if "seed_seq" in content else None
                return FORMS["generator"].join(value(content["bit_generator"]), seeds)
            case "TreeNode":
                return join_tree(*tree_fields(value(node["__reduce__"]["args"]), value(content)))
        raise ValueError("its arrays hold something else.")

    return list(value(json.loads(archive.read("schema.json"))))
