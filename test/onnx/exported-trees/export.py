"""Wrote the files here, from synthetic data, with scikit-learn 1.9, skl2onnx 1.20, XGBoost 3.4, LightGBM 4.7 and onnxmltools 1.16."""
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools import convert_lightgbm, convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

x, y = make_classification(300, 5, n_informative=4, n_redundant=0, n_classes=3, random_state=1)
x = x.astype("float32")
x[:, 4] = np.round(np.abs(x[:, 4])).clip(0, 3)
small = dict(n_estimators=3, max_depth=2, random_state=0)
inputs = dict(initial_types=[("x", FloatTensorType([None, 5]))])
columns = make_column_transformer(
    (StandardScaler(), [0, 1]), ("passthrough", [2, 3]), (OneHotEncoder(handle_unknown="ignore", sparse_output=False), [4])
)
forest = ensemble.RandomForestClassifier(3, max_depth=4, random_state=0)
bagging = ensemble.BaggingClassifier(DecisionTreeClassifier(max_depth=2), 2, max_features=3, random_state=0)
categories = LGBMRegressor(n_estimators=3, min_data_per_group=5, max_cat_to_onehot=2, cat_smooth=1, verbose=-1)

for name, model in {
    "gradient-boosting-strings": to_onnx(ensemble.GradientBoostingClassifier(**small).fit(x, np.array(["ash", "birch", "cedar"])[y]), x),
    "forest-column-transformer": to_onnx(make_pipeline(columns, forest).fit(x, y), x),
    "histogram-boosting-binary": to_onnx(ensemble.HistGradientBoostingClassifier(max_iter=8, max_depth=2).fit(x, y % 2), x),
    "bagging": to_onnx(bagging.fit(x, y), x),
    "xgboost-binary": convert_xgboost(XGBClassifier(**small).fit(x, y % 2), **inputs),
    "xgboost-gamma": convert_xgboost(XGBRegressor(objective="reg:gamma", **small).fit(x, 200 + 30 * x[:, 0]), **inputs),
    "lightgbm": convert_lightgbm(LGBMClassifier(verbose=-1, **small).fit(x, y), **inputs),
    "lightgbm-categories": convert_lightgbm(categories.fit(x, x[:, 4] % 2 * 9 + x[:, 0], categorical_feature=[4]), **inputs),
}.items():
    (Path(__file__).parent / f"{name}.onnx").write_bytes(model.SerializeToString())
