"""gb.load and t:save on .safetensors files."""

import json
import os
import struct

import pytest

from harness import statuses
from safetensors_files import entry, floats, header_of, pack, raw, unpack

# Each dtype's name in the format, two elements, and their values.
DTYPES = {
    "bool": ("BOOL", b"\1\0", "true false"),
    "f64": ("F64", struct.pack("<2d", 1.5, -2), "1.5 -2.0"),
    "f32": ("F32", struct.pack("<2f", 1.5, -2), "1.5 -2.0"),
    "f16": ("F16", struct.pack("<2e", 1.5, -2), "1.5 -2.0"),
    "bf16": ("BF16", b"\xc0\x3f\x00\xc0", "1.5 -2.0"),
    "e4m3": ("F8_E4M3", b"\x3c\xfe", "1.5 -448.0"),
    "e5m2": ("F8_E5M2", b"\x3e\xfb", "1.5 -57344.0"),
    "i64": ("I64", struct.pack("<2q", 2**40, -2), f"{2**40} -2"),
    "i32": ("I32", struct.pack("<2i", 70000, -2), "70000 -2"),
    "i16": ("I16", struct.pack("<2h", 300, -2), "300 -2"),
    "i8": ("I8", struct.pack("<2b", 3, -2), "3 -2"),
    "u64": ("U64", struct.pack("<2Q", 2**40, 2), f"{2**40} 2"),
    "u32": ("U32", struct.pack("<2I", 2**31, 2), f"{2**31} 2"),
    "u16": ("U16", struct.pack("<2H", 2**15, 2), f"{2**15} 2"),
    "u8": ("U8", struct.pack("<2B", 200, 2), "200 2"),
}

SHOW = """local function show(t)
  local words = { t.dtype, "[" .. table.concat(t.shape, ",") .. "]" }
  for _, value in ipairs(t:values()) do words[#words + 1] = tostring(value) end
  gb.record("shown", table.concat(words, " "))
end """


def script_of(gbrun, *bodies):
    benches = [
        f'gb.bench {{ name = "b{i}", run = function() {body} end }}'
        for i, body in enumerate(bodies)
    ]
    return gbrun.script(SHOW + "\n".join(benches))


def shown(gbrun, *tensors):
    cases = gbrun.cases(script_of(gbrun, *(f"show({tensor})" for tensor in tensors)))
    return [case["records"]["shown"] for case in cases]


def refusals(gbrun, *bodies):
    cases = gbrun.cases(script_of(gbrun, *bodies), code=2)
    assert statuses(cases) == ["error"] * len(bodies)
    return [case["message"] for case in cases]


def load(key, more=""):
    return f'gb.load("m.safetensors", {{ key = "{key}", {more} }})'


