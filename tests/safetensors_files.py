"""Writing and reading .safetensors files from the format's description."""

import json
import struct


def entry(dtype, shape, begin, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def raw(header, data=b"", length=None):
    """`header` is a dictionary or its text. Nothing is checked."""
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return struct.pack("<Q", len(text) if length is None else length) + text + data


def pack(tensors, metadata=None, misalign=0):
    """`tensors` gives each key's dtype, shape and bytes."""
    header, data = {"__metadata__": metadata} if metadata else {}, b""
    for key, (dtype, shape, content) in tensors.items():
        header[key] = entry(dtype, shape, len(data), len(data) + len(content))
        data += content
    text = json.dumps(header)
    return raw(text + " " * ((misalign - len(text)) % 8), data)


def header_of(path):
    """The header, and where the data starts."""
    content = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    return json.loads(content[8:start]), start


def unpack(path):
    """What `pack` takes as `tensors`."""
    header, start = header_of(path)
    header.pop("__metadata__", None)
    data = path.read_bytes()[start:]
    tensors = {
        key: (fields["dtype"], fields["shape"], data[slice(*fields["data_offsets"])])
        for key, fields in header.items()
    }
    assert sum(len(content) for _, _, content in tensors.values()) == len(data)
    return tensors


def floats(*values):
    return "F32", [len(values)], struct.pack(f"<{len(values)}f", *values)
