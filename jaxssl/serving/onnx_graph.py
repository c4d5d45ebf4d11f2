"""From a JAX function of one batch to an ONNX model, for the operations that classifiers use.

jax2onnx would do this, but its current releases need an older Orbax than runs are saved with.
"""

import string
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from jax.extend.core import Var
from onnx import helper, numpy_helper

from jaxssl.errors import UserError

_OPSET, _IR_VERSION = 18, 8
_SAME = "abs add and div erf exp log max min mul neg not or pow sign sqrt sub tanh"
_DIRECT = {name: name.capitalize() for name in _SAME.split()} | {
    "copy": "Identity",
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "lt": "Less",
    "logistic": "Sigmoid",
    "stop_gradient": "Identity",
}
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}
Value = Any  # The name of a result in the graph, or a constant array.


def to_onnx(function: Callable[[Any], Any], shape: Sequence[int], dtype: str) -> onnx.ModelProto:
    """Its input "x" takes any number of examples, and its output is "probabilities"."""
    (count,) = jax.export.symbolic_shape("n")
    traced = jax.make_jaxpr(function)(jax.ShapeDtypeStruct((count, *shape), dtype))
    graph = _Graph(count)
    (result,) = graph.call(traced, ["x"])
    graph.nodes.append(helper.make_node("Identity", [result], ["probabilities"]))
    classes = traced.out_avals[0].shape[1]
    ends = (
        [helper.make_tensor_value_info("x", _type(dtype), ["n", *shape])],
        [helper.make_tensor_value_info("probabilities", _type("float32"), ["n", classes])],
    )
    return helper.make_model(
        helper.make_graph(graph.nodes, "jaxssl", *ends, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )


def _integers(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


def _portable(dtype: Any) -> np.dtype:
    """Few runtimes compute in bfloat16."""
    return np.dtype(np.float32 if dtype == jnp.bfloat16 else dtype)


def _type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(_portable(dtype))


class _Graph:
    """Collects nodes. What does not depend on the input is computed now and stored."""

    def __init__(self, count: Any) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._symbol, self._count = count, self.node("Shape", "x", end=1)

    def node(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        output = f"v{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(kind, [*map(self._name, inputs)], [output], **attributes)
        )
        return output

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        array, name = np.asarray(value), f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array.astype(_portable(array.dtype)), name))
        return name

    def sizes(self, shape: Sequence[Any]) -> Value:
        """A shape, each of whose sizes is fixed or a multiple of the batch."""
        per_example = np.array([0 if isinstance(s, int) else s // self._symbol for s in shape])
        fixed = np.array([s if isinstance(s, int) else 0 for s in shape], np.int64)
        if not per_example.any():
            return fixed
        return self.node("Add", self.node("Mul", self._count, per_example.astype(np.int64)), fixed)

    def call(self, function: Any, inputs: Sequence[Value]) -> list[Value]:
        jaxpr = getattr(function, "jaxpr", function)
        known = dict(zip(jaxpr.invars, inputs, strict=True))
        known |= zip(jaxpr.constvars, getattr(function, "consts", ()), strict=True)

        def read(var: Any) -> Value:
            return known[var] if isinstance(var, Var) else np.asarray(var.val, var.aval.dtype)

        for equation in jaxpr.eqns:
            outputs = self._apply(equation, list(map(read, equation.invars)))
            outputs = outputs if equation.primitive.multiple_results else [outputs]
            known |= zip(equation.outvars, outputs, strict=True)
        return list(map(read, jaxpr.outvars))

    def _apply(self, equation: Any, x: list[Value]) -> Any:
        name, p = equation.primitive.name, equation.params
        if name in ("jit", "custom_jvp_call"):
            return self.call(p.get("jaxpr") or p["call_jaxpr"], x)
        if name == "scan":
            return self._unrolled(equation, x)
        sizes = (size for var in equation.outvars for size in var.aval.shape)
        if not any(isinstance(v, str) for v in x) and all(isinstance(s, int) for s in sizes):
            return equation.primitive.bind(*x, **p)
        if name in _DIRECT:
            return self.node(_DIRECT[name], *x)
        if name in _REDUCTIONS:
            return self.node(_REDUCTIONS[name], x[0], _integers(p["axes"]), keepdims=0)
        return self._composed(
            name, x, p, [v.aval for v in equation.invars], equation.outvars[0].aval
        )

    def _unrolled(self, equation: Any, x: list[Value]) -> list[Value]:
        """A scan over constant weights that gives out its carry alone."""
        body = equation.params["jaxpr"]
        stacked = [
            a.aval.ndim > b.ndim for a, b in zip(equation.invars, body.in_avals, strict=True)
        ]
        end = len(x) - sum(stacked)
        start = end - len(equation.outvars)
        carry = x[start:end]
        for i in range(equation.params["length"]):
            carry = self.call(body, [*x[:start], *carry, *(weights[i] for weights in x[end:])])
        return carry

    def _composed(self, name: str, x: list[Value], p: Any, given: list[Any], out: Any) -> Value:
        node = self.node
        match name:
            case "convert_element_type":
                return node("Cast", x[0], to=_type(out.dtype))
            case "rsqrt":
                return node("Reciprocal", node("Sqrt", x[0]))
            case "square":
                return node("Mul", x[0], x[0])
            case "is_finite":
                return node("Less", node("Abs", x[0]), np.float32(np.inf))
            case "select_n":
                return node("Where", x[0], x[2], x[1])
            case "reshape" | "squeeze":
                return node("Reshape", x[0], self.sizes(out.shape))
            case "transpose":
                return node("Transpose", x[0], perm=p["permutation"])
            case "concatenate":
                return node("Concat", *x, axis=p["dimension"])
            case "stack":
                return node(
                    "Concat",
                    *(node("Unsqueeze", v, _integers([p["axis"]])) for v in x),
                    axis=p["axis"],
                )
            case "broadcast_in_dim":
                placed = dict(zip(p["broadcast_dimensions"], given[0].shape, strict=True))
                ranked = node(
                    "Reshape", x[0], self.sizes([placed.get(i, 1) for i in range(out.ndim)])
                )
                return node("Expand", ranked, self.sizes(out.shape))
            case "slice":
                ends = self.sizes(p["start_indices"]), self.sizes(p["limit_indices"])
                strides = _integers(p["strides"] or [1] * out.ndim)
                return node("Slice", x[0], *ends, np.arange(out.ndim), strides)
            case "rev":
                back, far = (np.full(len(p["dimensions"]), i) for i in (-1, -(2**62)))
                return node("Slice", x[0], back, far, _integers(p["dimensions"]), back)
            case "pad" if not any(inner for *_, inner in p["padding_config"]):
                return node("Pad", x[0], _integers(p["padding_config"]).T[:2].ravel(), x[1])
            case "dot_general":
                return self._product(x, given, *p["dimension_numbers"])
            case "conv_general_dilated" if set(p["lhs_dilation"]) == {1}:
                order, kernel_order, out_order = p["dimension_numbers"]
                y = node(
                    "Conv",
                    node("Transpose", x[0], perm=order),
                    node("Transpose", x[1], perm=kernel_order),
                    strides=p["window_strides"],
                    pads=np.transpose(p["padding"]).ravel().tolist(),
                )
                return node("Transpose", y, perm=np.argsort(out_order).tolist())
            case "reduce_window_max" if p["window_dimensions"][2:] == (1, 1):
                window, strides = p["window_dimensions"][:2], p["window_strides"][:2]
                images = node("Transpose", x[0], perm=(2, 3, 0, 1))
                y = node("MaxPool", images, kernel_shape=window, strides=strides)
                return node("Transpose", y, perm=(2, 3, 0, 1))
        raise UserError(f"the ONNX export cannot express {name}.\nExport to StableHLO: FILE.zip.")

    def _product(self, x: list[Value], given: list[Any], summed: Any, shared: Any) -> Value:
        left = list(string.ascii_lowercase[: given[0].ndim])
        right = list(string.ascii_lowercase[given[0].ndim :][: given[1].ndim])
        for i, j in zip((*summed[0], *shared[0]), (*summed[1], *shared[1]), strict=True):
            right[j] = left[i]
        if len(right) == 2 and summed == ((len(left) - 1,), (0,)) and not shared[0]:
            return self.node("MatMul", *x)  # Runtimes are faster at this than at Einsum.
        free = [axis for axis in left + right if (left + right).count(axis) == 1]
        terms = left, right, [left[i] for i in shared[0]] + free
        return self.node("Einsum", *x, equation="{},{}->{}".format(*map("".join, terms)))
