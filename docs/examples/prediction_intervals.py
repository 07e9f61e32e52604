"""Predict a median and an 80% interval with one model, whose quantiles never cross."""

import numpy as np
from sklearn.model_selection import train_test_split

from skboost import SKBoostRegressor

rng = np.random.default_rng(0)
X = rng.uniform(0, 10, size=(8000, 1))
y = np.sin(X[:, 0]) + rng.normal(scale=0.1 + X[:, 0] / 10)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = SKBoostRegressor(
    objective="reg:quantileerror",
    quantile_alpha=[0.1, 0.5, 0.9],
    n_estimators=60,
    learning_rate=0.1,
    max_depth=3,
)
low, median, high = model.fit(X_train, y_train).predict(X_test).T

print(f"The interval holds {np.mean((low <= y_test) & (y_test <= high)):.1%} of new rows")
print(f"Mean absolute error of the median: {np.mean(np.abs(median - y_test)):.3f}")
