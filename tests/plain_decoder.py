"""A slow decoder written from docs/pica.md, with nothing from the package."""

import io
import lzma
import math
import struct
import zlib
from itertools import pairwise, product

import numpy as np
import plain_predictive
from plain_basics import RangeDecoder, at, clip, read_number, rounded

TABLES = {
    "scale": (2, 2, 2, 44, 16),
    "parts": (4, 22, 22, 16),
    "place": (128, 20, 16),
    "recent": (4, 2, 22, 20, 16),
    "count": (4, 20, 20, 16),
    "left": (4, 129, 66),
    "top": (4, 129, 66),
    "activity": (4, 11, 11, 66),
    "density": (4, 2, 11, 11, 66),
    "guide": (4, 129, 66),
    "own": (4, 129, 66),
    "slope": (5, 17, 16),
}


def bucket(value):
    value = min(int(value), 4095)
    excess = value.bit_length() - 3
    return value if value < 8 else 4 * excess + (value >> excess)


class Stream(RangeDecoder):
    def __init__(self, data, model):
        super().__init__(data)
        self.model = model
        ends = np.cumsum([math.prod(shape) for shape in TABLES.values()])
        parts = np.split(model["logits"] << 8, ends[:-1])
        self.tables = {n: part.reshape(TABLES[n]) for n, part in zip(TABLES, parts, strict=True)}

    def plain(self, bits):
        return sum(self.bit() << place for place in reversed(range(bits)))

    def decide(self, rows, column):
        rows = [self.tables[name][tuple(index)] for name, *index in rows]
        index = (sum(row[column] for row in rows) >> 9) + 1536
        p = int(self.model["squash"][min(max(index, 0), 3071)])
        bit = self.bit(p)
        for row in rows:
            change = rounded((bit * 2**15 - p) * self.model["rate"][0], 12)
            row[column] = min(max(row[column] + change, -(2**22)), 2**22)
        return bit

    def symbol(self, rows, bits):
        column = 1
        for _ in range(bits):
            column = 2 * column + self.decide(rows, column)
        return column - 2**bits


