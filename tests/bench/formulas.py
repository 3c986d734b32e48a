"""The operations of the verdicts benchmark. Each is one formula, in the terms of an Arithmetic `m`.

Its inputs are named by letters: x and g are [rows, columns], w and b are [columns], a is [columns, other],
q, k, v and o are [heads, length, depth], and t is a one-hot x. `own` is PyTorch's version, if it has one.
"""

from typing import NamedTuple


class Operation(NamedTuple):
    name: str
    inputs: str
    formula: object
    own: object = None
    dtype: str = None  # of the result, if it is not that of the inputs


def mean(m, x):
    return m.sum(x) / m.count(x.shape[-1])


def variance(m, x):
    d = x - mean(m, x)
    return mean(m, d * d)


def softmax(m, x):
    e = m.exp(x - m.max(x))
    return e / m.sum(e)


def logsumexp(m, x):
    return m.max(x) + m.log(m.sum(m.exp(x - m.max(x))))


def sigmoid(m, x):
    return 1 / (1 + m.exp(-x))


def rstd(m, squares):
    return 1 / m.sqrt(squares + m.epsilon(1e-5))


def normed(m, x):
    return (x - mean(m, x)) * rstd(m, variance(m, x))


def layer_norm_dx(m, x, w, g):
    n, gw = normed(m, x), g * w
    return (gw - mean(m, gw) - n * mean(m, gw * n)) * rstd(m, variance(m, x))


def rms_norm_dx(m, x, w, g):
    r = rstd(m, mean(m, x * x))
    return (g * w - x * r * mean(m, g * w * x * r)) * r


def softmax_dx(m, x, g):
    p = softmax(m, x)
    return p * (g - m.sum(g * p))


def weights(m, q, k, causal):
    s = m.matmul(q, m.transpose(k)) * q.shape[-1] ** -0.5
    return softmax(m, m.causal(s) if causal else s)


def score_gradient(m, q, k, v, o):
    p, dp = weights(m, q, k, True), m.matmul(o, m.transpose(v))
    return p * (dp - m.sum(dp * p)) * q.shape[-1] ** -0.5


def gelu(m, x):
    return x * sigmoid(m, 1.5957691216057308 * (x + 0.044715 * x * x * x))


def gradient(function, place):
    """PyTorch's, of `function` at all inputs but the last, which is the result's own gradient."""

    def own(F, *inputs):
        leaves = [each.detach().requires_grad_() for each in inputs[:-1]]
        function(F, *leaves).backward(inputs[-1])
        return leaves[place].grad

    return own


def sdpa(F, q, k, v, causal=True):
    return F.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=causal)[0]


def own_cross_entropy_dx(F, x, t):
    leaf = x.detach().requires_grad_()
    F.cross_entropy(leaf, t.argmax(-1), reduction="sum").backward()
    return leaf.grad


def own_layer_norm(F, x, w, b=None):
    return F.layer_norm(x, x.shape[-1:], w, b, 1e-5)


def own_rms_norm(F, x, w):
    return F.rms_norm(x, x.shape[-1:], w, 1e-5)


