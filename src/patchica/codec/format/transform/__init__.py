"""Lossy pictures: learned orthogonal bases, coded through their dependencies.

docs/pica.md specifies this format, and these modules use its terms:

plane        One colour component of a picture. Each tile codes its own part of all planes.
guide        The first plane. It helps to predict the other two, the chroma planes.
unit         32×32 samples of a plane, which a quadtree splits into blocks.
level        A block's size: levels 0 to 3 have sides of 4, 8, 16 and 32 samples.
cell         4×4 samples. Later blocks look up the mode, density and slope of their neighbours here.
border       The decoded samples above a block and to its left.
mode         A predictor from the border, a basis, and an order in which to code its components.
slope        The multiple of the guide that is added to a chroma block's prediction.
step         The quantiser's step size.
index        A quantised coefficient.
density      The mean magnitude of a block's indices.
activity     The mean change between neighbouring samples along one side of a border.
partners     The earlier coefficients of a block whose magnitudes predict that of a later one.
"""
