"""Shapes, slices, gathers and blocks, with fixed and with free sizes."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support.onnx_judge import check

pytestmark = pytest.mark.slow
raw = tf.raw_ops


def numbered(*shape, dtype="float32"):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def ints(*values):
    return np.array(values, "int32")


X, EMPTY = numbered(2, 3, 4), numbered(0, 3, 4)
MOVES = {
    "shape": lambda x: [tf.shape(x, "int64"), *tf.shape_n([x, x[:, 0]]), tf.size(x), tf.rank(x)],
    "reshape": lambda x: [tf.reshape(x, [-1, 6]), tf.reshape(x, [4, tf.shape(x)[0], 3])],
    "squeeze": lambda x: [tf.squeeze(tf.expand_dims(x, -2), -2), tf.squeeze(x[:, :1])],
    "transpose": lambda x: tf.transpose(x, [2, 0, 1]),
    "repeat": lambda x: [tf.tile(x, [2, 0, 1]), tf.tile(x, [1, 2, 2]), tf.repeat(x, [2, 0, 1], 1)],
    "broadcast": lambda x: [tf.broadcast_to(x[:, :1], tf.shape(x)), raw.ZerosLike(x=x)],
    "ranges": lambda x: [x[1:, ::2], x[::-1, -2:], x[:, 9:], x[..., 9:-9:-2], x[:, -9::-1]],
    "indices": lambda x: [x[:, -1, 2], x[None, ..., 1, None], x[:, None, 0, ::-1], x[..., 1, -1]],
    "slice": lambda x: [tf.slice(x, [0, 1, 4], [-1, 2, 0]), tf.slice(x, [0, 0, 1], [-1, -1, 2])],
    "join": lambda x: [tf.concat([x, x[..., 4:], x], -1), tf.stack([x, x], -2), tf.stack([x])],
    "split": lambda x: [tf.split(x, 2, -1), tf.split(x, [1, -1, 0], 1), tf.unstack(x, 3, -2)],
    "pad": lambda x: tf.pad(x, [[1, 0], [0, 2], [1, 1]]),
    "reverse": lambda x: [tf.reverse(x, [-1, 0]), tf.roll(x, [1, -5, 1], [0, -1, 2])],
    "gather": lambda x: [tf.gather(x, [[2, 0]], axis=-2), tf.gather(x, ints(), axis=2)],
    "partition": lambda x: tf.dynamic_partition(x, tf.range(tf.shape(x)[0]) * 2 % 3, 3),
    "mask": lambda x: tf.boolean_mask(x, [True, False, True], axis=1),
}


@pytest.mark.parametrize("name", MOVES)
def test_elements_move_as_in_tensorflow(name):
    check(MOVES[name], X, others=[[EMPTY], [numbered(3, 3, 4)]])


@pytest.mark.parametrize("dtype", ["bool", "int8", "int16", "int64", "float16", "float64"])
def test_elements_of_any_dtype_move(dtype):
    x = (X % 5).astype(dtype)
    ops = "Shape ShapeN Reshape Squeeze ExpandDims Transpose Tile BroadcastTo StridedSlice Slice "
    ops += "ConcatV2 Pack Unpack Split SplitV Pad ReverseV2 Roll GatherV2 DynamicPartition"
    check(lambda x: [move(x) for move in MOVES.values()], x, shapes=[[None, 3, 4]], ops=ops)


def test_strings_move():
    moves = [move for name, move in MOVES.items() if name != "pad"]
    check(lambda x: [move(x) for move in moves], X.astype("S").astype(object), shapes=[X.shape])


def test_an_empty_tensor_of_fixed_size_moves():
    moves = [move for name, move in MOVES.items() if name != "repeat"]
    check(lambda x: [move(x) for move in moves], EMPTY, shapes=[EMPTY.shape])


def test_a_scalar_whose_rank_is_not_known():
    def moved(x):
        none, pads = ints(), ints().reshape(0, 2)
        same = [tf.slice(x, none, none), tf.tile(x, none), tf.reverse(x, none), tf.pad(x, pads)]
        made = [tf.stack([x, x], -1), tf.one_hot(x, 3, axis=0), tf.range(x), tf.rank(x)]
        return [same, tf.pad(x, pads, "REFLECT"), made, raw.Bucketize(input=x, boundaries=[1])]

    check(moved, np.int32(2), shapes=[None])


def test_slice_bounds_may_be_inputs():
    def slices(x, start, end, step):
        return [x[start:end:step], x[start::step], x[:end:step], x[::step], x[start:end:-1]]

    bounds = [-9, -5, -1, 0, 2, 5, 2**31 - 1]
    cases = [[numbered(5), *ints(i, j, k)] for i in bounds for j in bounds for k in (-2, -1, 3)]
    check(slices, *cases[0], shapes=[[None], [], [], []], others=cases)


def test_sizes_may_be_inputs():
    def sized(x, n):
        return [
            tf.reshape(x[:, :n], [n, tf.shape(x)[0], 4]),
            tf.slice(x, [0, n, 0], [-1, 3 - n, n]),
            tf.split(x, [n, -1], 1),
            tf.pad(x, [[0, n], [n, 0], [0, 0]], constant_values=x[0, 0, 1]),
            tf.fill([n, 2], x[0, 0, 1]),
            tf.tile(x, [n, 1, 1]),
            tf.roll(x, n, 1),
            x[:, n],
            tf.eye(n, 3, [2]),
            tf.sequence_mask([n, 1]),
            raw.OnesLike(x=x[:n]),
            raw.Empty(shape=[n], dtype="int32", init=True),
        ]

    check(sized, X, np.int32(2), others=[[X, np.int32(0)]], ops="Fill PadV2")


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC"])
def test_mirror_pad(mode):
    def padded(x, pads):
        return [tf.pad(x, [[0, 0], [2, 1], [0, 3]], mode), tf.pad(x, pads, mode)]

    pads = ints([0, 0], [1, 2], [3, 0])
    check(
        padded,
        X.astype("int64"),
        pads,
        others=[[numbered(1, 4, 5, dtype="int64"), pads]],
        ops="MirrorPad",
    )


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_range(dtype):
    cases = [(3, 18, 3), (3, -4, -2), (2, 2, 1)]
    cases += (
        [] if dtype == "int32" else [(0, 1, 0.1), (0.3, 0.9, 0.3), (1, 1.3, 0.1), (0.1, 2, 0.1)]
    )
    check(tf.range, *np.array(cases[0], dtype), others=np.array(cases, dtype), ops="Range")


def test_lin_space():
    cases = [[np.float32(-1), np.float32(2.5), np.int32(count)] for count in (1, 2, 7)]
    check(lambda a, z, n: raw.LinSpace(start=a, stop=z, num=n), *cases[0], others=cases)


def test_arithmetic_on_shapes():
    def sizes(one, other):
        offsets = raw.ConcatOffset(concat_dim=-1, shape=[one, one, one])
        return [tf.broadcast_dynamic_shape(one, other), offsets]

    check(sizes, ints(2, 1, 1), ints(0, 4), others=[[ints(3), ints(2, 1)]], ops="BroadcastArgs")


def test_one_hot_turns_all_off_for_an_index_out_of_range():
    def one_hots(x):
        return [tf.one_hot(x, 3), tf.one_hot(x, 3, 5, -1, 0), tf.one_hot(x, 2, True, False, 1)]

    check(one_hots, ints([0, -1], [2, 3]), others=[[numbered(0, 2, dtype="int32")]], ops="OneHot")


def test_reverse_sequence():
    def turned(x, lengths):
        return raw.ReverseSequence(input=x, seq_lengths=lengths, seq_dim=0, batch_dim=2)

    check(turned, numbered(3, 2, 4), ints(0, 1, 2, 3))


def test_the_older_ops():
    def older(x):
        return [
            raw.Concat(concat_dim=1, values=[x, x]),
            raw.Reverse(tensor=x, dims=[True, False, True]),
            raw.ConjugateTranspose(x=x, perm=[1, 2, 0]),
            raw.ParallelConcat(values=[x[:1], x[1:]], shape=X.shape),
            [raw.Size(input=x), raw.Rank(input=x)],
        ]

    check(older, X, shapes=[X.shape])


def test_gathers_with_batches_and_coordinates():
    def gathers(x, at):
        return [
            raw.GatherV2(params=x, indices=at, axis=1, batch_dims=1),
            raw.GatherV2(params=x, indices=at, axis=-1, batch_dims=-1),
            raw.Gather(params=x, indices=at),
            tf.gather_nd(x, at),
            tf.gather_nd(x, at[:, :1]),
            tf.gather_nd(x, at[:, :0]),
            tf.gather_nd(x, at, batch_dims=1),
        ]

    at = ints([1, 0], [0, 1])
    check(
        gathers,
        X,
        at,
        shapes=[[None, 3, 4], [None, 2]],
        others=[[X[:1], at[:1] * 0]],
        ops="GatherNd",
    )


def test_where():
    def chosen(x):
        on = x > 3
        picks = [tf.where(on, x, 0.0), tf.compat.v1.where(on[:, 0, 0], x, -x)]
        return [picks, tf.where(on), tf.where(x)]

    check(chosen, X, others=[[EMPTY], [X * np.nan]], ops="Where SelectV2")


def test_a_vector_of_conditions_picks_rows_whatever_the_rank():
    cases = [[X > 3, X], [[True, False], X], [True, X], [False, X[0, 0, 1]]]
    check(
        lambda on, x: raw.Select(condition=on, x=x, y=-x),
        *cases[0],
        shapes=[None, None],
        others=cases,
    )


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint8"])
def test_blocks(dtype):
    def blocks(x):
        edges = [[1, 1], [0, 2]]
        batched = [tf.space_to_batch(x, [2, 4], edges), tf.space_to_batch(x, [3], [[2, 0]])]
        return [
            batched,
            tf.batch_to_space(batched[0], [2, 4], [[0, 1], [2, 1]]),
            raw.BatchToSpace(
                input=raw.SpaceToBatch(input=x, paddings=edges, block_size=2),
                crops=[[0, 0], [1, 0]],
                block_size=2,
            ),
            tf.nn.space_to_depth(x, 2),
            tf.nn.depth_to_space(x, 2),
        ]

    x, other = numbered(2, 4, 2, 8, dtype=dtype), numbered(1, 4, 6, 8, dtype=dtype)
    check(
        blocks, x, others=[[other]], ops="SpaceToBatchND BatchToSpaceND SpaceToDepth DepthToSpace"
    )


@pytest.mark.parametrize("step", [-1, -2])
def test_gathering_by_a_range_that_counts_down(step):
    def backwards(x):
        return tf.gather(x, tf.range(tf.shape(x)[1] - 1, -1, step), axis=1)

    x = np.arange(8, dtype="float32").reshape(2, 4)
    check(backwards, x, others=[[x[:, :1]], [x[:, :0]]])
