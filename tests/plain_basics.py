"""The notation and the range decoder of docs/pica.md, for the plain decoders."""

import numpy as np


def rounded(value, bits):
    return (value + (1 << (bits - 1))) >> bits


def clip(value, power):
    return np.clip(value, -(2**power), 2**power)


def at(array, y, x):
    return array[np.clip(y, 0, array.shape[0] - 1), np.clip(x, 0, array.shape[1] - 1)]


def read_number(file):
    byte = file.read(1)[0]
    return byte if byte < 128 else byte - 128 + 128 * read_number(file)


class RangeDecoder:
    def __init__(self, data):
        self.bytes = iter(data)
        self.range, self.code = 2**32, int.from_bytes(bytes(next(self.bytes, 0) for _ in range(4)))

    def bit(self, p=2**14):
        bound = (self.range * p) >> 15
        bit = int(self.code < bound)
        self.range, self.code = (
            (bound, self.code) if bit else (self.range - bound, self.code - bound)
        )
        while self.range < 2**24:
            self.range, self.code = self.range << 8, (self.code << 8) | next(self.bytes, 0)
        return bit
