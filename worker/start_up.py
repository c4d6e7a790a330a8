"""Keeps the garbage collector off what imports make, which lives as long as the process."""

import gc


def begin() -> None:
    gc.disable()


def end() -> None:
    gc.freeze()
    gc.enable()
