"""The step numbers of a job that links small tables for the first time."""

from enum import IntEnum


class Step(IntEnum):
    """With a kept link, the rounds begin at step 2 instead."""

    PLAN = 0
    LINK = 1
    TAGS = 2
    CONFIRM = 3
    ROUNDS = 4
