import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError
from tests.support.onnx_judge import check

raw = tf.raw_ops
X = np.arange(12).reshape(4, 3)


def stack(held, dtype, shape=-1):
    return raw.TensorListStack(input_handle=held, element_shape=shape, element_dtype=dtype)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "uint8", "bool", "str"])
def test_unset_items_read_as_zeros(dtype):
    def lists(x):
        typed, count = {"element_dtype": x.dtype}, tf.shape(x)[0]
        blank = raw.TensorListReserve(element_shape=-1, num_elements=count, **typed)
        one = raw.TensorListSetItem(input_handle=blank, index=1, item=x[0])
        again = raw.TensorListSetItem(input_handle=one, index=1, item=x)
        longer = raw.TensorListSetItem(
            input_handle=one, index=count + 1, item=x[1], resize_if_index_out_of_bounds=True
        )
        whole = raw.TensorListFromTensor(tensor=x, element_shape=[-1])
        shorter = raw.TensorListResize(input_handle=whole, size=1)
        regrown = raw.TensorListResize(input_handle=shorter, size=count)
        return (
            [stack(held, x.dtype) for held in (one, again, longer, shorter, regrown)],
            stack(blank, x.dtype, [2, 0]),
            raw.TensorListGetItem(input_handle=one, index=0, element_shape=-1, **typed),
            raw.TensorListGetItem(input_handle=one, index=0, element_shape=[5], **typed),
            raw.TensorListGather(input_handle=one, indices=[1, 0, 1], element_shape=[-1], **typed),
        )

    x = X.astype(dtype).astype(object) if dtype == "str" else X.astype(dtype)
    check(lists, x, shapes=[[None, None]], others=[[x[:2, :1]]])


def test_pushing_popping_and_scattering():
    def lists(x, indices):
        typed = {"element_dtype": x.dtype}
        empty = raw.EmptyTensorList(element_shape=[3], max_num_elements=-1, **typed)
        pushed = raw.TensorListPushBack(input_handle=empty, tensor=tf.reduce_sum(x, 0))
        twice = raw.TensorListPushBack(input_handle=pushed, tensor=[7.0, 8.0, 9.0])
        popped, last = raw.TensorListPopBack(input_handle=twice, element_shape=-1, **typed)
        given = {"tensor": x, "indices": indices}
        scattered = [
            raw.TensorListScatter(element_shape=[3], **given),
            raw.TensorListScatterV2(element_shape=[3], num_elements=7, **given),
            raw.TensorListScatterV2(element_shape=[3], num_elements=-1, **given),
            raw.TensorListScatterIntoExistingList(input_handle=twice, **given),
        ]
        return (
            [stack(held, x.dtype) for held in (empty, pushed, twice, popped, *scattered)],
            [
                raw.TensorListConcat(input_handle=held, element_shape=[3], **typed)
                for held in (empty, scattered[3])
            ],
            raw.TensorListElementShape(input_handle=twice, shape_type=tf.int64),
            last,
        )

    x, indices = X.astype(np.float32), np.int32([4, 0, 2, 3])
    others = [[x[:1], indices[1:2]], [x[:0], indices[:0]]]
    check(lists, x, indices, shapes=[[None, 3], [None]], others=others)


def test_a_list_of_lists_is_refused():
    def length(count, dtype):
        held = raw.TensorListReserve(element_shape=-1, num_elements=count, element_dtype=dtype)
        return raw.TensorListLength(input_handle=held)

    check(lambda count: length(count, tf.float32), np.int32(2))
    with pytest.raises(InvalidError, match="no lists of variant"):
        check(lambda count: length(count, tf.variant), np.int32(2))
