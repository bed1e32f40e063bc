"""ONNX models as members, through onnxruntime. This is the road for PyTorch and Keras models."""

from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from combiner import Member
from combiner.typing import Array, Table
from combiner_plugins.adapters.libraries import comes_from, pick_columns, require

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
_CLASSIFIER = "gives labels as its first output, as a classifier does. Members must be regressors."


class OnnxModel:
    """An ONNX model that can be copied, pickled and saved, as a session cannot.

    A model with one input for each column picks them by name. One with a single matrix as input
    takes every column, in order. The first output is the prediction.

    Parameters
    ----------
    content : bytes
        The content of an `.onnx` file that holds its own weights.
    """

    uses_library = "onnxruntime"

    def __init__(self, content: bytes) -> None:
        self.content = content

    def __getstate__(self) -> dict[str, bytes]:
        return {"content": self.content}

    @cached_property
    def session(self) -> Any:
        runtime = require("onnxruntime", extra="onnx")
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # Errors are raised, and need not be printed too.
        # A model may name files of weights, which would be sought in the working folder.
        with TemporaryDirectory() as empty:
            key = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(key, empty)
            try:
                return runtime.InferenceSession(self.content, options, ["CPUExecutionProvider"])
            except Exception as error:  # onnxruntime's errors share no narrower base.
                raise ValueError(
                    "onnxruntime cannot read the model. It must be one whole file, with its "
                    f"weights inside (in PyTorch, external_data=False): {error}"
                ) from error

    def predict(self, X: Table) -> Array:
        return run_session(self.session, X)


def run_session(session: Any, X: Table) -> Array:
    inputs = session.get_inputs()
    first = inputs[0]
    # A lone matrix input is often named X, and so may a column be.
    takes_one_column = bool(first.shape) and all(length == 1 for length in first.shape[1:])
    if len(inputs) > 1 or (takes_one_column and isinstance(X, pd.DataFrame) and X.shape[1] > 1):
        table = pd.DataFrame(pick_columns(X, [port.name for port in inputs]))
        blocks = [table.iloc[:, [position]] for position in range(table.shape[1])]
    else:
        blocks = [pd.DataFrame(X)]
    if len(blocks) != len(inputs):
        raise ValueError(f"it has {len(inputs)} inputs, and X has {len(blocks)} columns.")
    feed = {port.name: _tensor(block, port) for port, block in zip(inputs, blocks, strict=True)}
    # An export without dynamic axes takes batches of one size only, so the last is padded.
    size = first.shape[0] if first.shape and isinstance(first.shape[0], int) else len(X)
    output, results = [session.get_outputs()[0].name], []
    for start in range(0, len(X), size):
        rows = np.minimum(np.arange(start, start + size), len(X) - 1)
        (result,) = session.run(output, {name: values[rows] for name, values in feed.items()})
        results.append(np.reshape(result, (size, -1)))
    return np.concatenate(results)[: len(X)].astype(float)


def _tensor(block: pd.DataFrame, port: Any) -> Array:
    kind = port.type.removeprefix("tensor(").removesuffix(")")
    dtype = np.dtype(_DTYPES.get(kind, kind))
    if dtype.kind in "iub" and block.isna().to_numpy().any():
        raise ValueError(f"its input {port.name!r} takes whole numbers, and X has gaps there.")
    gap: Any = {"f": np.nan, "O": ""}.get(dtype.kind, 0)
    values = (block.astype(object) if dtype.kind == "O" else block).to_numpy(dtype, na_value=gap)
    shape = port.shape[1:] if port.shape else [-1]
    if all(isinstance(length, int) and length > 0 for length in shape):
        if np.prod(shape) != values.shape[1]:
            raise ValueError(f"it takes {np.prod(shape):.0f} columns, and X has {values.shape[1]}.")
        return values.reshape(len(values), *shape)
    return values


class OnnxMember(Member):
    """Takes an `OnnxModel`, an `onnx.ModelProto` or a live `onnxruntime.InferenceSession`."""

    def __init__(self, model: Any) -> None:
        super().__init__(_portable(model))

    def predict(self, X: Table) -> Any:
        if isinstance(self.model, OnnxModel):
            return self.model.predict(X)
        return run_session(self.model, X)


def _portable(model: Any) -> Any:
    return OnnxModel(model.SerializeToString()) if _is_proto(model) else model


def _is_proto(model: Any) -> bool:
    return type(model).__name__ == "ModelProto" and hasattr(model, "opset_import")


def _gives_labels(session: Any) -> bool:
    return not session.get_outputs()[0].type.startswith(("tensor(float", "tensor(double"))


class OnnxAdapter:
    def accepts(self, model: Any) -> bool:
        is_session = comes_from(model, "onnxruntime", "InferenceSession")
        return isinstance(model, OnnxModel) or is_session or _is_proto(model)

    def wrap(self, model: Any) -> Member:
        member = OnnxMember(model)
        if _gives_labels(getattr(member.model, "session", member.model)):
            raise TypeError(f"This ONNX model {_CLASSIFIER}")
        return member

    def open(self, path: Path) -> OnnxModel | None:
        if path.suffix.lower() != ".onnx":  # The format has no signature.
            return None
        model = OnnxModel(path.read_bytes())
        try:
            model.session.get_inputs()
        except ValueError as error:
            raise ValueError(f"Cannot open {path}: {error}") from error
        if _gives_labels(model.session):
            raise ValueError(f"The model in {path} {_CLASSIFIER}")
        return model

    def storable(self, model: Any) -> OnnxModel:
        model = _portable(model)
        if not isinstance(model, OnnxModel):
            raise TypeError(
                "an onnxruntime session cannot be copied. Pass "
                "combiner.registry.member_from_file('model.onnx') in its place."
            )
        return model
