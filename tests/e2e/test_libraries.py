"""Libraries that nvcc builds, linked with the stand-in ahead of the CUDA runtime."""

import pytest

from harness import BUILD, run, statuses


@pytest.fixture
def host(standin):
    standin.env["NVCC_APPEND_FLAGS"] = f"-cudart=shared -L{BUILD / 'standin'} -lcuda"
    return standin


def cases_of(host, bodies, *args, library='file = "l.cu"', **options):
    """A case for each body, which sees the library as `lib`."""
    benches = "".join(
        'gb.bench { name = "b%d", run = function() %s end }\n' % each for each in enumerate(bodies)
    )
    script = host.script("local lib = gb.library { %s }\n%s" % (library, benches))
    return host.cases(*args, script, **{"code": None, **options})


def passes(host, *bodies, **options):
    cases = cases_of(host, bodies, **options)
    assert [(c["status"], c["message"]) for c in cases] == [("pass", "")] * len(bodies)
    return cases


MANY = ", ".join(f"int a{i}" for i in range(40))

PROGRAM = f"""#include <cuda_bf16.h>
#include <stdexcept>
#include <vector>
#include "beside.h"
enum class Way : short {{ up = 1, down = -1 }};
struct Pair {{ int a; double b; }};
__global__ void kernel(float *x) {{}}
__device__ int on_device() {{ return 1; }}
static size_t scaled(size_t n, bool twice, Way way) {{ return n * (twice ? 2 : 1) + (int)way; }}
inline float first(const __nv_bfloat16 *__restrict__ x, __nv_bfloat16 y) noexcept {{ return *x + y; }}
namespace deep {{ bool has(cudaStream_t stream) {{ return stream; }} }}
int defaults(int a, int b = 20, cudaStream_t s = 0, int c = 300) {{ return a + b + c + 4000 * !!s; }}
double sum(Pair p, const Pair &q, size_t &out) {{ out = 7; return p.a + q.b; }}
int many({MANY}) {{ return a0 + a39; }}
int read_setting() {{ return setting; }}
template <class T, int N> T times(T x) {{ return x * N + setting; }}
cudaError_t refuses(int code) {{ return (cudaError_t)code; }}
void throws() {{ throw std::runtime_error("no luck"); }}
int twin(int) {{ return 1; }}
int twin(float) {{ return 2; }}
int listed(int n, std::vector<int> list) {{ return n; }}
int unlisted(int n, const std::vector<int> &list = {{}}) {{ return n; }}
extern "C" int plain(int n) {{ return n + setting; }}
#ifdef NEVER
void absent() {{}}
#endif
int main() {{ return 1; }}
"""


@pytest.fixture
def program(host):
    host.write("l.cu", PROGRAM)
    host.write("beside.h", "static int setting;\nvoid set(int to) { setting = to; }\n")
    return host


def test_a_function_has_its_real_types(program):
    passes(
        program,
        'assert(lib:func "scaled"(2^40, true, -1) == (1 << 41) - 1)',
        'assert(lib:func "first"(gb.tensor("bf16", 1, { fill = 2 }), 0.5) == 2.5)',
        'assert(lib:func "first"(gb.tensor("bf16", 1, { fill = 3, on = "cpu" }), 1) == 4)',
        'assert(lib:func "deep::has"() == true)',
        'assert(lib:func "many"(table.unpack(gb.range(1, 40))) == 41)',
        """local pair = gb.struct { { "a", "i32", 1 }, { "b", "f64", 0.5 } }
           local out = gb.tensor("u64", 1, { on = "cpu" })
           assert(lib:func "sum"(pair, pair, out) == 1.5 and out:get(0) == 7)""",
        'assert(select("#", lib:func "refuses"(0)) == 0)',
    )


def test_default_arguments_may_be_left_out(program):
    passes(
        program,
        """local f = lib:func "defaults"
           assert(f(1) == 321 and f(1, 2) == 4303 and f(1, 2, 3) == 4006)""",
        'assert(lib:func "unlisted"(5) == 5)',
    )


