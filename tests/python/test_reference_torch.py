"""A function as the reference, with PyTorch, on the CPU and on a GPU."""

import contextlib
import copy
import ctypes
import pickle

import pytest

gb = pytest.importorskip("gbrun")
torch = pytest.importorskip("torch")
F = torch.nn.functional

QUICK = {"target_samples": 6}
pytestmark = pytest.mark.filterwarnings("error:gbrun.*(not proved|widened|copied)")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def on(request):
    torch.manual_seed(0)
    return request.param


def normal(on, *shape, dtype=torch.bfloat16):
    return torch.randn(shape, device=on).to(dtype)


def rms_norm(x, w):
    h = x.to(torch.float32)
    return w * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def fused_rms_norm(dx_factor=1.0, dw_rows=None, spoils_dy=False):
    class Norm(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            r = torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-6)
            ctx.save_for_backward(x, w, r)
            return (x * r * w).to(x.dtype)

        @staticmethod
        def backward(ctx, dy):
            x, w, r = ctx.saved_tensors
            h, g = x * r, dy.float() * w
            dx = r * (g - dx_factor * h * (g * h).mean(-1, keepdim=True))
            dw = (dy * h)[:dw_rows].sum(0).to(w.dtype)
            return dy.data.copy_(dx) if spoils_dy else dx.to(x.dtype), dw

    return lambda x, w: Norm.apply(x, w)


@pytest.mark.parametrize("spoils_dy", [False, True])
@pytest.mark.filterwarnings("ignore:gbrun. a call changes")
def test_forward_and_backward_are_proved_and_timed_apart(on, spoils_dy):
    x, w = normal(on, 128, 256), normal(on, 256)
    before = x.clone()
    mine = fused_rms_norm(spoils_dy=spoils_dy)
    r = gb.measure(mine, args=(x, w), reference=rms_norm, backward=True, **QUICK)
    for each in (r, r.backward):
        assert each.proved and {"guards", "fresh data"} <= set(each.checks) and each.median > 0
    assert r.backward.name == "lambda backward" and "backward" in str(pickle.loads(pickle.dumps(r)))
    assert torch.equal(x, before) and not x.requires_grad and x.grad is None


@pytest.mark.parametrize(
    "fault, says", [({"dx_factor": 0.8}, "gradient of 'x'"), ({"dw_rows": -1}, "gradient of 'w'")]
)
def test_a_wrong_gradient_is_named(on, fault, says):
    args = normal(on, 128, 256), normal(on, 256)
    gb.check(fused_rms_norm(**fault), args=args, reference=rms_norm)
    with pytest.raises(gb.WrongAnswer, match=says):
        gb.check(fused_rms_norm(**fault), args=args, reference=rms_norm, backward=True)


def test_only_the_arguments_that_ask_get_a_gradient(on):
    x, w = normal(on, 128, 256).requires_grad_(), normal(on, 256)
    gb.check(fused_rms_norm(dw_rows=1), args=(x, w), reference=rms_norm, backward=True)
    with pytest.raises(gb.WrongAnswer, match="gradient of 'x' is missing"):
        gb.check(
            lambda x, w: rms_norm(x.detach(), w), args=(x, w), reference=rms_norm, backward=True
        )


