"""Losses: their gradients, links and intercepts."""

from skboost.losses.base import Loss

__all__ = ["Loss"]
