"""Learning a model in floating point, and rounding it to integers.

The lossy model's training has many settings, which stand at the top of each module. Unless a
comment there says otherwise, they were set by judgement or tuned on data that is not recorded.
"""