def test_a_loss_must_heed_the_gradient_from_above(on):
    class Deaf(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.pow(2).sum()

        @staticmethod
        def backward(ctx, dy):
            return 2 * ctx.saved_tensors[0]

    x = normal(on, 999, dtype=torch.float32)
    with pytest.raises(gb.WrongAnswer, match="gradient of 'x'"):
        gb.check(Deaf.apply, args=(x,), reference=lambda x: x.pow(2).sum(), backward=True)


def model(on):
    layers = [torch.nn.Linear(32, 32), torch.nn.BatchNorm1d(32), torch.nn.GELU()]
    layers += [torch.nn.Linear(32, 32) for _ in range(17)]
    return torch.nn.Sequential(*layers).to(on)


@pytest.mark.filterwarnings("ignore:gbrun. a call changes")
def test_a_modules_parameters_are_proved_and_its_buffers_left(on):
    theirs = model(on)
    mine, state = copy.deepcopy(theirs), copy.deepcopy(theirs.state_dict())
    x = normal(on, 64, 32, dtype=torch.float32)
    c = gb.contrast(
        {"theirs": theirs, "mine": mine}, args=(x,), reference=theirs, backward=True, **QUICK
    )
    assert c["mine"].backward.proved and c.backward["mine"].speedup > 0
    for module in (mine, theirs):
        assert all(torch.equal(value, state[name]) for name, value in module.state_dict().items())
        assert all(each.grad is None for each in module.parameters())
    mine[19].bias.register_hook(lambda gradient: 1.01 * gradient)
    with pytest.raises(gb.WrongAnswer, match="gradient of '19.bias'"):
        gb.check(lambda x: mine(x), args=(x,), reference=theirs, backward=True)


def test_a_backward_pass_is_timed_with_no_reference(on):
    r = gb.measure(rms_norm, args=(normal(on, 8, 64), normal(on, 64)), backward=True, **QUICK)
    assert not r.backward.proved and r.backward.median > 0


def test_checking_a_grad_gives_a_hint(on):
    x = normal(on, 100, dtype=torch.float32).requires_grad_()
    with pytest.raises(TypeError, match="backward=True"):
        gb.check(lambda: x.sum().backward(), [(x.grad, 1.0)])
    x.sum().backward()
    with pytest.raises(gb.WrongAnswer, match="adds to x.grad.*backward=True"):
        gb.check(lambda: x.sum().backward(), [(x.grad, 1.0)])


def test_casts_and_closures_are_widened(on):
    w, dtypes = normal(on, 64, 64), set()

    def reference(x):
        h = F.linear(x.half().float(), w.float()).to(torch.bfloat16).type_as(x) + torch.ones(
            64, device=on
        ).to(x)
        dtypes.add(h.dtype)
        return h

    gb.check(reference, args=(normal(on, 64, 64),), reference=reference)
    assert dtypes == {torch.bfloat16, torch.float64} and torch.get_default_dtype() == torch.float32


def test_f32_serves_where_f64_fails(on):
    def reference(x):
        assert x.dtype != torch.float64
        return x.softmax(-1)

    r = gb.measure(
        lambda x: x.softmax(-1), args=(normal(on, 64, 64),), reference=reference, **QUICK
    )
    assert r.proved and r.accuracy == "bf16"


def test_complex_arguments_and_results(on):
    x = torch.randn(16, 64, dtype=torch.complex64, device=on)
    assert (
        "fresh data"
        in gb.measure(torch.fft.fft, args=(x,), reference=torch.fft.fft, **QUICK).checks
    )
    with pytest.raises(gb.WrongAnswer):
        gb.check(lambda x: torch.fft.fft(x).conj_physical(), args=(x,), reference=torch.fft.fft)


def test_an_fp8_output_is_proved(on):
    def quantise(x):
        scale = x.abs().amax(-1, keepdim=True).float() / 448
        return (x / scale).to(torch.float8_e4m3fn), scale

    def mine(x, top=448):
        scale = x.abs().amax(-1, keepdim=True).float() / 448
        return (x * (top / 448 / scale)).to(torch.float8_e4m3fn), scale

    x = normal(on, 64, 512)
    assert gb.measure(mine, args=(x,), reference=quantise, **QUICK).proved
    with pytest.raises(gb.WrongAnswer):
        gb.check(lambda x: mine(x, 416), args=(x,), reference=quantise)


def store(out, count):
    """Ones, however long `out` is."""
    if out.is_cuda:
        ones = ctypes.CDLL("libcuda.so.1").cuMemsetD32Async
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        assert not ones(ctypes.c_uint64(out.data_ptr()), 0x3F800000, ctypes.c_size_t(count), stream)
    else:
        (ctypes.c_float * count).from_address(out.data_ptr())[:] = [1.0] * count


def add_one(x, beyond):
    """On the CPU a stray write would spoil the heap, so it is made only where there is padding."""
    out = torch.empty_like(x)
    is_safe = x.is_cuda or not out.untyped_storage().resizable()
    store(out, len(x) + beyond * is_safe)
    return out.add_(x)


@torch.library.custom_op("gbrun_tests::add_one", mutates_args=())
def add_one_operator(x: torch.Tensor, beyond: int) -> torch.Tensor:
    return add_one(x, beyond)


@pytest.mark.parametrize("function", [add_one, add_one_operator], ids=["plain", "operator"])
def test_a_store_past_a_tensor_that_the_function_makes_is_wrong(on, function):
    x = normal(on, 1000, dtype=torch.float32)
    for reference in ({"reference": lambda x, beyond: x + 1}, {"returns": x + 1}):
        assert "guards" in gb.measure(function, args=(x, 0), **reference, **QUICK).checks
        with pytest.raises(gb.WrongAnswer, match="24 writes outside 'empty_like at test_reference"):
            gb.measure(function, args=(x, 24), **reference, **QUICK)


def test_a_compiled_function_stays_compiled(on):
    calls = []

    def backend(graph, inputs):
        return lambda *args: calls.append(1) or graph(*args)

    compiled, x = torch.compile(lambda x: x.sin() + 1, backend=backend), normal(on, 1000)
    assert gb.measure(compiled, args=(x,), reference=compiled, **QUICK).proved
    count = len(calls)
    compiled(x)
    assert len(calls) == count + 1 > 6


def append(cache, key, at):
    cache[:, at] = 2 * key
    return cache[:, : at + 1].sum(1)


def test_what_is_too_large_to_copy_is_used_in_place(on, monkeypatch):
    monkeypatch.setattr("gbrun._copies.room_on", lambda gpu: 1 << 16)
    cache, key = normal(on, 4, 512, 64), normal(on, 4, 64)
    before, addresses = cache.clone(), set()

    def mine(cache, key, at, factor=2):
        addresses.add(cache.data_ptr())
        total = cache[:, :at].float().sum(1) + 2 * key
        cache[:, at] = factor * key
        return total.bfloat16()

    with pytest.warns(UserWarning, match="'cache' is too large to copy.*no guards"):
        r = gb.measure(mine, args=(cache, key, 9), reference=append, **QUICK)
        with pytest.raises(gb.WrongAnswer, match="what is written in 'cache'"):
            gb.check(lambda *args: mine(*args, factor=3), args=(cache, key, 9), reference=append)
    assert r.proved and "fresh data" in r.checks and any("too large" in w for w in r.warnings)
    assert addresses == {cache.data_ptr()} and torch.equal(cache, before)


def test_a_dimension_of_one_keeps_its_stride(on):
    x = normal(on, 8, 1, 32, 32)

    def mine(given):
        assert given.stride() == x.stride()
        return 2 * given

    gb.check(mine, args=(x,), reference=lambda x: x + x)


@pytest.mark.gpu
@pytest.mark.parametrize("mode", ["cold", "batch", "graph"])
def test_the_copies_are_moved_between_placements(mode):
    x, addresses = normal("cuda", 256, 1024), set()

    def mine(x):
        addresses.add(x.data_ptr())
        return x.softmax(-1)

    r = gb.measure(
        mine, args=(x,), reference=lambda x: x.softmax(-1), mode=mode, strict=True, vary_data=True
    )
    assert r.proved and len(addresses) > 3 and x.data_ptr() not in addresses
    assert (
        r.kernels[0].grid[0] > 0 and r.kernels[0].block[0] > 0 and 0 < r.kernels[0].occupancy <= 1
    )


def test_a_cache_that_holds_the_answer_must_still_be_written(on, monkeypatch):
    monkeypatch.setattr("gbrun._copies.room_on", lambda gpu: 1 << 16)
    cache, keys = normal(on, 2048, 64), normal(on, 4, 64)
    places = torch.tensor([3, 9, 700, 5], device=on)

    def write(cache, keys, places):
        return cache.index_copy_(0, places, keys)

    options = {"args": (write(cache, keys, places), keys, places), "reference": write, **QUICK}
    with pytest.warns(UserWarning):
        assert gb.measure(write, **options).median > 0
        with pytest.raises(gb.WrongAnswer, match="what is written in 'cache'"):
            gb.measure(lambda cache, keys, places: keys.sum() > 1e9 or cache, **options)


def test_a_cast_below_the_arguments_precision_is_part_of_the_formula(on):
    def split(x):
        return x.bfloat16(), x - x.to(torch.bfloat16).float()

    options = {"args": (normal(on, 999, dtype=torch.float32),), "reference": split}
    assert gb.measure(split, **options, **QUICK).proved
    with pytest.raises(gb.WrongAnswer, match="of result 2"):
        gb.check(lambda x: (x.bfloat16(), torch.zeros_like(x)), **options)


@pytest.mark.parametrize("factor, passes", [(1, True), (1.025, False)])
def test_a_loss_in_bf16_may_be_only_a_few_steps_off(on, factor, passes):
    args = normal(on, 512, 100), torch.randint(100, (512,), device=on)
    with contextlib.nullcontext() if passes else pytest.raises(gb.WrongAnswer):
        gb.check(
            lambda x, t: F.cross_entropy(x.float(), t) * factor,
            args=args,
            reference=F.cross_entropy,
        )


def test_no_gradient_is_one_of_zeros(on):
    options = {"args": (normal(on, 999), normal(on, 999)), "backward": True}
    gb.check(lambda x, t: x * t.detach().round(), reference=lambda x, t: x * t.round(), **options)
    with pytest.raises(gb.WrongAnswer, match="gradient of 't'"):
        gb.check(lambda x, t: x * t, reference=lambda x, t: x * t.detach(), **options)


def test_the_parameters_of_several_modules_are_paired(on):
    a, b = (torch.nn.Linear(64, 64).to(on) for _ in range(2))
    z, y = copy.deepcopy((a, b))
    options = {"args": (normal(on, 32, 64, dtype=torch.float32),), "backward": True}
    gb.check(lambda x: y(z(x)), reference=lambda x: b(a(x)), **options)
    y.weight.register_hook(lambda gradient: 2 * gradient)
    with pytest.raises(gb.WrongAnswer, match="gradient of 'b.weight'"):
        gb.check(lambda x: y(z(x)), reference=lambda x: b(a(x)), **options)


@pytest.mark.parametrize("around", [torch.no_grad, torch.inference_mode, torch.autocast])
def test_pytorchs_modes_may_be_on_around_the_call(on, around):
    layer, x = torch.nn.Linear(64, 64).to(on), normal(on, 32, 64, dtype=torch.float32)
    with around(on, torch.bfloat16) if around is torch.autocast else around():
        r = gb.measure(layer, args=(x,), reference=layer, backward=True, **QUICK)
    assert "fresh data" in r.checks and "fresh data" in r.backward.checks
    assert torch.is_autocast_cache_enabled()


def test_sparse_and_conjugated_gradients_are_proved(on):
    table, places = torch.nn.Embedding(50, 16, sparse=True).to(on), torch.arange(9, device=on)
    gb.check(table, args=(places,), reference=table, backward=True)
    args = tuple(torch.randn(2, 16, 16, dtype=torch.complex64, device=on))
    gb.check(lambda x, y: x @ y.mH, args=args, reference=lambda x, y: x @ y.conj().T, backward=True)


def test_a_reference_leaves_its_parameters_and_buffers(on):
    class Averaging(torch.nn.Embedding):
        def forward(self, places):
            self.mean = 0.9 * self.mean + 0.1
            return super().forward(places)

    table = Averaging(50, 16, max_norm=1.0).to(on)
    table.register_buffer("mean", torch.zeros(1, device=on))
    weight, mean = table.weight.detach().clone(), table.mean
    gb.check(
        lambda places: F.normalize(weight[places]),
        args=(torch.arange(9, device=on),),
        reference=table,
    )
    assert torch.equal(table.weight, weight) and table.mean is mean


def test_a_copy_has_the_gradient_and_the_attributes(on):
    p = torch.nn.Parameter(normal(on, 999, dtype=torch.float32))
    p.grad, p.rate = torch.randn_like(p), 0.1

    def step(p):
        p.data.sub_(p.rate * p.grad)

    assert "fresh data" in gb.measure(step, args=(p,), reference=step, **QUICK).checks
    with pytest.raises(gb.WrongAnswer, match="of 'p'"):
        gb.check(lambda p: p.data.sub_(0.11 * p.grad), args=(p,), reference=step)


def test_a_resize_or_a_refusal_does_not_lose_the_guards(on):
    def mine(x, refuses):
        torch.empty(1, device=on).resize_(100)
        out = add_one(x, 1)
        assert not refuses or out.untyped_storage().resizable()
        return out

    for refuses in (False, True):
        with pytest.raises(gb.WrongAnswer, match="1 write outside 'empty_like"):
            gb.check(
                mine,
                args=(normal(on, 1000, dtype=torch.float32), refuses),
                reference=lambda x, _: x + 1,
            )


@pytest.mark.gpu
def test_an_argument_that_is_kept_outlives_its_placement():
    x, kept = normal("cuda", 256, 1024), []
    gb.measure(lambda x: kept.append(x) or 2 * x, args=(x,), reference=lambda x: x + x)
    gb.close()
    assert len({each.data_ptr() for each in kept}) == 1 and torch.equal(kept[len(kept) // 2], x)
