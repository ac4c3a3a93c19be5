"""Arlt and Brause's synthetic image: random superpositions of sixteen letters of 8×8 pixels."""

import numpy as np

from patchica.common.arrays import Array

NAMES = "ABCDEFGHIJKLMNOP"
MIXTURES = 4096  # the paper's
_SIDE = 8
_LETTERS_PER_LINE = 8  # of the drawing

_DRAWING = """
...##... .#####.. ...####. .####... .######. .######. ..#####. .#....#.
..#..#.. .#....#. ..#....# .#...#.. .#...... .#...... .#...... .#....#.
..#..#.. .#....#. .#...... .#....#. .#...... .#...... #....... .#....#.
.#....#. .#####.. .#...... .#....#. .####... .#...... #....... .######.
.######. .#....#. .#...... .#....#. .#...... .#####.. #...#### .#....#.
.#....#. .#.....# .#...... .#....#. .#...... .#...... #......# .#....#.
#......# .#.....# ..#....# .#...#.. .#...... .#...... .#....#. .#....#.
#......# .######. ...####. .####... .####### .#...... ..####.. .#....#.

..####.. ...##### .#....#. ..#..... #......# #......# ..####.. .#####..
...##... ......#. .#...#.. ..#..... ##....## ##.....# .#....#. .#....#.
...##... ......#. .#..#... ..#..... #.#..#.# #.#....# #......# .#.....#
...##... ......#. .###.... ..#..... #..##..# #..#...# #......# .#....#.
...##... ......#. .#.#.... ..#..... #......# #...#..# #......# .#####..
...##... .#....#. .#..#... ..#..... #......# #....#.# #......# .#......
...##... .#...#.. .#...#.. ..#..... #......# #.....## .#....#. .#......
..####.. ..###... .#....## ..###### #......# #......# ..####.. .#......
"""


def letters() -> Array:
    """The primitives, (16, 64), with ink at 1 and paper at 0."""
    ink = np.array([mark == "#" for mark in _DRAWING if mark in "#."], float)
    lines = ink.reshape(-1, _SIDE, _LETTERS_PER_LINE, _SIDE)
    return lines.swapaxes(1, 2).reshape(len(NAMES), -1)


def draw_events(probabilities: Array, rng: np.random.Generator) -> Array:
    """Which letters are present in each mixture: (4096, 16) of 0 and 1."""
    return (rng.random((MIXTURES, len(NAMES))) < probabilities).astype(float)
