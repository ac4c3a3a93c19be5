"""The figures of Arlt and Brause (1998)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PublishedLetter:
    """A row of Table 1."""

    probability: float
    eq8_probability: float
    error: float  # as printed, from estimates that were not yet rounded
    ica_entropy: float
    source_entropy: float


PATCHES = 4543
LETTERS = {
    "J": PublishedLetter(0.444, 0.463, -0.019, 3.800, 0.991),
    "K": PublishedLetter(0.415, 0.322, 0.092, 4.555, 0.980),
    "F": PublishedLetter(0.696, 0.732, -0.036, 4.745, 0.886),
    "M": PublishedLetter(0.624, 0.618, 0.006, 4.164, 0.955),
}
# Of the first four whitened principal components, which belong to no letter.
PCA_ENTROPIES = (7.398, 7.408, 7.322, 7.405)
