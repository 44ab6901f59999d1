"""Bags made from a tensor."""

import numpy as np

from adpu.learn.bags import Bags


def singletons(rows):
    """A bag for each row."""
    items = np.arange(len(rows))
    return Bags(lambda chosen, _keys: rows[chosen], items, np.ones_like(items))