def test_functions_share_their_variables_with_or_without_a_signature(program):
    [case] = passes(
        program,
        """lib:func "set"(5)
           assert(lib:func "read_setting"() == 5 and lib:func("plain", { "i32" }, "i32")(1) == 6)""",
    )
    assert "warnings" not in case


def test_an_instance_shares_them_if_it_is_listed_and_otherwise_says_so(program):
    alone, after = passes(
        program,
        'assert(lib:func "times<double, 3>"(0.5) == 1.5)',
        'lib:func "set"(5); assert(lib:func "times<double, 3>"(1) == 3)',
    )
    assert "warnings" not in alone
    [warning] = after["warnings"]
    assert "such as setting" in warning and 'functions = { "times<double, 3>" }' in warning
    [listed] = passes(
        program,
        'lib:func "set"(5); assert(lib:func "times<int,2>"(1) == 7)',
        library='file = "l.cu", functions = { "times<int, 2>" }',
    )
    assert "warnings" not in listed


def test_what_cannot_be_called_is_refused_with_its_cause(program):
    causes = {
        'lib:func "twin"': "'twin' is overloaded",
        'lib:func "times"': "'times' is a template",
        'lib:func "scald"': "did you mean 'scaled'",
        'lib:func "absent"': "not compiled",
        'lib:func "kernel"': "through gb.kernel",
        'lib:func "on_device"': "__device__",
        'lib:func "listed"': "parameter 2 of listed (list) is no number",
        'lib:func "f(); int x"': "is not the name of a function",
        'lib:func("plain", nil, "i32")': "only with a signature",
        'lib:func "defaults"()': "takes 1 to 3 arguments (i32 a, i32 b, i32 c), not 0",
        'lib:func "first"(gb.tensor("f32", 1), 1)': "(const bf16* x) takes a tensor of bf16",
        'lib:func "scaled"(1.5, true, 1)': "parameter 1 of scaled (u64 n)",
        'local p = gb.struct { { "a", "f64[2]", { 1, 2 } } }; lib:func "sum"(p, p, nil)': "out",
        'lib:func "refuses"(2)': "returned CUDA error 2",
        'lib:func "throws"()': "threw an exception: no luck",
        'gb.library { file = "c.c" }:func "f"': "needs a signature",
        'gb.library { file = "c.c", functions = "f" }': "is for C++ and CUDA source",
    }
    program.write("c.c", "void f(void) {}")
    cases = cases_of(program, causes)
    said = {cause: case["message"] for cause, case in zip(causes.values(), cases)}
    assert {cause: text for cause, text in said.items() if cause not in text} == {}
    assert statuses(cases) == ["error"] * len(causes)


def test_check_knows_the_types_and_the_cpu_skips(program):
    bodies = ['lib:func "set"(1)', 'lib:func "set"(true)']
    assert statuses(cases_of(program, bodies, "check")) == ["pass", "error"]
    script = program.script("""local set = gb.library { file = "l.cu" }:func "set"
      gb.bench { name = "b", run = function() set(1) end }""")
    assert statuses(program.cases(script, "-d", "cpu", code=None)) == ["skip"]


def test_an_unused_function_or_an_old_standard_does_not_stop_a_signature(host):
    host.write(
        "l.cu",
        'void missing();\nstatic void unused() { missing(); }\nextern "C" int f() { return 3; }',
    )
    for options in ["", '"-std=c++11"']:
        library = 'file = "l.cu", options = { %s }' % options
        passes(host, 'assert(lib:func("f", {}, "i32")() == 3)', library=library)


LAUNCHERS = """#include <cstdlib>
#include <stdexcept>
__global__ void k() {}
void silent(int grid, int block, int shared) { k<<<grid, block, shared>>>(); }
cudaError_t returns(int grid, int block, int shared) { silent(grid, block, shared); return cudaGetLastError(); }
void exits(int grid, int block, int shared) { if (returns(grid, block, shared)) exit(1); }
void throws(int grid, int block, int shared) { if (returns(grid, block, shared)) throw std::runtime_error("no"); }
void goes_on(int grid, int block, int shared) { silent(grid, block, shared); silent(1, 1, 0); }
void configured(int grid, int block, int shared) {
  cudaLaunchConfig_t config = {dim3(grid), dim3(block), size_t(shared)};
  cudaLaunchKernelEx(&config, k);
}
void opts_in(int bytes) { if (cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes)) exit(1); }
void falls_back() { if (returns(1, 2048, 0)) silent(1, 32, 0); }
void quits() { falls_back(); exit(1); }
cudaError_t fails_otherwise() { return cudaErrorInvalidValue; }
"""