class Plane:
    """A cell holds its mode, density, slope number and level, and whether it is decoded."""

    def __init__(self, stream, step, shape, guide):
        self.stream, self.model, self.step, self.guide = stream, stream.model, step, guide
        self.chroma = int(guide is not None)
        self.samples = np.zeros(shape, np.int64)
        self.cells = np.zeros((-(-shape[0] // 4), -(-shape[1] // 4), 5), np.int64)
        for y, x in product(range(0, shape[0], 32), range(0, shape[1], 32)):
            self.block(y, x, 3)

    def steps(self, value):
        return min((int(value) << 16) // self.step, 2**24)

    def border(self, samples, y, x, level):
        (depth, reach), side = self.model[f"border_{level}"], 4 << level
        known = y > 0 and at(self.cells, y // 4 - 1, (x + side) // 4)[4]
        columns = np.minimum(np.arange(x - depth, x + side + reach), x + side - 1 + reach * known)
        above = at(samples, np.arange(y - depth, y)[:, None], columns)
        if y == 0:
            above[:] = samples[0, x - 1] if x else 0
        left = at(samples, np.arange(y, y + side), np.arange(x - depth, x)[:, None])
        if x == 0:
            left[:] = above[-1, depth]
        nearest = left[-1], above[-1, depth : depth + side]
        mean = rounded(np.sum(nearest), level + 3)
        return np.append(above, left) - mean, mean, nearest

    def block(self, y, x, level):
        stream, cells, side = self.stream, self.cells, 4 << level
        if y >= self.samples.shape[0] or x >= self.samples.shape[1]:
            return
        border, mean, nearest = self.border(self.samples, y, x, level)
        row, column, along = y // 4, x // 4, np.arange(side // 4)
        around = [
            256,
            at(cells, row + along, column - 1)[:, 1].sum() >> level if x else 0,
            at(cells, row - 1, column + along)[:, 1].sum() >> level if y else 0,
            *(self.steps(np.abs(np.diff(line)).sum()) >> (level + 2) for line in nearest),
            at(self.guide.cells, row + along, column + along)[:, 1].sum() >> level
            if self.guide
            else 0,
        ]
        c = [None, *(bucket(each) >> 2 for each in around)]
        rows = [
            ("left", level, cells[row, column - 1, 0] if x else 128),
            ("top", level, cells[row - 1, column, 0] if y else 128),
            ("activity", level, c[4], c[5]),
            ("density", level, self.chroma, c[2], c[3]),
            ("guide", level, self.guide.cells[row, column, 0] if self.guide else 128),
        ]
        if level and stream.decide(rows, 64):
            for down, across in product((0, side // 2), repeat=2):
                self.block(y + down, x + across, level - 1)
            return

        counts = [len(self.model[f"bases_{each}"]) for each in range(4)]
        own = stream.symbol(rows, counts[level].bit_length() - 1)
        mode, number, guided = sum(counts[:level]) + own, 0, 0
        area = np.s_[y : y + side, x : x + side]
        if self.guide:
            near = [
                cells[row - up, column - back, 2] if row >= up and column >= back else 16
                for up, back in ((0, 1), (1, 0), (1, 1))
            ]
            number = stream.symbol(
                [("slope", *pair) for pair in enumerate([*near, level, c[6]])], 4
            )
            slope = self.model["slopes"][number]
            guide_border, guide_mean, _ = self.border(self.guide.samples, y, x, level)
            border = border - rounded(slope * guide_border, 6)
            guided = rounded(slope * (self.guide.samples[area] - guide_mean), 6)
        basis, values = self.model[f"bases_{level}"][own], np.zeros(side**2, np.int64)
        values[: len(basis)] = clip(
            rounded(self.model[f"predictors_{level}"][own] @ border, 10), 28
        )
        total = 0
        if stream.decide([("own", level, mode), *rows[1:]], 65):
            total = self.coefficients(level, own, mode, around, values)

        values[: len(basis)] = clip(rounded(basis @ values[: len(basis)], 14), 28)
        spectrum, dct = np.zeros_like(values), self.model[f"dct_{level}"]
        spectrum[self.model[f"frequencies_{level}"]] = values
        halfway = clip(rounded(spectrum.reshape(side, side) @ dct, 14), 28)
        height, width = self.samples[area].shape
        self.samples[area] = clip(mean + guided + rounded(dct.T @ halfway, 14)[:height, :width], 22)
        density = min((total << 8) >> (2 * level + 4), 2**24)
        cells[row : row + side // 4, column : column + side // 4] = mode, density, number, level, 1

    def coefficients(self, level, own, mode, around, values):
        stream, predicted, sizes = self.stream, values.copy(), np.zeros_like(values)
        tables = (self.model[f"{name}_{level}"][own] for name in ("order", "partners", "weights"))
        state = recent = count = total = 0
        for t, (component, partners, w) in enumerate(zip(*tables, strict=True)):
            within = (w[:12] @ sizes[partners] + w[12] * recent) >> 10
            outside = (w[13] * self.steps(abs(predicted[component])) + w[14:] @ around) >> 10
            shift = next((s for s in range(16) if (within + outside) >> s < 1536), 16)
            q, place = int(self.model["states"][state, 2]), bucket(2 * t) >> 1
            h = [bucket(each >> shift) >> 1 for each in (within, outside, recent)]
            rows = [
                ("scale", q, self.chroma, int(shift > 0), bucket((within + outside) >> shift)),
                ("parts", level, h[0], h[1]),
                ("place", mode, place),
                ("recent", level, self.chroma, h[2], place),
                ("count", level, min(bucket(count), 19), place),
            ]
            high = next((column for column in range(14) if not stream.decide(rows, column)), None)
            if high is None:
                e = next((e for e in range(24) if not stream.bit()), 24)
                high = 13 + 2**e + stream.plain(e)
            m, ended = (high << shift) | stream.plain(shift), False
            if m:
                sign, count, m = 1 - 2 * stream.bit(), count + 1, min(m, 2**28)
                ended = stream.decide(rows, 14 + (m > 1))
                values[component] += sign * min(rounded((2 * m - q) * self.step, 8), 2**28)
            total, sizes[t] = total + m, min(m << 8, 2**24)
            recent += (sizes[t] - recent) >> 3
            state = self.model["states"][state, m & 1]
            if ended:
                break
        return total


def filter_outputs(samples, cells, plane, step, model):
    name = "chroma" if plane else "luma"
    (stride, window), (height, width) = model[f"{name}_window"], samples.shape[1:]
    layers = [model[key] for key in sorted(model) if key.startswith(f"{name}_layer")]
    half, outputs = stride // 2, np.zeros((height + 2 * stride, width + 2 * stride), np.int64)
    for y, x in product(range(0, height + half, stride), range(0, width + half, stride)):
        rows, columns = np.indices((window, window)) + np.array([y, x])[:, None, None] - window // 2
        values = []
        for source in samples[[plane, 0] if plane else [0]]:
            others = sum(
                at(source, rows + a, columns + b) for a, b in ((-1, 0), (1, 0), (0, -1), (0, 1))
            )
            detail = rounded((4 * at(source, rows, columns) - others) * (2**41 // step), 30)
            values += np.clip(detail, -255, 255).ravel().tolist()
        corners = [
            at(cells[plane], (y + a) // 4, (x + b) // 4)
            for a, b in product((-half, half - 1), repeat=2)
        ]
        values += [2 * bucket(cell[1]) for cell in corners] + [16 * cell[3] for cell in corners]
        values += [32 * (place % (4 << corners[3][3]) == 0) for place in (y, x, y + 2, x + 2)]
        for layer in layers:
            sums = rounded(layer[:, :-1] @ values + (layer[:, -1] << 6), 9)
            values = np.clip(sums, -1023 if layer is layers[-1] else 0, 1023)
        if layers:
            outputs[y : y + stride, x : x + stride] = values.reshape(stride, stride)
    return outputs[half : half + height, half : half + width]


def read_chunks(data):
    file = io.BytesIO(data)
    while tag := file.read(1):
        yield tag, file.read(read_number(file))


def picture(header, chunks, arrays):
    """(H, W, channels) levels."""
    model = {name: array.astype(np.int64) for name, array in arrays.items()}
    height, width, kind, tall, wide, step = struct.unpack_from(">HHBBBI", header, 6)
    planes, dtype = (3 if kind & 7 > 2 else 1), np.dtype(">u2" if kind & 8 else "u1")
    layout = ">3H3B9h" if planes == 3 else ">HB"
    colors = struct.unpack_from(layout, header, 17)
    centers, gains, axes = colors[:planes], colors[planes : 2 * planes], colors[6:] or [2**14]

    samples = np.zeros((planes, height, width), np.int64)
    cells = np.zeros((planes, -(-height // 4), -(-width // 4), 5), np.int64)
    corners = product(range(0, height, 32 * tall), range(0, width, 32 * wide))
    for (y, x), chunk in zip(corners, [c for tag, c in chunks if tag == b"T"], strict=True):
        stream, guide = Stream(chunk, model), None
        for index in range(planes):
            part = samples[index, y : y + 32 * tall, x : x + 32 * wide]
            plane = Plane(stream, step, part.shape, guide)
            part[:], guide = plane.samples, guide or plane
            cells[index, y // 4 : y // 4 + 8 * tall, x // 4 : x // 4 + 8 * wide] = plane.cells

    filtered = [
        samples[plane]
        + rounded(filter_outputs(samples, cells, plane, step, model) * step * gain, 19)
        for plane, gain in enumerate(gains)
    ]
    mixed = rounded(np.stack(filtered, 2) @ np.reshape(axes, (planes, planes)).T, 18)
    pixels = np.clip(mixed + centers, 0, np.iinfo(dtype).max)
    if alpha := dict(chunks).get(b"A"):
        changes = np.frombuffer(zlib.decompress(alpha), dtype).reshape(height, width)
        pixels = np.dstack([pixels, changes.cumsum(0, np.int64)])
    return pixels.astype(dtype.newbyteorder("="))


def unpacked(data, dtype, shape):
    filters = [{"id": lzma.FILTER_LZMA2, "dict_size": 2**22}]
    raw = lzma.decompress(data, lzma.FORMAT_RAW, filters=filters)
    return np.frombuffer(raw, dtype).reshape(shape)


class Image:
    def __init__(self, header):
        file = io.BytesIO(header)
        kind, unused, _, self.slab, *self.part, count = (read_number(file) for _ in range(7))
        self.shape, self.axes = [read_number(file) for _ in range(count)], file.read().decode()
        self.dtype = np.dtype(["?", "u1", "i1", "u2", "i2"][kind])
        self.peak = [1, 255, 255, 65535, 65535][kind] - unused
        sizes = dict(zip(self.axes, self.shape, strict=True))
        self.page = sizes["h"], sizes["w"], sizes.get("c", 1)
        self.stack = [n for axis, n in zip(self.axes, self.shape, strict=True) if axis == "k"]
        self.pages = []

    def add_slab(self, chunks, arrays):
        """Returns the check that it should have."""
        shape = (min(self.slab, math.prod(self.stack) - len(self.pages)), *self.page)
        levels, found = np.zeros(shape, np.int64), dict(chunks)
        stored = f"<u{self.dtype.itemsize}"
        if b"Z" in found and self.dtype == bool:
            rows = unpacked(found[b"Z"], "u1", (*shape[:2], -1, shape[3]))
            levels[:] = np.unpackbits(rows, axis=2)[:, :, : shape[2]]
        elif b"Z" in found:
            levels[:] = unpacked(found[b"Z"], stored, shape)
        elif b"L" in found:
            starts = [index for index, (tag, _) in enumerate(chunks) if tag == b"L"]
            groups = [chunks[start:end] for start, end in pairwise([*starts, len(chunks)])]
            levels[0] = np.dstack([picture(own[0][1], own, arrays) for own in groups])
        else:
            (tall, wide), parts = self.part, [data for tag, data in chunks if tag == b"P"]
            corners = product(range(0, shape[1], tall), range(0, shape[2], wide))
            for (y, x), data in zip(corners, parts, strict=True):
                area = levels[:, y : y + tall, x : x + wide]
                area[:] = plain_predictive.part(data, area.shape)
        if b"R" in found:
            mask, values = np.split(unpacked(found[b"R"], "u1", -1), [-(-levels.size // 8)])
            levels.flat[np.flatnonzero(np.unpackbits(mask))] = values.view(stored)
        levels = np.minimum(levels, self.peak)
        self.pages += list(levels)
        return zlib.crc32(levels.astype(stored).tobytes()).to_bytes(4)

    def values(self):
        lowest = np.iinfo(self.dtype).min if self.dtype.kind == "i" else 0
        letters = [axis for axis in "hwc" if axis in self.axes]
        whole = np.reshape(self.pages, (*self.stack, *self.page[: len(letters)])) + lowest
        places = [self.axes.index(axis) for axis in letters]
        return np.moveaxis(whole, range(-len(letters), 0), places).astype(self.dtype)


def decode_all(data, arrays=None):
    """The images, and the check that each slab should have."""
    if data[4] == 1:
        end = 26 + (27 if data[19] & 7 > 2 else 3)
        pixels = picture(data[9:end], list(read_chunks(data[end:-4])), arrays)
        return [pixels[..., 0] if data[19] & 23 == 1 else pixels], []
    images, checks, slab = [], [], []
    for tag, chunk in read_chunks(data[11:-4]):
        if tag == b"I":
            images.append(Image(chunk))
        elif tag == b"C":
            checks.append(images[-1].add_slab(slab, arrays))
            slab = []
        else:
            slab.append((tag, chunk))
    return [image.values() for image in images], checks


def decode(data, arrays=None):
    return decode_all(data, arrays)[0][0]
