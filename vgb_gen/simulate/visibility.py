"""Stage 3: the points that each camera observes, as sparse bit sets. The cost follows what the cameras see."""

import math
from typing import Any, NamedTuple

import numpy as np

from vgb_core.arrays import Array
from vgb_core.compiled import inline, join_blocks, kernel, map_blocks
from vgb_core.geometry.so3 import quat_to_matrix
from vgb_core.geometry.vectors import add, dot, norm, sub, vec_at
from vgb_gen.simulate.boxes import CHUNK, STACK, BoxTree, build_tree, push_children
from vgb_gen.simulate.cameras import Cameras
from vgb_gen.simulate.keyed import Stream, mix_words
from vgb_gen.simulate.layout import Scene
from vgb_gen.simulate.machine import count_bits, lowest_bit
from vgb_gen.simulate.params import GraphParams
from vgb_gen.simulate.selection import BINS, keep_random, kth_smallest

MIN_DEPTH = 0.2
GRID_WIDTH, GRID_HEIGHT = 40, 30  # of the depth buffer
_CELLS = GRID_WIDTH * GRID_HEIGHT


class Sight(NamedTuple):
    """Camera c observes, for k from start[c] up to start[c + 1], the lanes `mask[k]` of the chunk `chunk[k]`."""

    start: Array
    chunk: Array
    mask: Array


class Visibility(NamedTuple):
    """From here on a point is known by its position in `tree`."""

    tree: BoxTree
    salt: Array  # a random word for each point, from which its draws for each camera or pair are made
    sight: Sight
    n_visible: Array  # (n,)
    median_depth: Array  # (n,)


def observe(params: GraphParams, scene: Scene, cameras: Cameras, seed: int) -> Visibility:
    stream, tree, n = Stream(seed, "visibility"), build_tree(scene.cloud.points, 3), params.n_nodes
    salt, words = stream.words(len(tree.lanes) * CHUNK), stream.words(2 * n).reshape(n, 2)
    # A frame is the centre, and the camera's axes scaled so that the image is |x| < z, |y| < z.
    frames = np.concatenate([cameras.centers[:, None], quat_to_matrix(cameras.q_wc)], axis=1)
    frames[:, 1:3] *= 2 * cameras.focal[:, None, None] / np.array(params.image_size)[:, None]
    far = min(params.max_depth_factor * scene.radius, params.max_depth_abs)
    limits = far, math.cos(math.radians(params.max_incidence_deg)), 1 + params.zbuffer_tol, params.detection_prob
    cap = params.max_visible_per_camera
    entries, n_visible, median_depth = np.zeros(n + 1, np.int64), np.zeros(n, np.int32), np.zeros(n, np.float32)

    def block(lo: int, hi: int) -> tuple[Array, Array]:
        room, work = (hi - lo) * min(cap, len(tree.lanes)), _empty_work(len(tree.lanes))
        chunk, mask = np.empty(room, np.uint32), np.empty(room, np.uint64)
        results = chunk, mask, entries[lo + 1 : hi + 1], n_visible[lo:hi], median_depth.view(np.uint32)[lo:hi]
        used = _observe(tree, salt, frames[lo:hi], words[lo:hi], limits, cap, work, *results)
        return chunk[:used].copy(), mask[:used].copy()

    chunk, mask = join_blocks(block, n, 512)
    return Visibility(tree, salt, Sight(np.cumsum(entries), chunk, mask), n_visible, median_depth.astype(float))


