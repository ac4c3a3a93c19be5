"""`fit_gabors` and `patchica gabor`: the tuning of any filter bank."""
