"""Stage 3: the points that each camera observes, as sparse bit sets. The cost follows what the cameras see."""

import math
from typing import Any, NamedTuple

import numpy as np

from vgb_core.arrays import Array
from vgb_core.compiled import inline, kernel, map_blocks
from vgb_core.geometry.so3 import quat_to_matrix
from vgb_core.geometry.vectors import add, dot, norm, scale, sub, vec_at
from vgb_gen.simulate.boxes import CHUNK, STACK, BoxTree, build_tree, push_children
from vgb_gen.simulate.cameras import Cameras
from vgb_gen.simulate.keyed import Stream, mix_words
from vgb_gen.simulate.layout import Scene
from vgb_gen.simulate.machine import count_bits, lowest_bit
from vgb_gen.simulate.params import GraphParams
from vgb_gen.simulate.selection import BINS, keep_random, kth_smallest

MIN_DEPTH = 0.2
GRID_WIDTH, GRID_HEIGHT = 40, 30  # of the depth buffer


class Sight(NamedTuple):
    """Camera c observes, for k from start[c] up to start[c + 1], the lanes `mask[k]` of the chunk `chunk[k]`."""

    start: Array
    chunk: Array
    mask: Array


class Visibility(NamedTuple):
    """From here on a point is known by its position in `tree`."""

    tree: BoxTree
    salt: Array  # (P,) a random word for each point, from which its draws for each camera or pair are made
    sight: Sight
    n_visible: Array  # (n,)
    median_depth: Array  # (n,)


def observe(params: GraphParams, scene: Scene, cameras: Cameras, seed: int) -> Visibility:
    stream, tree, n = Stream(seed, "visibility"), build_tree(scene.cloud.points), params.n_nodes
    salt, words = stream.words(len(tree.order))[tree.order], stream.words(2 * n).reshape(n, 2)
    # A frame is the centre, and the camera's axes scaled so that the image is |x| < z, |y| < z.
    frames = np.concatenate([cameras.centers[:, None], quat_to_matrix(cameras.q_wc)], axis=1)
    frames[:, 1:3] *= 2 * cameras.focal[:, None, None] / np.array(params.image_size)[:, None]
    far = min(params.max_depth_factor * scene.radius, params.max_depth_abs)
    limits = far, math.cos(math.radians(params.max_incidence_deg)), 1 + params.zbuffer_tol, params.detection_prob
    cap = params.max_visible_per_camera
    entries, n_visible, median_depth = np.zeros(n + 1, np.int64), np.zeros(n, np.int32), np.zeros(n, np.float32)

    def block(lo: int, hi: int) -> tuple[Array, Array]:
        room, points = (hi - lo) * min(cap, len(tree.lanes)), len(salt) + 1  # pages never touched cost nothing
        chunk, mask = np.empty(room, np.uint32), np.empty(room, np.uint64)
        work = _Work(*(np.empty(size, dtype) for size, dtype in _work_arrays(points)))
        results = chunk, mask, entries[lo + 1 : hi + 1], n_visible[lo:hi], median_depth.view(np.uint32)[lo:hi]
        used = _observe(tree, salt, frames[lo:hi], words[lo:hi], limits, cap, work, *results)
        return chunk[:used].copy(), mask[:used].copy()

    chunk, mask = map(np.concatenate, zip(*map_blocks(block, n, 512), strict=True))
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
        mask, first = sight.mask[k] & dense[sight.chunk[k]], np.int64(sight.chunk[k]) * CHUNK
        while mask:
            points[np.uint64(count)] = first + lowest_bit(mask)
            mask &= mask - np.uint64(1)
            count += 1
    return count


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
    start, chunk, mask = sight
    for pair in range(len(i)):
        if pair == 0 or i[pair] != i[pair - 1]:
            toggle_points(sight, i[pair], dense)
        shared = 0
        for k in range(np.uint64(start[j[pair]]), np.uint64(start[j[pair] + 1])):
            shared += count_bits(mask[k] & dense[chunk[k]])
        counts[pair] = shared
        if pair + 1 < len(i) and i[pair] != i[pair + 1]:
            toggle_points(sight, i[pair], dense)


