"""The earlier name of `locks`."""

from adpu.runs.locks import claimed, locked, try_disk

__all__ = ["claimed", "locked", "try_disk"]
