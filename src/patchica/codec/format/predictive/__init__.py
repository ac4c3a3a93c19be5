"""Exact and bounded-error samples, each coded under a distribution that its neighbours predict.

`walk` takes each sample through these steps:

1. `neighbors` fetches 32 earlier samples around it, its taps.
2. `candidates` proposes values that it may repeat exactly. If one is sure and right, that is all.
3. `regression` predicts it from the taps, by least squares.
4. `features`, `network` and `mixture` turn the errors nearby into a distribution around that.
5. `bisection` codes it as binary decisions, whose probabilities `mixer` blends from the
   distribution, the candidates and `histograms` of earlier samples.

All this arithmetic is part of the format, and docs/pica.md specifies it. The sizes, rates and
limits were chosen on training photographs, micrographs, and CT and MR scans, none of them from the
Kodak suite. Nobody recorded which images decided which constant.
"""
