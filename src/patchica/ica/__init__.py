"""Whitening, patch normalisation and independent component analysis.

These words and letters mean the same in all the modules:

white
    Data whose columns are uncorrelated and have unit variance. ICA only has to rotate it.
source, component
    A source is one of the independent signals in the data, and a component is an estimate of one.
y, ν
    A component's responses to the rows, and a standard Gaussian variable.
contrast
    The function G whose mean ICA drives away from a Gaussian's. Its derivative is g.
stability
    E g'(y) − E y g(y), the moment in ICA's stability condition. It is zero for a Gaussian, and its
    sign tells sub- from super-Gaussian sources. The module `stability` is about Icasso's index.
strength
    The size of the stability, on a scale that all contrasts share. A Laplacian source has 0.9.
pass
    One sum over the rows, which is the unit of a solver's work.
"""
