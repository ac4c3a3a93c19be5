"""Training the denoiser, which needs PyTorch.

Sizes and rates were compared in runs of one or two minutes, on ten photographs held out from the
training sets. The shares of the examples were set by judgement.
"""
