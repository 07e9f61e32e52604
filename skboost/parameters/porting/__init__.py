"""From the parameters of XGBoost, LightGBM, CatBoost and scikit-learn to those of skboost."""
