"""Build an ONNX graph from NumPy arrays."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

if TYPE_CHECKING:
    import onnx

ML = "ai.onnx.ml"

#: ONNX files are protocol buffers, which cannot be larger.
MAX_BYTES = 2**31 - 1


class Graph:
    """Each method that adds a node returns the name of its output."""

    def __init__(self, name: str, opset: int, ml_opset: int) -> None:
        from onnx import helper

        self.proto = helper.make_graph([], name, [], [])
        self.opset, self.ml_opset = opset, ml_opset
        self._names: set[str] = set()
        self._n_bytes = 0

    def input(self, name: str, dtype: DTypeLike, shape: list[int]) -> str:
        """Inputs are declared first, so that they keep their names."""
        self.proto.input.append(_describe(self._claim(name), dtype, shape))
        return name

    def output(self, name: str, source: str, dtype: DTypeLike, shape: list[int]) -> None:
        self.add("Identity", source)
        name = self.proto.node[-1].output[0] = self._claim(name)
        self.proto.output.append(_describe(name, dtype, shape))

    def add(self, operator: str, *inputs: str | NDArray, **attributes: Any) -> str:
        """Its inputs are earlier outputs, or constants."""
        from onnx import helper

        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = self._claim(f"{operator}_{len(self.proto.node)}")
        self.proto.node.append(helper.make_node(operator, names, [output], output, **attributes))
        return output

    def add_ml(self, operator: str, source: str, arrays: dict[str, NDArray], **others: Any) -> str:
        """A node of the ML domain. float64 and uint8 arrays become tensors, and the rest lists."""
        from onnx import AttributeProto, helper, numpy_helper

        output = self.add(operator, source, domain=ML, **others)
        attributes = self.proto.node[-1].attribute
        for name, array in arrays.items():
            if array.dtype in (np.float64, np.uint8):
                attributes.append(helper.make_attribute(name, numpy_helper.from_array(array)))
            # make_attribute would check the type of each of millions of items.
            elif array.dtype == np.float32:
                attributes.add(name=name, type=AttributeProto.FLOATS, floats=array.tolist())
            elif array.dtype.kind in "SO":
                attributes.add(name=name, type=AttributeProto.STRINGS, strings=array.tolist())
            else:
                attributes.add(name=name, type=AttributeProto.INTS, ints=array.astype(int).tolist())
        return output

    def cast(self, source: str, dtype: DTypeLike) -> str:
        from onnx import helper

        return self.add("Cast", source, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reserve(self, n_bytes: int) -> None:
        """Refuse a graph that would be too large, before it is built."""
        self._n_bytes += n_bytes
        if self._n_bytes > MAX_BYTES:
            raise ValueError(
                "The model is too large for ONNX, whose files cannot exceed 2 GB. Fit fewer "
                "trees, or smaller ones with min_samples_leaf."
            )

    def model(self) -> "onnx.ModelProto":
        from onnx import helper

        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(ML, self.ml_opset)]
        return helper.make_model_gen_version(
            self.proto, opset_imports=opsets, producer_name="graftwood"
        )

    def _constant(self, array: NDArray) -> str:
        from onnx import numpy_helper

        self.reserve(array.nbytes)
        name = self._claim(f"constant_{len(self.proto.initializer)}")
        self.proto.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _claim(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name


def _describe(name: str, dtype: DTypeLike, shape: list[int]) -> "onnx.ValueInfoProto":
    from onnx import helper

    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["n_rows", *shape])
