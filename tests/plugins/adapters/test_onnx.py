import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import combiner
from combiner.registry import member_from_file

pytestmark = pytest.mark.extras

NUMBERS = ["a", "floor area", "c"]
SLOPES = np.array([[2.0], [-1.0], [0.5]], dtype=np.float32)


def network(batch):
    """One dense layer, as PyTorch or Keras would export it."""
    from onnx import TensorProto, helper, numpy_helper

    graph = helper.make_graph(
        [helper.make_node("MatMul", ["input", "slopes"], ["output"])],
        "network",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, [batch, 3])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, [batch, 1])],
        [numpy_helper.from_array(SLOPES, "slopes")],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


@pytest.mark.parametrize("batch", ["rows", 1, 7])
def test_a_matrix_input_takes_any_number_of_rows(batch, simulated, alone, travels, tmp_path):
    X, y, _, _ = simulated
    X = X[NUMBERS]
    (tmp_path / "net.onnx").write_bytes(network(batch).SerializeToString())
    for member in (member_from_file(tmp_path / "net.onnx"), network(batch)):
        model = alone(member, X, y)
        np.testing.assert_allclose(model.predict(X), X.to_numpy() @ SLOPES[:, 0], atol=1e-5)
        travels(model, X, y)
    with pytest.raises(ValueError, match=r"'it'.*takes 3 columns, and X has 2"):
        alone(member, X[NUMBERS[:2]], y)


def test_named_inputs_pick_their_columns(simulated, alone, travels):
    from skl2onnx import to_onnx

    X, y, fresh, target = simulated
    encoder = make_column_transformer((OneHotEncoder(), ["town", "zone"]), ("passthrough", ["a"]))
    used = X[["a", "town", "zone"]].astype({"a": "float32", "town": object})
    pipeline = make_pipeline(encoder, Ridge()).fit(used, y)
    shuffled = fresh[fresh.columns[::-1]]
    model = alone(to_onnx(pipeline, used[:1], target_opset=17), shuffled, target)
    np.testing.assert_allclose(model.predict(shuffled), pipeline.predict(fresh), rtol=1e-5)
    travels(model, shuffled, target)


def test_a_live_session_predicts_but_is_refused_at_save(simulated, alone, tmp_path):
    from onnxruntime import InferenceSession

    X, y = simulated[0][NUMBERS].to_numpy(), simulated[1]
    model = alone(InferenceSession(network("rows").SerializeToString()), X, y)
    np.testing.assert_allclose(model.predict(X), X @ SLOPES[:, 0], atol=1e-5)
    with pytest.raises(ValueError, match=r"member 'it'.*member_from_file"):
        combiner.save(model, tmp_path / "model.combiner")


def test_broken_files_and_weights_in_other_files_are_refused(tmp_path, monkeypatch):
    import onnx

    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.onnx").write_bytes(network(1).SerializeToString()[:40])
    onnx.save(network(1), "split.onnx", save_as_external_data=True, size_threshold=0)
    for name in ("cut.onnx", "split.onnx"):
        with pytest.raises(ValueError, match=f"{name}.*one whole file"):
            member_from_file(name)


def test_a_column_may_share_its_name_with_the_matrix_input(simulated, alone):
    from skl2onnx import to_onnx

    X, y = simulated[0][NUMBERS].rename(columns={"c": "X"}), simulated[1]
    ridge = Ridge().fit(X.to_numpy(), y)
    model = alone(to_onnx(ridge, X.to_numpy()[:1], target_opset=17), X, y)
    np.testing.assert_allclose(model.predict(X), ridge.predict(X.to_numpy()))
    ridge = Ridge().fit(X[["floor area"]], y)
    model = alone(to_onnx(ridge, X[["floor area"]][:1], target_opset=17), X, y)
    np.testing.assert_allclose(model.predict(X), ridge.predict(X[["floor area"]]))


def test_a_classifier_is_refused(simulated, alone, tmp_path):
    from skl2onnx import to_onnx

    X, y = simulated[0][NUMBERS].to_numpy(np.float32), simulated[1]
    exported = to_onnx(LogisticRegression().fit(X, (y > 20).astype(int)), X[:1], target_opset=17)
    with pytest.raises(TypeError, match="classifier"):
        alone(exported, X, y)
    (tmp_path / "model.onnx").write_bytes(exported.SerializeToString())
    with pytest.raises(ValueError, match="classifier"):
        member_from_file(tmp_path / "model.onnx")