def check_every_dtype(gbrun, misalign):
    tensors = {key: (name, [1, 2], data) for key, (name, data, _) in DTYPES.items()}
    gbrun.write("m.safetensors", pack(tensors, {"format": "pt"}, misalign))
    assert shown(gbrun, *map(load, DTYPES)) == [f"{k} [1,2] {v[2]}" for k, v in DTYPES.items()]
    assert shown(gbrun, load("bf16", 'dtype = "f64"'), load("e4m3", 'dtype = "i32"')) == [
        "f64 [1,2] 1.5 -2.0",
        "i32 [1,2] 1 -448",
    ]
    gbrun(script_of(gbrun, *(f'{load(k)}:save("o.safetensors", {{key = "{k}"}})' for k in DTYPES)))
    assert unpack(gbrun.folder / "o.safetensors") == tensors
    header, start = header_of(gbrun.folder / "o.safetensors")
    for key, (_, data, _) in DTYPES.items():
        assert (start + header[key]["data_offsets"][0]) % (len(data) // 2) == 0


def test_every_dtype(device):
    check_every_dtype(device, 0)


def test_unaligned_data(gbrun):
    check_every_dtype(gbrun, 3)


def test_any_byte_but_zero_is_true(device):
    device.write("m.safetensors", pack({"m": ("BOOL", [3], b"\0\2\xff")}))
    assert shown(device, load("m"), load("m", 'dtype = "u8"')) == [
        "bool [3] false true true",
        "u8 [3] 0 1 1",
    ]


def test_scalars_and_empty_tensors(gbrun):
    tensors = {"none": ("F32", [0, 3], b""), "": ("I16", [], b"\7\0"), "nil": ("BOOL", [0], b"")}
    gbrun.write("m.safetensors", pack(tensors))
    assert shown(gbrun, *map(load, tensors)) == ["f32 [0,3]", "i16 [] 7", "bool [0]"]
    gbrun(script_of(gbrun, *(f'{load(k)}:save("o.safetensors", {{key = "{k}"}})' for k in tensors)))
    assert unpack(gbrun.folder / "o.safetensors") == tensors


def test_one_tensor_needs_no_key(gbrun):
    gbrun.write("é d/a b.safetensors", pack({"poids é": floats(1, 2)}, {"a": "b"}))
    gbrun(script_of(gbrun, 'gb.load "é d/a b.safetensors":save "ü new/c d.safetensors"'))
    assert unpack(gbrun.folder / "ü new/c d.safetensors") == {"tensor": floats(1, 2)}


def test_a_missing_or_unknown_key(gbrun):
    stem = "model.diffusion_model.input_blocks.1.1.transformer_blocks"
    keys = [f"{stem}.{i}.{part}" for i in range(20) for part in ["bias", "weight"]] + ["head"]
    gbrun.write("m.safetensors", pack({key: floats(1) for key in keys}, {"a": "b"}))
    missing, slip, part, metadata = refusals(
        gbrun,
        'gb.load "m.safetensors"',
        load(f"{stem}.17.wieght"),
        load("19.bias"),
        load("__metadata__"),
    )
    assert f"41 tensors, so choose one with {{ key = NAME }}: '{keys[0]}', '{keys[1]}'" in missing
    assert f"the nearest of its 41: '{stem}.17.weight', '{stem}.1" in slip
    assert f"no key '19.bias'; the nearest of its 41: '{stem}.19.bias'" in part
    assert "no key '__metadata__'" in metadata


def test_what_gbrun_lacks_spoils_only_its_own_key(gbrun):
    tensors = {"c": ("F6_E2M3", [4], bytes(3)), "deep": ("U8", [1] * 9, b"1"), "x": floats(3)}
    gbrun.write("m.safetensors", pack(tensors))
    dtype, rank = refusals(gbrun, load("c"), load("deep"))
    assert "tensor 'c': gbrun has no dtype for F6_E2M3" in dtype
    assert "at most 8 dimensions, not 9" in rank
    assert shown(gbrun, load("x")) == ["f32 [1] 3.0"]


def one(*fields, size=8):
    return raw({"x": entry(*fields)}, bytes(size))


def two(begin, end):
    return raw({"x": entry("U8", [4], 0, 4), "y": entry("U8", [4], begin, end)}, bytes(end))


FIELDS = json.dumps(entry("F32", [2], 0, 8))
SOUND = f'{{"x": {FIELDS}}}  '
BROKEN = [
    ("it is empty", b""),
    ("only 5 bytes", b"12345"),
    ("not a .safetensors file", b"PK\3\4" + b"a zip archive"),
    ("Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\n"),
    ("cut short: its header claims 1000 bytes", raw(SOUND, bytes(8), 1000)),
    ("the limit is 16 MiB", raw(SOUND, bytes(8), 2**24 + 1)),
    (f"claims {2**64 - 1} bytes", raw(SOUND, bytes(8), 2**64 - 1)),
    ("header of 0 bytes is malformed", raw(SOUND, bytes(8), 0)),
    ("header of 20 bytes is malformed", raw(SOUND, bytes(8), 20)),
    ("malformed", raw(SOUND, bytes(8), len(SOUND) + 1)),
    ("8 bytes of data, but 9 follow", raw(SOUND, bytes(8), len(SOUND) - 1)),
    ("not a JSON object", raw(" []")),
    ("malformed", raw('{"x":' + "[" * 100000)),
    ("duplicate", raw(f'{{"x": {FIELDS}, "x": {FIELDS}}}', bytes(8))),
    ("holds no tensors", raw("{}")),
    ("tensor 'x': it has no dtype", raw({"x": 1})),
    ("ends 8 bytes into data of 7; the file may be cut short", one("F32", [2], 0, 8, size=7)),
    (f"ends {2**62 + 8} bytes into", one("F32", [2], 2**62, 2**62 + 8)),
    ("too big integer", one("F32", [2], 0, 2**64)),
    ("not a start and an end", one("F32", [2], 8, 0)),
    ("not a start and an end", one("F32", [2], -8, 0)),
    ("need 12 bytes, but its data_offsets span 8", one("F32", [3], 0, 8)),
    ("not a list of sizes", one("F32", [-1, -2], 0, 8)),
    ("not a list of sizes", one("F32", [2.0], 0, 8)),
    ("not a list of sizes", one("F32", 2, 0, 8)),
    ("overflows", one("F32", [2**62 + 2], 0, 8)),
    ("overflows", one("U8", [0, 2**62, 2**62], 0, 0, size=0)),
    ("'x' and 'y' overlap", two(2, 6)),
    ("gap before tensor 'y'", two(5, 9)),
]


def load_each(gbrun, files):
    names = [gbrun.write(f"{i}.safetensors", content) for i, content in enumerate(files)]
    return refusals(gbrun, *(f'gb.load("{name}", {{ key = "x" }})' for name in names))


def test_broken_files(gbrun):
    messages = load_each(gbrun, [content for _, content in BROKEN])
    for i, ((says, _), message) in enumerate(zip(BROKEN, messages)):
        assert says in message and f"cannot load {i}.safetensors: " in message


def test_a_file_cut_at_any_byte(gbrun):
    whole = pack({"x": floats(1), "y": floats(2)})
    messages = load_each(gbrun, [whole[:size] for size in range(1, len(whole))])
    assert [message for message in messages if "cut short" not in message] == []


def test_misuse(gbrun):
    os.mkfifo(gbrun.folder / "pipe.safetensors")
    save = 'gb.tensor("f32", 1):save'
    bodies = {
        "there is no file": 'gb.load "absent.safetensors"',
        "not a regular file": 'gb.load "pipe.safetensors"',
        ".safetensors, not a.npy": 'gb.load("a.npy", { key = "x" })',
        ".safetensors, not b.npy": save + '("b.npy", { key = "x" })',
        "for itself": save + '("o.safetensors", { key = "__metadata__" })',
        "UTF-8": save + r'("o.safetensors", { key = "\xff" })',
        "the limit of 16 MiB": save + '("o.safetensors", { key = ("k"):rep(1 << 24) })',
    }
    for says, message in zip(bodies, refusals(gbrun, *bodies.values())):
        assert says in message
    assert sorted(os.listdir(gbrun.folder)) == ["pipe.safetensors", "s.lua"]


def test_saving_keeps_the_rest_of_the_file(gbrun):
    kept = {"odd": ("U8", [3], b"abc"), "c": ("F6_E2M3", [4], b"123")}
    gbrun.write("m.safetensors", pack({**kept, "x": floats(1)}, {"licence": "é"}))
    script = script_of(
        gbrun,
        """local t = gb.tensor("f32", 4, { fill = { 1, 2, 3, 4 } })
        t:view(2, { strides = 2 }):save("m.safetensors", { key = "x" })
        t:save("m.safetensors", { key = 'a "new" é' })""",
    )
    before = (gbrun.folder / "m.safetensors").read_bytes()
    with open(gbrun.folder / "m.safetensors", "rb") as reader:
        gbrun(script)
        assert reader.read() == before
    saved = {"x": floats(1, 3), 'a "new" é': floats(1, 2, 3, 4)}
    assert unpack(gbrun.folder / "m.safetensors") == {**kept, **saved}
    assert header_of(gbrun.folder / "m.safetensors")[0]["__metadata__"] == {"licence": "é"}


def test_saving_leaves_a_file_that_it_cannot_read(gbrun):
    cut = pack({"x": floats(1, 2)})[:-1]
    gbrun.write("m.safetensors", cut)
    [message] = refusals(gbrun, 'gb.tensor("f32", 1):save "m.safetensors"')
    assert "cannot be added to" in message and "cut short" in message
    assert (gbrun.folder / "m.safetensors").read_bytes() == cut
    assert sorted(os.listdir(gbrun.folder)) == ["m.safetensors", "s.lua"]


def test_runs_that_save_at_once_lose_no_key(plain):
    script = script_of(
        plain,
        """for i = 1, 100 do
        gb.tensor("f32", 1000):save("m.safetensors", { key = gb.param("run", "") .. i }) end""",
    )
    for process in [plain.start(script, "-D", f"run={run}") for run in "abc"]:
        process.communicate()
    assert len(unpack(plain.folder / "m.safetensors")) == 300


def test_the_rest_of_a_huge_file_is_never_read(plain):
    """Hashing its terabyte, which is a hole, would outlast the case's deadline."""
    header = {f"k{i}": entry("U8", [1], i, i + 1) for i in range(100)}
    header["huge"] = entry("U8", [2**40], 100, 100 + 2**40)
    start = raw(header, bytes(range(100)))
    os.truncate(plain.folder / plain.write("m.safetensors", start), len(start) + 2**40)
    body = 'for i = 0, 99 do gb.compare(gb.load("m.safetensors", { key = "k" .. i }), i) end'
    results = plain.results(script_of(plain, body), "--case-timeout", "10", code=None)
    os.remove(plain.folder / "m.safetensors")
    assert statuses(results["cases"]) == ["pass"]
    assert len([name for name in results["files"] if name.startswith("m.safetensors#k")]) == 100


KILL_THE_RUN = """os.execute "kill -9 $(awk '{print $4}' /proc/$PPID/stat)" """


def test_resume_goes_by_the_tensors_that_were_loaded(gbrun):
    path, key = "d.safetensors#1/m.safetensors", "x.safetensors#/y"
    script = script_of(
        gbrun,
        f'gb.load("{path}", {{ key = "{key}" }})',
        f'if os.remove "deadly" then {KILL_THE_RUN} end',
    )
    gbrun.write(path, pack({key: floats(1, 2), "other": floats(3)}))
    gbrun.write("deadly", "")
    gbrun(script, "--json", "r.json", code=-9)
    data = floats(1, 2)[2]
    others = [floats(1, 5), ("I32", [2], data), ("F32", [2, 1], data)]
    for changed in [{}, *({key: other} for other in others)]:
        gbrun.write(path, pack(changed))
        assert f"{path}#{key} changed" in gbrun(script, "--json", "r.json", "--resume", code=2).err
    gbrun.write(path, pack({"other": floats(4, 4), key: floats(1, 2)}))
    gbrun(script, "--json", "r.json", "--resume")
    assert statuses(gbrun.load("r.json")["cases"]) == ["pass", "pass"]


def test_shards_must_have_loaded_the_same_tensor(gbrun):
    script = script_of(gbrun, load("x"), load("x"))
    for shard in range(2):
        gbrun.write("m.safetensors", pack({"x": floats(shard)}))
        gbrun(script, "--shard", f"{shard}/2", "--json", f"{shard}.json")
    assert "m.safetensors#x differs" in gbrun("merge", "0.json", "1.json", code=2).err
    gbrun(script, "--shard", "0/2", "--json", "0.json")
    gbrun("merge", "0.json", "1.json")


@pytest.mark.parametrize("key,warns", [("x", True), ("other", False)])
def test_a_tensor_that_changes_during_the_run(gbrun, key, warns):
    gbrun.write("m.safetensors", pack({"x": floats(9)}))
    save = f'gb.tensor("f32", 1):save("m.safetensors", {{ key = "{key}" }})'
    text = gbrun(script_of(gbrun, load("x"), save, load("x"))).text
    assert ("m.safetensors#x changed during the run" in text) == warns


def test_no_report_replaces_a_file_that_was_loaded(gbrun):
    gbrun.write("m.safetensors", pack({"x": floats(9)}))
    script = script_of(gbrun, load("x"))
    assert "which a script read" in gbrun(script, "--csv", "m.safetensors", code=2).err
    assert unpack(gbrun.folder / "m.safetensors") == {"x": floats(9)}


def test_a_nul_in_the_metadata_is_kept(gbrun):
    metadata = {"a\0b": "c\0d", "escaped": "\\u0000"}
    gbrun.write("t.safetensors", pack({"x": floats(1)}, metadata))
    script = """gb.bench { name = "b", run = function()
      gb.load "t.safetensors":save("t.safetensors", { key = "y" })
      gb.assert(gb.load("t.safetensors", { key = "y" }):get(0) == 1) end }"""
    gbrun(gbrun.script(script))
    assert header_of(gbrun.folder / "t.safetensors")[0]["__metadata__"] == metadata


def test_a_header_is_parsed_once_for_all_its_keys_and_again_after_a_change(plain):
    plain.write("t.safetensors", pack({str(i): floats(i) for i in range(50)}))
    plain.write("u.safetensors", pack({str(i): floats(-i) for i in range(50)}))
    script = """local function mappings()
        return select(2, io.open "/proc/self/maps":read "a":gsub("t%.safetensors", "")) end
      gb.bench { name = "b", run = function()
      gb.sleep(0.1)
      for i = 0, 49 do gb.assert(gb.load("t.safetensors", { key = tostring(i) }):get(0) == i) end
      gb.record("mappings", mappings())
      os.execute "cat u.safetensors > t.safetensors"
      gb.assert(gb.load("t.safetensors", { key = "7" }):get(0) == -7) end }"""
    assert plain.cases(plain.script(script))[0]["records"]["mappings"] == 1