def tuned(host, rows, body, tune='tune = { "i" },'):
    host.write("l.cu", LAUNCHERS)
    script = host.script(
        """local lib, rows = gb.library { file = "l.cu" }, { %s }
        gb.bench { name = "b", axes = { gb.axis("i", gb.range(1, #rows)) }, %s
          run = function(p) local row = rows[p.i]; %s end }"""
        % (rows, tune, body)
    )
    return host.cases(script, code=None)


@pytest.mark.parametrize("name", ["silent", "returns", "exits", "throws", "goes_on", "configured"])
def test_a_launch_that_does_not_fit_is_a_skip_under_tune(host, name):
    rows = "{ 1, 256, 0 }, { 2, 2048, 0 }, { 1, 256, 99999 }, { 0, 256, 0 }"
    body = 'gb.measure(function() lib:func "%s"(table.unpack(row)) end)' % name
    cases = tuned(host, rows, body)
    assert statuses(cases) == ["pass", "skip", "skip", "error"]
    assert "2 blocks of 2048 threads" in cases[1]["message"]
    assert "99999 bytes of dynamic shared memory" in cases[2]["message"]
    assert statuses(tuned(host, rows, body, "")) == ["pass", "error", "error", "error"]


def test_only_the_refusal_that_ends_a_call_is_a_skip(host):
    rows = '{ "opts_in", 999999 }, { "falls_back" }, { "quits" }, { "fails_otherwise" }'
    cases = tuned(host, rows, "lib:func(row[1])(table.unpack(row, 2))")
    assert statuses(cases) == ["skip", "pass", "crash", "error"]
    assert "asked for 999999 bytes" in cases[0]["message"]


@pytest.mark.parametrize("option", ["-rdc=true", "-cudart=shared", "--default-stream=per-thread"])
def test_launches_reach_the_real_runtime_however_it_is_linked(standin, option):
    """The real runtime refuses the stand-in driver, which is no launch that does not fit."""
    standin.write("l.cu", LAUNCHERS)
    library = 'file = "l.cu", options = "%s"' % option
    for case in cases_of(standin, ['lib:func "exits"(1, 32, 0)'], library=library):
        assert case["status"] == "error" and "1 block of 32 threads" in case["message"]


TWO_KERNELS = """__global__ void changes(int *x) { *x = VALUE; }
__global__ void stays(int *x) { *x = 7; }
extern "C" void both() { changes<<<dim3(3, 2), dim3(32, 4)>>>(nullptr); stays<<<1, 64>>>(nullptr); }
"""


def kernels_of(host, *libraries):
    call = 'gb.measure(function() gb.library { %s }:func("both", {})() end)'
    cases = passes(host, *(call % each for each in libraries), library='source = ""')
    return [case["measurements"][0]["kernels"] for case in cases]


def test_a_librarys_kernels_have_the_hash_of_their_own_code(host):
    host.write("l.cu", TWO_KERNELS)
    one, two = kernels_of(host, *(f'file = "l.cu", defines = {{ VALUE = {v} }}' for v in (1, 2)))
    assert one[0]["code_hash"] != two[0]["code_hash"] and one[1]["code_hash"] == two[1]["code_hash"]
    script = host.script("""gb.bench { name = "b", run = function()
      local k = gb.kernel { file = "l.cu", name = "changes", defines = { VALUE = 1 } }
      gb.record("hash", k.info.code_hash) end }""")
    assert host.cases(script)[0]["records"]["hash"] == one[0]["code_hash"]