O = Operation  # noqa: E741
OPERATIONS = [
    O("sum", "x", lambda m, x: m.sum(x), lambda F, x: x.sum(-1, keepdim=True)),
    O("column sum", "x", lambda m, x: m.sum(m.transpose(x))),
    O("mean", "x", mean, lambda F, x: x.mean(-1, keepdim=True)),
    O("variance", "x", variance, lambda F, x: x.var(-1, correction=0, keepdim=True)),
    O("dot", "xg", lambda m, x, g: m.sum(x * g)),
    O("length", "x", lambda m, x: m.sqrt(m.sum(x * x)), lambda F, x: x.norm(dim=-1, keepdim=True)),
    O("largest product", "xg", lambda m, x, g: m.max(x * g)),
    O("logsumexp", "x", logsumexp, lambda F, x: x.logsumexp(-1, keepdim=True)),
    O("softmax", "x", softmax, lambda F, x: x.softmax(-1)),
    O("log softmax", "x", lambda m, x: x - logsumexp(m, x), lambda F, x: x.log_softmax(-1)),
    O("layer norm", "xwb", lambda m, x, w, b: normed(m, x) * w + b, own_layer_norm),
    O("RMS norm", "xw", lambda m, x, w: x * rstd(m, mean(m, x * x)) * w, own_rms_norm),
    O("batch norm", "x", lambda m, x: m.transpose(normed(m, m.transpose(x)))),
    O("unit length", "x", lambda m, x: x / m.sqrt(m.sum(x * x)), lambda F, x: F.normalize(x, dim=-1)),
    O("prefix sum", "x", lambda m, x: m.cumsum(x)),
    O("cumulative distribution", "x", lambda m, x: m.cumsum(softmax(m, x))),
    O("GELU", "x", gelu, lambda F, x: F.gelu(x, approximate="tanh")),
    O("SwiGLU", "xg", lambda m, x, g: x * sigmoid(m, x) * g, lambda F, x, g: F.silu(x) * g),
    O("matmul", "xa", lambda m, x, a: m.matmul(x, a), lambda F, x, a: x @ a),
    O("batched matmul", "qk", lambda m, q, k: m.matmul(q, m.transpose(k)), lambda F, q, k: q @ k.mT),
    O("MLP", "xa", lambda m, x, a: m.matmul(gelu(m, m.matmul(x, a)), m.transpose(a))),
    O("attention", "qkv", lambda m, q, k, v: m.matmul(weights(m, q, k, False), v),
      lambda F, q, k, v: sdpa(F, q, k, v, False)),
    O("causal attention", "qkv", lambda m, q, k, v: m.matmul(weights(m, q, k, True), v), sdpa),
    O("attention dq", "qkvo", lambda m, q, k, v, o: m.matmul(score_gradient(m, q, k, v, o), k),
      gradient(sdpa, 0)),
    O("attention dk", "qkvo", lambda m, q, k, v, o: m.matmul(m.transpose(score_gradient(m, q, k, v, o)), q),
      gradient(sdpa, 1)),
    O("attention dv", "qkvo", lambda m, q, k, v, o: m.matmul(m.transpose(weights(m, q, k, True)), o),
      gradient(sdpa, 2)),
    O("cross-entropy", "xt", lambda m, x, t: logsumexp(m, x) - m.sum(x * t),
      lambda F, x, t: F.cross_entropy(x, t.argmax(-1), reduction="none")[:, None]),
    O("squared error", "xg", lambda m, x, g: mean(m, (x - g) * (x - g))),
    O("KL divergence", "xg",
      lambda m, x, g: m.sum(softmax(m, x) * (x - logsumexp(m, x) - g + logsumexp(m, g)))),
    O("cross-entropy dx", "xt", lambda m, x, t: m.exp(x - logsumexp(m, x)) - t, own_cross_entropy_dx),
    O("softmax dx", "xg", softmax_dx, gradient(lambda F, x: x.softmax(-1), 0)),
    O("layer norm dx", "xwg", layer_norm_dx, gradient(own_layer_norm, 0)),
    O("layer norm dw", "xwg", lambda m, x, w, g: m.sum(m.transpose(g * normed(m, x)))[:, 0],
      gradient(own_layer_norm, 1)),
    O("RMS norm dx", "xwg", rms_norm_dx, gradient(own_rms_norm, 0)),
    O("matmul dw", "xg", lambda m, x, g: m.matmul(m.transpose(x), g)),
    O("int8 quantisation", "x", lambda m, x: x * (126 / m.max(abs(x))), dtype="i8"),
    O("fp8 quantisation", "x", lambda m, x: x * (416 / m.max(abs(x))), dtype="e4m3"),
    O("dequantisation", "xw", lambda m, x, w: m.whole(x * 16) * (w / 16)),
]  # fmt: skip
