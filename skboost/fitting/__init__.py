"""A fit, from the arguments of `fit` to a fitted state: the stages in their order."""