def point_set(members: Array) -> Array:
    """The dense bit set, one word for each chunk, of a boolean for each point."""
    words = np.zeros(-(-len(members) // CHUNK) * 8, np.uint8)
    words[: -(-len(members) // 8)] = np.packbits(members, bitorder="little")
    return words.view(np.uint64)


@inline
def toggle_points(sight: Sight, camera: int, dense: Array) -> None:
    """Put the camera's points into an empty dense bit set, or take them out again."""
    for k in range(sight.start[camera], sight.start[camera + 1]):
        dense[sight.chunk[np.uint64(k)]] ^= sight.mask[np.uint64(k)]


@kernel
def list_points(sight: Sight, camera: int, dense: Array, points: Array) -> int:
    """Write down the points of the dense bit set that the camera observes, and return their number."""
    count = 0
    for k in range(sight.start[camera], sight.start[camera + 1]):
        count = _list_lanes(sight.chunk[k], sight.mask[k] & dense[sight.chunk[k]], points, count)
    return count


@kernel
def sample_points(
    visibility: Visibility, camera: int, dense: Array, limit: int, word: Any, points: Array, words: Array, bins: Array
) -> int:
    """Like `list_points` followed by `keep_random`, but it first drops, 64 at a time, the points with no chance."""
    sight, count = visibility.sight, 0
    share = min((limit + 4 * math.sqrt(limit) + 4) / max(_count_points(sight, camera, dense), 1), 1.0)
    for k in range(sight.start[camera], sight.start[camera + 1]):
        mask = sight.mask[k] & dense[sight.chunk[k]]
        if mask:
            mask &= _lucky_lanes(visibility.salt, sight.chunk[k], word, share)
            count = _list_lanes(sight.chunk[k], mask, points, count)
    if count < limit and share < 1.0:  # four deviations of bad luck
        count = list_points(sight, camera, dense, points)
    return keep_random(points, count, limit, visibility.salt, word, words, bins)


@inline
def _list_lanes(chunk: int, mask: Any, points: Array, count: int) -> int:
    while mask:
        points[np.uint64(count)] = np.int64(chunk) * CHUNK + lowest_bit(mask)
        mask &= mask - np.uint64(1)
        count += 1
    return count


@inline
def _count_points(sight: Sight, camera: int, dense: Array) -> int:
    count = 0
    for k in range(np.uint64(sight.start[camera]), np.uint64(sight.start[camera + 1])):
        count += count_bits(sight.mask[k] & dense[sight.chunk[k]])
    return count


@inline
def _lucky_lanes(salt: Array, chunk: int, word: Any, probability: float) -> Any:
    limit, mask = np.uint32(probability * (2**32 - 1)), np.uint64(0)
    for half in (0, 32):  # 32-bit masks let twice as many lanes into a vector
        part = np.uint32(0)
        for bit in range(32):
            lucky = mix_words(salt[np.uint64(np.int64(chunk) * CHUNK + half + bit)], word) <= limit
            part = np.uint32(part | np.uint32(np.uint32(lucky) << np.uint32(bit)))
        mask |= np.uint64(part) << np.uint64(half)
    return mask


def covisible_counts(visibility: Visibility, i: Array, j: Array) -> Array:
    """How many points both cameras of each pair observe. It is fastest with the pairs sorted by i."""
    counts = np.empty(len(i), np.int32)

    def block(lo: int, hi: int) -> None:
        dense = np.zeros(len(visibility.tree.lanes), np.uint64)
        _count_covisible(visibility.sight, i[lo:hi], j[lo:hi], dense, counts[lo:hi])

    map_blocks(block, len(i), 100_000)
    return counts


@kernel
def _count_covisible(sight: Sight, i: Array, j: Array, dense: Array, counts: Array) -> None:
    for pair in range(len(i)):
        if pair == 0 or i[pair] != i[pair - 1]:
            toggle_points(sight, i[pair], dense)
        counts[pair] = _count_points(sight, j[pair], dense)
        if pair + 1 < len(i) and i[pair] != i[pair + 1]:
            toggle_points(sight, i[pair], dense)


class _Work(NamedTuple):
    """A row of `depth` and `cell` belongs to a chunk in view. Depths are kept as their bits, which sort alike."""

    stack: Array
    nearest: Array  # the depth buffer, then a spare cell for each lane, where points out of view go
    depth: Array
    cell: Array
    chunk: Array
    items: Array  # a point in the low half and its depth in the high half
    words: Array
    bins: Array


def _empty_work(chunks: int) -> _Work:
    """Room for the whole scene: pages that are never touched cost nothing."""
    nearest, (depth, cell) = np.empty(_CELLS + CHUNK, np.uint32), np.empty((2, chunks, CHUNK), np.uint32)
    lists = np.empty(chunks, np.int64), np.empty(chunks * CHUNK, np.int64), np.empty(chunks * CHUNK, np.uint32)
    return _Work(np.empty(STACK, np.int64), nearest, depth, cell, *lists, np.empty(BINS, np.int32))


@inline
def _may_see(boxes: Array, node: int, frames: Array, c: int, far: float, min_cosine: float) -> bool:
    """False only if no point of the box can be in the image, near enough and facing the camera."""
    middle = boxes[node, 0], boxes[node, 1], boxes[node, 2]
    offset = sub(middle, (frames[c, 0, 0], frames[c, 0, 1], frames[c, 0, 2]))
    slack = 1e-3 + 1e-6 * norm(middle)  # points are tested in single precision
    half = boxes[node, 6] + slack, boxes[node, 7] + slack, boxes[node, 8] + slack
    right, down, ahead = vec_at(frames[c], 1), vec_at(frames[c], 2), vec_at(frames[c], 3)
    inside = dot(ahead, offset) - dot(_absolute(ahead), half) < far
    for side in (add(ahead, right), sub(ahead, right), add(ahead, down), sub(ahead, down)):
        inside &= dot(side, offset) + dot(_absolute(side), half) > 0.0
    normal, spread = (
        (boxes[node, 3], boxes[node, 4], boxes[node, 5]),
        (boxes[node, 9], boxes[node, 10], boxes[node, 11]),
    )
    facing = dot(add(_absolute(normal), spread), half) + dot(spread, _absolute(offset)) - dot(normal, offset)
    gap = sub(_absolute(offset), half)
    distance = 0.5 * norm(add(gap, _absolute(gap)))
    return inside & ((facing >= min_cosine * distance) | (min_cosine < 0.0))


@inline
def _absolute(v: Any) -> Any:
    return abs(v[0]), abs(v[1]), abs(v[2])


@inline
def _single(frames: Array, c: int, row: int) -> Any:
    return np.float32(frames[c, row, 0]), np.float32(frames[c, row, 1]), np.float32(frames[c, row, 2])


@inline
def _as_float(word: Any) -> Any:
    return np.uint32(word).view(np.float32)


@kernel
def _project(tree: BoxTree, frames: Array, c: int, far: float, min_cosine: float, work: _Work) -> int:
    """Find the chunks that may be in view, and the depth and cell of each lane. Return the number of chunks."""
    center, right, down, ahead = (
        _single(frames, c, 0),
        _single(frames, c, 1),
        _single(frames, c, 2),
        _single(frames, c, 3),
    )
    lanes, one, stack = tree.lanes, np.float32(1), work.stack
    stack[0], height, found = len(tree.boxes) - 1, 1, 0
    while height:
        height -= 1
        node = stack[height]
        if not _may_see(tree.boxes, node, frames, c, far, min_cosine):
            continue
        if node >= len(lanes):
            height = push_children(tree.children, node - len(lanes), stack, height)
            continue
        in_view = False
        for lane in range(CHUNK):
            ray = sub((lanes[node, 0, lane], lanes[node, 1, lane], lanes[node, 2, lane]), center)
            normal, depth = (lanes[node, 3, lane], lanes[node, 4, lane], lanes[node, 5, lane]), dot(ahead, ray)
            x, y = dot(right, ray) * (one / depth), dot(down, ray) * (one / depth)
            seen = (depth > np.float32(MIN_DEPTH)) & (depth < np.float32(far)) & (abs(x) < one) & (abs(y) < one)
            seen &= -dot(normal, ray) >= np.float32(min_cosine) * norm(ray)
            column = np.int32(min((x + one) * np.float32(GRID_WIDTH / 2), np.float32(GRID_WIDTH - 1)))
            row = np.int32(min((y + one) * np.float32(GRID_HEIGHT / 2), np.float32(GRID_HEIGHT - 1)))
            work.depth[found, lane] = np.float32(depth).view(np.uint32)
            work.cell[found, lane] = np.uint32(row * GRID_WIDTH + column) if seen else np.uint32(_CELLS + lane)
            in_view |= seen
        work.chunk[found] = node
        found += in_view
    return found


@kernel
def _list_detected(salt: Array, word: Any, found: int, depth_ratio: float, detection_prob: float, work: _Work) -> int:
    """Fill the depth buffer, and list in `work.items` the points near its front that the detector finds."""
    nearest, depth, cell, front, count = work.nearest, work.depth, work.cell, work.words, 0
    for k in range(len(nearest)):
        nearest[k] = 0x7F000000
    for k in range(found):
        for lane in range(CHUNK):
            nearest[cell[k, lane]] = min(nearest[cell[k, lane]], depth[k, lane])
    for k in range(found):
        for lane in range(CHUNK):
            front[lane] = nearest[cell[k, lane]]
        first, mask = work.chunk[k] * CHUNK, np.uint64(0)
        for lane in range(CHUNK):
            in_front = _as_float(depth[k, lane]) <= _as_float(front[lane]) * np.float32(depth_ratio)
            mask |= np.uint64(in_front & (cell[k, lane] < _CELLS)) << np.uint64(lane)
        mask &= _lucky_lanes(salt, work.chunk[k], word, detection_prob)
        while mask:
            chosen = lowest_bit(mask)
            work.items[np.uint64(count)] = np.int64(depth[k, chosen]) << 32 | first + chosen
            mask &= mask - np.uint64(1)
            count += 1
    return count


@kernel
def _observe(
    tree: BoxTree,
    salt: Array,
    frames: Array,
    camera_words: Array,
    limits: tuple[float, float, float, float],
    cap: int,
    work: _Work,
    chunk: Array,
    mask: Array,
    entries: Array,
    n_visible: Array,
    median_depth: Array,
) -> int:
    (far, min_cosine, depth_ratio, detection_prob), items, words, used = limits, work.items, work.words, 0
    for c in range(len(frames)):
        found = _project(tree, frames, c, far, min_cosine, work)
        count = _list_detected(salt, camera_words[c, 0], found, depth_ratio, detection_prob, work)
        count = n_visible[c] = keep_random(items, count, cap, salt, camera_words[c, 1], words, work.bins)
        first, current, lanes = used, -1, np.uint64(0)
        for k in range(count):
            point, words[k] = items[k] & 0xFFFFFFFF, items[k] >> 32
            if point >> 6 != current:
                current, lanes, chunk[used] = point >> 6, np.uint64(0), point >> 6
                used += 1
            lanes |= np.uint64(1) << np.uint64(point & 63)
            mask[np.uint64(used - 1)] = lanes
        entries[c] = used - first
        if count:
            median_depth[c] = kth_smallest(words, count, count // 2, work.bins)
    return used
