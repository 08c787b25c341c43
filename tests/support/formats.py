"""The checksum of headers and exported models, computed apart from the extension."""

import struct

import xxhash


def _text_digest(text):
    try:
        while not text.isascii():
            text = text.encode("latin-1").decode()
    except UnicodeError:
        pass
    return xxhash.xxh3_64_intdigest(text.encode())


def _tokens(value):
    if value is None:
        yield 0, 0
    elif isinstance(value, bool):
        yield 1, value
    elif isinstance(value, int | float):
        yield 2, int.from_bytes(struct.pack("<d", value + 0.0), "little")
    elif isinstance(value, str):
        yield 3, _text_digest(value)
    elif isinstance(value, list):
        yield 4, len(value)
        for item in reversed(value):
            yield from _tokens(item)
    else:
        keys = 0
        for key in sorted(value):
            keys = (keys << 7 | keys >> 57) % 2**64 ^ _text_digest(key)
        yield 5, keys
        for key in sorted(value, reverse=True):
            yield from _tokens(value[key])


def with_checksum(model):
    content = {key: value for key, value in model.items() if key != "checksum"}
    tokens = b"".join(struct.pack("<BQ", *token) for token in _tokens(content))
    return content | {"checksum": xxhash.xxh3_64_hexdigest(tokens)}
