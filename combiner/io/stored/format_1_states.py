"""Turns the states that format 1 held into the first versions of their parts.

The numbers here are the constants that release 0.1.0 predicted with, and did not store.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from combiner.engine.folds import divide
from combiner.engine.shape import NORMAL_KNOTS, Shape
from combiner.engine.support import Support
from combiner.engine.surprises.domain import Domain
from combiner.io.stored import catalogue
from combiner.losses import Loss
from combiner.parts import Part, State
from combiner.rows import Rows


def upgraded(part: Part, state: State, version: int, metadata: dict[str, Any]) -> State:
    """Return a state of format 1 as that of the part's present version."""
    if part.kind == "combiner":
        # A fitted model knew no bounds. One that is not fitted takes today's default.
        added = {
            "time": None,
            "loss": "squared_error",
            "bounds": None if "blend_" in state else "auto",
        }
        state = added | (_combiner(dict(state), metadata) if "blend_" in state else state)
    elif part.kind in _UPGRADES:
        state = _UPGRADES[part.kind](dict(state))
    return part.upgraded(state, 1)


def _make(kind: str, /, **state: Any) -> Any:
    instance = catalogue.blank(kind)
    vars(instance).update(catalogue.parts()[kind].upgraded(state, 1))
    return instance


def _learnt(state: State, names: str, **renamed: str) -> State:
    """Return these fields under their trailing-underscore names."""
    return {f"{new}_": state[old] for new, old in ({n: n for n in names.split()} | renamed).items()}


def _pool(state: State) -> State:
    """Replace the layout by a schema. Its columns' types are not known, so they are objects."""
    layout = state.pop("layout")
    encoding, inputs = layout["encoding"], layout["kept"]
    labels = dict(zip(inputs.tolist(), encoding.names_, strict=True))
    labels |= {layout["given"][m.name]: m.column for m in state["members"] if m.column is not None}
    template: Any = pd.DataFrame(columns=[labels[place] for place in sorted(labels)], dtype=object)
    if encoding.names_ == [str(place) for place in range(len(inputs))]:
        template = template.to_numpy()
    categories = [
        int(j) for j, kind in zip(inputs, encoding.kinds_, strict=True) if kind == "category"
    ]
    schema = _make(
        "schema",
        template=template,
        given=layout["given"],
        inputs=inputs,
        encoded=inputs,
        optional=[],
        time=None,
        encoding=encoding,
        levels=dict(zip(categories, encoding.levels_, strict=True)),
    )
    return state | {"schema": schema, "domain": None, "guard": None}


def _expected_error(state: State) -> State:
    names = ("local_error", "nearby_error", "member_error", "member_spread", "distance")
    return _learnt(state, "by_context by_place index reach mean", box="extent") | {
        "floor": 0.03,
        "skew_share": 0.6,
        "typical_": dict(zip(names, state["typical"].tolist(), strict=True)),
        "below_": state["sides"][0],
        "above_": state["sides"][1],
        # Each stage had an equal panel of its own. The chain takes this one for all.
        "shared": (state["panel"], state["scaler"]["constants"]),
    }


def _combiner(state: State, metadata: dict[str, Any]) -> State:
    blend, pool = state.pop("blend_"), state["pool_"]
    schema = pool.schema
    schema.template = state["probe_rows_"][:0].copy()
    # The command line kept every level, where the encoding keeps only the common ones.
    known = (
        metadata["table"].get("categories", {}) if isinstance(metadata.get("table"), dict) else {}
    )
    for position, levels in schema.levels.items():
        name = pd.DataFrame(schema.template).columns[position]
        schema.levels[position] = list(dict.fromkeys([*levels, *known.get(name, ())]))
    evidence = _evidence(blend["held_out"], pool)
    # With a domain but no guard, the model tells of surprises and answers as it did.
    pool.domain = Domain().fit(_cells(schema, evidence.reference.X), list(schema.kinds.values()))
    return state | {"chain_": _chain(blend, evidence)}


def _cells(schema: Any, inputs: Any) -> Any:
    """Read the inputs, with zeros for the columns of members' predictions."""
    table = pd.DataFrame(inputs).set_axis(schema.inputs, axis=1)
    return schema.read(table.reindex(columns=range(len(schema.labels)), fill_value=0.0)).cells


