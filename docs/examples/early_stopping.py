"""Stop early on validation rows that a pipeline scales along with the training rows."""

import sklearn
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skboost import SKBoostClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_val, y_train, y_val = train_test_split(X, y, stratify=y, random_state=0)

booster = SKBoostClassifier(n_estimators=1000, learning_rate=0.1, early_stopping_rounds=20)
pipeline = Pipeline([("scale", StandardScaler()), ("boost", booster)], transform_input=["X_val"])
with sklearn.config_context(enable_metadata_routing=True):
    pipeline.fit(X_train, y_train, X_val=X_val, y_val=y_val)

print(f"Kept {booster.n_iter_} rounds, with a validation log loss of {booster.best_score:.3f}")
