"""A slow decoder of parts, written from docs/pica.md. Of the package it has only the weights."""

import io
import zlib
from collections import defaultdict
from functools import cache
from importlib import resources
from itertools import product

import numpy as np
from plain_basics import RangeDecoder, read_number, rounded

COUNTS = [(32,), (20, 12), (14, 9, 9), (12, 9, 6, 5)]
FACTORS = np.array([pow(48271, tap + 3, 2**31 - 1) for tap in range(32)])
EAGER = 2**15


def limit(value, low, high):
    return min(max(value, low), high)


@cache
def power(fraction):
    guess = int(2 ** (16 + fraction / 256))
    return max(n for n in (guess - 1, guess, guess + 1) if n**256 <= 2 ** (4096 + fraction))


def exp2(value):
    return (power(value % 256) << (value // 256 + 16)) >> 16


@cache
def log2(number):
    octave = int(number).bit_length() - 1
    return 256 * octave + (((int(number) << 8) >> octave) ** 256).bit_length() - 2049


@cache
def knot(index):
    odds = power(8 * index % 256) << (index // 32)
    return (odds << 30) // (odds + 2**40)


def curve(place):
    index, rest = divmod(place + 24 * 2**16, 2**11)
    return knot(index) + (((knot(index + 1) - knot(index)) * rest) >> 11)


def narrowing(index):
    return ((710 * index) << 12) // (exp2(16 * index) - 2**16) if index else 1024


def taps_of(references):
    counts = COUNTS[references]
    places = sorted(
        product(range(-4, 5), repeat=2), key=lambda p: (p[0] ** 2 + p[1] ** 2, abs(p[0]), p)
    )
    own = [(0, *place) for place in places if place < (0, 0)][: counts[0]]
    others = [(r, *places[n]) for n in range(12) for r in range(1, len(counts)) if n < counts[r]]
    return own[:12] + others + own[12:]


def parent_of(taps, index):
    r, dy, dx = taps[index]
    earlier = [
        ((y - dy) ** 2 + (x - dx) ** 2, n) for n, (s, y, x) in enumerate(taps[:index]) if s == r
    ]
    return min(earlier, default=(0, index))[1]


class Learner:
    def __init__(self, references):
        path = resources.files("patchica") / "codec/format/models/predictive.npy"
        flat = np.load(str(path)).astype(np.int64)[references]
        self.first = [part.reshape(-1, 32) for part in np.split(flat, [96 * 32, 128 * 32])]
        self.weights = [layer << 12 for layer in self.first]
        self.batch, self.seen, self.coefficients = [], 0, np.zeros(32, np.int64)
        self.counters, self.slots, self.mixer = defaultdict(lambda: (0, 0)), {}, defaultdict(int)

    def run(self, inputs):
        values = [inputs]
        for layer in self.weights:
            sums = values[-1] @ (layer >> 12)
            values.append(np.clip(rounded(sums, 11), 0, 2047))
        return values[:3], (sums[:9] >> 8).tolist()

    def learn(self, values, deltas):
        self.seen += 1
        if self.seen <= EAGER or self.seen % 3 == 0:
            self.batch.append((*values, deltas + [0] * 23))
        if len(self.batch) == 32:
            *values, deltas = map(np.array, zip(*self.batch, strict=True))
            for layer in (2, 1, 0):
                step = rounded(values[layer].T @ deltas, 5 if self.seen <= EAGER else 6)
                self.weights[layer] = np.clip(self.weights[layer] + step, -8191 << 12, 8191 << 12)
                deltas = np.clip(rounded(deltas @ self.first[layer].T, 11), -4095, 4095)
                deltas *= values[layer] > 0
            self.batch = []


class Mixture:
    def __init__(self, outputs, prediction, scale, top):
        self.outputs, self.prediction, self.scale, self.top = outputs, prediction, scale, top
        self.limited = o = [limit(each, -6144, 6144) for each in outputs]
        raw = [exp2(each >> 2) for each in o[:3]]
        widths = [scale * exp2(each >> 2) for each in o[6:]]
        self.shares = [(each << 16) // sum(raw) for each in raw]
        self.means = [(scale * each) >> 6 for each in o[3:6]]
        self.sharpness = [2**44 // each for each in widths]
        self.mean = 16 * prediction + (int(np.dot(self.shares, self.means)) >> 16)
        self.width = int(np.dot(self.shares, widths)) >> 28

    def places(self, value):
        edge = 256 * value - 128 - 16 * self.prediction
        edge = -(2**26) if value == 0 else 2**26 if value > self.top else edge
        pairs = zip(self.means, self.sharpness, strict=True)
        return [
            limit(((edge - mean) * inverse) >> 16, -24 << 16, 24 << 16) for mean, inverse in pairs
        ]

    def below(self, value):
        return int(np.dot(self.shares, [curve(place) for place in self.places(value)])) >> 16

    def deltas(self, first, after):
        ends = list(zip(self.places(first), self.places(after), strict=True))
        masses = [self.shares[k] * (curve(b) - curve(a) + 1) for k, (a, b) in enumerate(ends)]
        gradients = [0] * 9
        for k, (a, b) in enumerate(ends):
            responsibility = (masses[k] << 10) // sum(masses)
            d_mean = (((curve(a) + curve(b) - 2**30) >> 20) * self.sharpness[k] * self.scale) >> 28
            d_width = (((a * curve(a) - b * (2**30 - curve(b))) >> 36) * 710) >> 10
            d_width -= narrowing(min((b - a) >> 12, 255))
            gradients[k] = responsibility - (self.shares[k] >> 6)
            gradients[3 + k], gradients[6 + k] = (
                rounded(responsibility * g, 10) for g in (d_mean, d_width)
            )
        return [
            limit(limit(gradient, -4095, 4095) - ((output - limited) >> 2), -4095, 4095)
            for gradient, output, limited in zip(gradients, self.outputs, self.limited, strict=True)
        ]


class Plane:
    def __init__(self, stream, learner, samples, errors, index, lags, top, bound):
        self.stream, self.learner, self.samples, self.errors = stream, learner, samples, errors
        self.index, self.top, self.bound, self.taps = index, top, bound, taps_of(len(lags))
        self.sources, self.downs, self.acrosses = np.transpose(self.taps)
        self.planes = index - np.array([0, *lags])[self.sources]
        self.parents = [parent_of(self.taps, tap) for tap in range(32)]
        closeness = (self.sources == 0) * (256 // (1 + self.downs**2 + self.acrosses**2))
        self.closeness = 256 * closeness // closeness.sum()
        self.height, self.width = samples.shape[1:]
        runs = -(-self.width // 16)
        self.sums, self.kept = np.zeros((runs, 32, 32), np.int64), np.zeros((runs, 32), np.int64)
        self.spreads, self.values, self.bands = [0] * self.width, [], defaultdict(list)
        for y, run in product(range(self.height), range(runs)):
            self.rows = []
            for x in range(16 * run, min(16 * run + 16, self.width)):
                samples[index, y, x] = self.sample(y, x)
            if self.rows:
                self.sums[run] += np.transpose(self.rows) @ self.rows

    def fetch(self, array, y, x):
        rows = np.clip(y + self.downs, 0, self.height - 1)
        columns = np.clip(x + self.acrosses, 0, self.width - 1)
        known = (self.sources > 0) | (rows < y) | (columns < x)
        last = array[self.index, y, x - 1] if x else array[self.index, y - 1, 0] if y else 0
        return np.where(known, array[self.planes, rows, columns], last)

    def sample(self, y, x):
        learner, near = self.learner, self.fetch(self.samples, y, x)
        few = [0, 1, 12, 13] if self.sources.any() else [0, 1]
        hashes = [int(near @ FACTORS), int(near[few] @ FACTORS[few])]
        places = [(which, (each >> 13) % 2**16) for which, each in enumerate(hashes)]
        found = [learner.slots.get(place, (None, 0, -1)) for place in places]
        found = [
            slot[1:] if slot[0] == each % 2**13 else (0, -1)
            for slot, each in zip(found, hashes, strict=True)
        ]
        (_, long), (_, short) = found
        candidates, contexts = [*near[[0, 1, 3]].tolist(), long, short], []
        for tap in (0, 1, 3):
            echo = self.taps.index((1, *self.taps[tap][1:])) if self.sources.any() else 12
            support = None if long < 0 else long == near[tap]
            contexts.append((tap, *(near[:12] == near[tap]), near[echo] == near[12], support))
        for which, (repeats, value) in enumerate(found):
            contexts.append((-1 - which, *(near[:4] == value), repeats, long == short))
        chances = [learner.counters[context][0] for context in contexts]
        likeliest = candidates[chances.index(max(chances))]
        chance = max(chances) if 0 <= likeliest <= self.top else 0

        if chance >= 63 * 2**15 and self.stream.bit(chance >> 6):
            value = likeliest
        else:
            pairs = zip(candidates, chances, strict=True)
            value = self.modelled(y, x, near, likeliest, chance, list(pairs))

        for context, candidate in zip(contexts, candidates, strict=True):
            old, count = learner.counters[context]
            change = (((2**21 - 1) * (candidate == value) - old) * (2**16 // (count + 2))) >> 16
            learner.counters[context] = old + change, min(count + 1, 1023)
        for place, each, (repeats, candidate) in zip(places, hashes, found, strict=True):
            learner.slots[place] = each % 2**13, min(repeats * (candidate == value) + 1, 3), value
        return value

    def open_run(self, run):
        sides = self.sums[max(run - 1, 0)] + self.sums[min(run + 1, len(self.sums) - 1)]
        sums = self.sums[run] = rounded(19 * sides + 21 * self.sums[run], 6)
        w = (self.learner.coefficients + self.kept[run]) >> 1
        for tap in range(1, 32):
            residual = 2**14 * sums[0, tap] - sums[tap] @ w - 8192 * w[tap]
            w[tap] = limit(w[tap] + residual // (sums[tap, tap] + 8192), -(2**17), 2**17)
        self.learner.coefficients = self.kept[run] = w

    def modelled(self, y, x, near, likeliest, chance, candidates):
        if not self.rows:
            self.open_run(x // 16)
        errors, differences = self.fetch(self.errors, y, x), near - near[self.parents]
        change = rounded(self.learner.coefficients @ differences, 10)
        prediction = int(limit(16 * near[0] + change, 0, 16 * self.top))
        size = 2 * self.bound + 1
        scale = int(np.abs(errors) @ self.closeness >> 8) + 3 * size
        spread = (self.spreads[max(x - 1, 0)] + self.spreads[min(x + 2, self.width - 1)]) >> 1

        def squeezed(values):
            bent = 3 * np.clip(values, -2 * scale, 2 * scale)
            return rounded((bent + np.clip(values, -16 * scale, 16 * scale)) * (2**25 // scale), 21)

        anchors = np.where(self.sources, 16 * near[11 + self.sources], prediction)
        others = [
            128,
            (log2(scale) - log2(16 * size)) >> 2,
            128 * (self.bound > 0),
            (log2(prediction + scale) - log2(scale)) >> 3,
            (log2(16 * self.top - prediction + scale) - log2(scale)) >> 3,
            (log2((spread >> 4) + 3) - log2(scale)) >> 1,
            128 * (y % 2) - 64,
            128 * (x % 2) - 64,
        ]
        inputs = [squeezed(16 * near - anchors), np.abs(squeezed(errors)), squeezed(errors)[:24]]
        values, outputs = self.learner.run(np.concatenate([*inputs, others]))
        mixture = Mixture(outputs, prediction, scale, self.top)
        center = limit(rounded(mixture.mean, 8), 0, self.top)
        refuted = likeliest if chance >= 63 * 2**15 else -1
        if 3 * 2**19 <= chance < 63 * 2**15 and abs(likeliest - center) <= self.bound:
            center = likeliest

        def first(cell):
            return limit(center + cell * size - self.bound, 0, self.top + 1)

        experts, choices = self.experts(y, x, near, mixture, refuted, chance, candidates)
        cell = self.bisect(center, mixture.width, first, experts, choices)
        value = limit(center + cell * size, 0, self.top)

        self.learner.learn(values, mixture.deltas(first(cell), first(cell + 1)))
        error = self.errors[self.index, y, x] = 16 * value - prediction
        self.spreads[x] = spread + abs(error) - (spread >> 4)
        differences[0] = value - near[0]
        factor = 2**28 // ((3 * scale + abs(error)) // 4 + 2)
        factor = min(factor, (1500 << 19) // (np.abs(differences).max() + 1))
        self.rows.append(rounded(differences * factor, 19))
        self.values.append(value)
        self.bands[x // 64].append((value, value - near[0], value - near[1]))
        return value

    def experts(self, y, x, near, mixture, refuted, chance, candidates):
        """What each expert holds below a value and in all, and its choice of weight."""
        band = np.reshape(self.bands[x // 64][-2048:], (-1, 3))
        counted = [np.array(self.values), *(band + np.array([0, near[0], near[1]])).T]
        lost = 0
        if refuted >= 0 and self.bound == 0:
            lost = mixture.below(refuted + 1) - mixture.below(refuted)

        def repeated(value):
            shares = [chance >> 13 for own, chance in candidates if refuted != own < value]
            return sum((share**2 << 21) // (260 - share) for share in shares)

        def below(value):
            counts = [int(np.count_nonzero(each < value)) for each in counted]
            return [*counts, mixture.below(value) - lost * (refuted < value), repeated(value)]

        totals = [*map(len, counted), 2**30 - lost, repeated(self.top + 1)]
        likes = [int(np.count_nonzero(band[:, 1 + n] == near[1 - n] - near[2])) for n in (0, 1)]
        trust = [
            2 * min(n.bit_length() // 2, 3) + p % 2 for n, p in zip(likes, (x, y), strict=True)
        ]
        return (below, totals), [0, 0, *trust, chance >> 18, chance >> 18]

    def bisect(self, center, width, first, experts, choices):
        size, (below, upper_end), lower_end = 2 * self.bound + 1, experts, [0] * 6
        low, high = (self.bound - center) // size, (self.top - center + self.bound) // size + 1
        stride = 1 << max(((width >> 7) // size).bit_length() - 1, 0)
        middle, bits, halving = min(1, high - 1), [], False
        while high - low > 1:
            halving = halving or len(set(bits)) == 2 or not low < middle < high
            stage = min(2 + (high - low - 1).bit_length(), 11) if halving else min(len(bits), 2)
            middle = (low + high) >> 1 if halving else middle
            split = below(first(middle))
            down, up = np.subtract(split, lower_end), np.subtract(upper_end, split)
            logits = [log2(2 * up[n] + 1) - log2(2 * down[n] + 1) for n in range(4)]
            a, b = max(down[4], 0) + 1024, max(up[4], 0) + 1024
            smooth = log2(b) - log2(a)
            logits += [smooth, log2(b + up[5]) - log2(a + down[5]) - smooth]

            mixer, keys = self.learner.mixer, [(stage, *pair) for pair in enumerate(choices)]
            change = int(np.dot([mixer[key] for key in keys], logits)) >> 20
            p = limit(curve(limit(smooth + change, -3840, 3840) << 8) >> 15, 1, 32767)
            bits.append(self.stream.bit(p))
            for key, logit in zip(keys, logits, strict=True):
                step = rounded((bits[-1] * 2**15 - p) * logit, 13)
                mixer[key] = limit(mixer[key] + step, -(2**23), 2**23)

            stride *= 2 if len(bits) > 2 else 1
            if bits[-1]:
                low, lower_end, middle = middle, split, middle + stride
            else:
                high, upper_end, middle = middle, split, middle - stride
        return low


def read_list(file):
    if length := read_number(file):
        low, high = np.frombuffer(zlib.decompress(file.read(length), -15), "u1").reshape(2, -1)
        return low + 256 * high.astype(np.int64)
    return None


def part(data, shape):
    """(pages, h, w, channels) levels."""
    file, (pages, height, width, channels) = io.BytesIO(data), shape
    colors = read_list(file).reshape(channels, -1).T if read_number(file) else None
    count = pages * (channels if colors is None else 1)
    bound = read_number(file)
    lags = [read_number(file) for _ in range(read_number(file))]
    alphabets = []
    for _ in range(read_number(file)):
        low, top, gaps = read_number(file), read_number(file), read_list(file)
        alphabets.append(np.cumsum([low, *([1] * top if gaps is None else gaps + 1)]))

    stream, learners, levels = RangeDecoder(file.read()), {}, []
    samples, errors = np.zeros((2, count, height, width), np.int64)
    for index in range(count):
        channel, own = index % len(alphabets), [lag for lag in lags if lag <= index]
        if top := len(alphabets[channel]) - 1:
            learner = learners.setdefault((len(own), min(channel, 3)), Learner(len(own)))
            Plane(stream, learner, samples, errors, index, own, top, bound)
        levels.append(alphabets[channel][samples[index]])
    if colors is not None:
        return colors[np.array(levels)]
    return np.moveaxis(np.reshape(levels, (pages, channels, height, width)), 1, 3)