def _evidence(held_out: State, pool: Any) -> Any:
    """The table and each row's fold were not stored, so they are rebuilt as nearly as can be."""
    features, groups, weights = held_out["features"], held_out["groups"], held_out["row_weights"]
    schema = pool.schema
    X = schema.encoding.inverse_transform(features).iloc[:, : len(schema.inputs)]
    is_named = isinstance(schema.template, pd.DataFrame)
    rows = {
        "X": X.set_axis(schema.template.columns[schema.inputs], axis=1)
        if is_named
        else X.to_numpy(),
        "features": features,
        "y": held_out["y"],
        "sample_weight": weights if np.ptp(weights) else None,
    }
    reference = _make(
        "reference",
        **rows,
        _indexes={},
        predictions=held_out["predictions"],
        members=pool.members,
        training=_make("sample", **rows, groups=None, _indexes={}),
        folds=np.arange(len(groups)) * held_out["folds"] // len(groups),
        groups=groups,
        parts=divide(groups, 5, seed=0),
        seed=pool.members[0].seed,
    )
    usable, positions = held_out["usable"], held_out["positions"]
    return _make("evidence", reference=reference, usable=usable, positions=positions, fold_fits=[])


def _chain(blend: State, evidence: Any) -> Any:
    held_out, rule, estimators = blend["held_out"], blend["rule"], blend["estimators"]
    panel, score_scales = blend["error"].__dict__.pop("shared")
    panel.score_scales_ = score_scales
    scorers = {
        name: _make("scorer", name=name, estimator=each) for name, each in estimators.items()
    }
    outputs = {name: scorer.output for name, scorer in scorers.items()}
    scoring = {"scorers_": scorers, "outputs_": outputs, "panel_": panel}
    weighting = {
        "global_weights_": blend["global_weights"],
        "constant_blend_": held_out["global_prediction"],
    }
    stages = {
        "scores": _make(
            "reliability", estimators=estimators, fallback=blend["fallback"], **scoring
        ),
        "weights": _make("weighting", rule=rule, rule_=rule, **weighting),
        "correction": blend["correction"],
        "support": _make("bounds", bounds=None, moves=True, support_=Support(), loss_=Loss()),
        "spread": blend["error"],
        "distribution": blend["calibration"],
    }
    stages = {name: stage for name, stage in stages.items() if stage is not None}

    reference, predictions = evidence.reference, held_out["predictions"]
    # Of the two sides' scales, only the one on the target's side can be recovered.
    with np.errstate(all="ignore"):
        scale = np.abs(held_out["y"] - held_out["prediction"]) / held_out["nonconformity"]
    scale = np.where(scale > 0, scale, held_out["expected_error"])
    record = _make(
        "prediction",
        rows=Rows(reference.X, reference.features, predictions),
        usable=held_out["usable"],
        stages=stages,
        scores=_make(
            "scores",
            outputs=outputs,
            panel=panel,
            predictions=predictions,
            signed=held_out["signed"],
            readings=held_out["readings"],
        ),
        weights=held_out["weights"],
        correction=held_out["prediction"] - np.einsum("ij,ij->i", held_out["weights"], predictions),
        spread=_make("spread", expected=held_out["expected_error"], below=scale, above=scale),
    )
    return _make(
        "chain", stages=[*stages.values()], stages_=stages, evidence_=evidence, held_out_=record
    )


def _calibration(state: State) -> State:
    """One score served both sides, so each gives the two ends of one interval."""
    signed = np.append(-state["scores"][::-1], state["scores"])
    return {"ends_": Shape(NORMAL_KNOTS[None]).level(np.zeros(1), signed)}


def _difficulty(state: State) -> State:
    scorer = _make("scorer", name=state.pop("name"), estimator=state.pop("estimator"))
    return state | {"scorer": scorer}


_UPGRADES: dict[str, Callable[[State], State]] = {
    "pool": _pool,
    "expected_error": _expected_error,
    "difficulty": _difficulty,
    "encoding": lambda s: s | {"as_text_": []},
    "scaling": lambda s: s | {"knee_": 1.5},
    "calibration": _calibration,
    "random_boosting": lambda s: s | {"loss": None, "n_trees": None},
    "rbf_regressor": lambda s: s | {"narrowing": None, "covariance": True},
    "panel": lambda s: _learnt(s, "members global_weights centre scale") | {"max_members": 16},
    "correction": lambda s: (
        _learnt(s, "shares whitening trees", box="extent", coefficients="gains")
        | {"penalties": (0.1, 1.0), "threshold": 2, "fading": 4}
    ),
    "local_covariance": lambda s: (
        _learnt(s, "start overall among_members trees")
        | {"shrinkages": (1.0, 0.03), "caution": 0.1}
    ),
    "feature_gate": lambda s: _learnt(s, "base parameters") | {"max_features": 100},
    "score_gate": lambda s: _learnt(s, "base parameters"),
}