def test_a_ready_made_librarys_hash_is_of_the_cards_cubin_or_else_of_all_its_code(host):
    host.write("l.cu", TWO_KERNELS)
    builds = {
        "hopper.so": ["-arch=sm_90"],
        "both.so": [f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in (80, 90)],
        "ptx.so": ["-gencode=arch=compute_80,code=compute_80"],
    }
    for name, flags in builds.items():
        flags += [
            "-DVALUE=1",
            "-shared",
            "-Xcompiler=-fPIC",
            *host.env["NVCC_APPEND_FLAGS"].split(),
        ]
        run("nvcc", "l.cu", "-o", name, *flags, cwd=host.folder)
    hopper, both, ptx = (
        [kernel["code_hash"] for kernel in kernels]
        for kernels in kernels_of(host, *(f'file = "{name}"' for name in builds))
    )
    assert hopper == both and hopper[0] != hopper[1] and ptx[0] == ptx[1] != hopper[0]


def test_a_librarys_kernels_have_their_grid_and_block(host):
    host.write("l.cu", TWO_KERNELS)
    [kernels] = kernels_of(host, 'file = "l.cu", defines = { VALUE = 1 }')
    assert [(k["name"], k["grid"], k["block"]) for k in kernels] == [
        ("changes", [3, 2, 1], [32, 4, 1]),
        ("stays", [1, 1, 1], [64, 1, 1]),
    ]


STREAMS = """#include <cstdlib>
__global__ void k() {}
void on_default() { k<<<1, 1>>>(); }
void checked() { on_default(); if (cudaGetLastError()) exit(1); }
void on_own(cudaStream_t stream) { k<<<1, 1, 0, stream>>>(); }
"""


@pytest.mark.parametrize("env", [{}, {"STANDIN_CUPTI": "15"}], ids=["traced", "untraced"])
def test_the_default_stream_costs_only_the_graph_mode(host, env):
    host.write("l.cu", STREAMS)
    body = 'gb.measure(function() lib:func "%s"() end, { mode = "%s", timeout = 0.01 })'
    bodies = [body % (name, "cold,graph,batch") for name in ["on_default", "checked", "on_own"]]
    *losers, own, alone = cases_of(host, [*bodies, body % ("on_default", "graph")], env=env)
    remedy = "no graph time: a graph cannot hold work on the default stream"
    for case in losers:
        assert [m["mode"] for m in case["measurements"]] == ["cold", "batch"], case["message"]
        assert remedy in case["measurements"][0]["warnings"][-1]
    assert [m["mode"] for m in own["measurements"]] == ["cold", "graph", "batch"]
    assert alone["status"] == "error" and remedy in alone["message"]


@pytest.mark.parametrize(
    "body,timer",
    [
        ("child<<<1, 1>>>();", "events"),
        ("cudaGraphLaunch(nullptr, cudaStreamGraphTailLaunch);", "events"),
        ("", "cupti"),
    ],
)
def test_launches_from_the_device_are_timed_with_events(host, body, timer):
    host.write(
        "l.cu",
        "__global__ void child() {}\n__global__ void parent() { %s }\n" % body
        + "void run(cudaStream_t stream) { parent<<<1, 1, 0, stream>>>(); }",
    )
    bodies = [
        'gb.measure(function() lib:func "run"() end, {%s})' % o for o in ["", 'timer="cupti"']
    ]
    cases = passes(host, *bodies, library='file = "l.cu", options = "-rdc=true"')
    free, forced = (case["measurements"][0] for case in cases)
    assert (free["timer"], forced["timer"]) == (timer, "cupti")
    assert ("from the device" in str(free.get("warnings"))) == bool(body)
    assert ("may be short" in str(forced.get("warnings"))) == bool(body)


def test_a_librarys_forked_child_does_not_go_on_as_a_worker(gbrun):
    gbrun.write(
        "k.c", "#include <sys/wait.h>\n#include <unistd.h>\nvoid f(void) { if (fork()) wait(0); }"
    )
    script = """gb.bench { name = "b", axes = { gb.axis("i", { 1, 2, 3 }) }, run = function(p)
      print("begins", p.i) gb.library { file = "k.c" }:func("f", {})() end }"""
    done = gbrun(gbrun.script(script))
    assert done.out.count("begins") == 3 and "3 passed" in done.out
