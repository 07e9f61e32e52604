"""The parameters that the estimators share: their defaults, and the values they may take."""