class _Work(NamedTuple):
    stack: Array
    lane_depth: Array  # the 32 bits of a float
    lane_cell: Array
    nearest: Array  # the depth buffer, likewise in bits
    items: Array  # a point in the low half and its depth's bits in the high half
    words: Array
    bins: Array


def _work_arrays(points: int) -> list[tuple[int, str]]:
    lanes = [(CHUNK, "u4"), (CHUNK, "u4")]
    return [(STACK, "i8"), *lanes, (GRID_WIDTH * GRID_HEIGHT, "u4"), (points, "i8"), (points, "u4"), (BINS, "i4")]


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
def _project_chunk(
    lanes: Array, chunk: int, frames: Array, c: int, far: float, min_cosine: float, depths: Array, cells: Array
) -> Any:
    """All 64 lanes at once: their depths and cells, and the mask of those in the image that face the camera."""
    center, right, down = _single(frames, c, 0), _single(frames, c, 1), _single(frames, c, 2)
    ahead, one, mask = _single(frames, c, 3), np.float32(1), np.uint64(0)
    for lane in range(CHUNK):
        ray = sub((lanes[chunk, 0, lane], lanes[chunk, 1, lane], lanes[chunk, 2, lane]), center)
        normal = lanes[chunk, 3, lane], lanes[chunk, 4, lane], lanes[chunk, 5, lane]
        depth = dot(ahead, ray)
        x, y, _ = scale((dot(right, ray), dot(down, ray), one), one / depth)
        seen = (depth > np.float32(MIN_DEPTH)) & (depth < np.float32(far)) & (abs(x) < one) & (abs(y) < one)
        seen &= -dot(normal, ray) >= np.float32(min_cosine) * norm(ray)
        column = min(np.int32((x + one) * np.float32(GRID_WIDTH / 2)), np.int32(GRID_WIDTH - 1))
        row = min(np.int32((y + one) * np.float32(GRID_HEIGHT / 2)), np.int32(GRID_HEIGHT - 1))
        depths[lane], cells[lane] = np.float32(depth).view(np.uint32), row * GRID_WIDTH + column
        mask |= np.uint64(seen) << np.uint64(lane)
    return mask


@kernel
def _points_in_view(tree: BoxTree, frames: Array, c: int, far: float, min_cosine: float, work: _Work) -> int:
    """List the points in the image that face the camera, with their cells in `words`, and fill the depth buffer."""
    stack, lane_depth, lane_cell, nearest, items, cells, _ = work
    for cell in range(len(nearest)):
        nearest[cell] = 0x7F000000
    stack[0], height, count = len(tree.boxes) - 1, 1, 0
    while height:
        height -= 1
        node = stack[height]
        if not _may_see(tree.boxes, node, frames, c, far, min_cosine):
            continue
        if node >= len(tree.lanes):
            height = push_children(tree.children, node - len(tree.lanes), stack, height)
            continue
        mask = _project_chunk(tree.lanes, node, frames, c, far, min_cosine, lane_depth, lane_cell)
        while mask:
            lane = lowest_bit(mask)
            mask &= mask - np.uint64(1)
            depth, cell = lane_depth[lane], lane_cell[lane]
            nearest[cell] = min(nearest[cell], depth)
            items[np.uint64(count)], cells[np.uint64(count)] = np.int64(depth) << 32 | node * CHUNK + lane, cell
            count += 1
    return count


@inline
def _as_float(word: Any) -> Any:
    return np.uint32(word).view(np.float32)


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
    far, min_cosine, depth_ratio, detection_prob = limits
    items, words, nearest, detection_limit, used = work.items, work.words, work.nearest, int(detection_prob * 2**32), 0
    for c in range(len(frames)):
        count, word = 0, camera_words[c, 0]
        for k in range(_points_in_view(tree, frames, c, far, min_cosine, work)):
            item = items[np.uint64(count)] = items[k]
            in_front = _as_float(item >> 32) <= _as_float(nearest[words[k]]) * np.float32(depth_ratio)
            count += in_front & (np.int64(mix_words(salt[np.uint32(item)], word)) < detection_limit)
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
