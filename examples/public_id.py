"""idgen's public IDs in Python. Copy this file: it needs only the standard library.

Each function takes and gives what the SQL function of its name does. A secret key is 16 bytes, or
None once it is retired. Select a ULID as id::uuid.
"""

import re
import string
from collections.abc import Sequence
from uuid import UUID

Keys = Sequence[bytes | None]
DIGITS = string.digits + string.ascii_uppercase + string.ascii_lowercase
# By the bits of the ID.
ROUNDS = {64: 27, 128: 32}
LENGTH = {64: 11, 128: 22}


def public_id(id: int | UUID | None, prefix: str, keys: Keys) -> str | None:
    if id is None:
        return None
    _check(prefix, keys)
    if keys[-1] is None:
        raise ValueError("the last of keys is None")
    if not isinstance(id, UUID) and not (isinstance(id, int) and -(2**63) <= id < 2**63):
        raise ValueError("id must be a UUID, or an int that fits a bigint")
    bits = 128 if isinstance(id, UUID) else 64
    number = _speck(bits, _derive_key(bits, prefix, keys[-1]), int(id) % 2**bits)
    digits = "".join(DIGITS[number // 62**i % 62] for i in reversed(range(LENGTH[bits])))
    return (prefix and prefix + "_") + DIGITS[len(keys) - 1] + digits


def public_id_bigint(public_id: str | None, prefix: str, keys: Keys) -> int | None:
    number = _read(64, public_id, prefix, keys)
    return None if number is None else (number + 2**63) % 2**64 - 2**63


def public_id_uuid(public_id: str | None, prefix: str, keys: Keys) -> UUID | None:
    number = _read(128, public_id, prefix, keys)
    return None if number is None else UUID(int=number)


def _check(prefix: str, keys: Keys) -> None:
    if not re.fullmatch("([a-z]([a-z_]{0,61}[a-z])?)?", prefix):
        raise ValueError("a prefix has up to 63 letters from a to z, and inner underscores")
    if not 1 <= len(keys) <= 62 or any(key is not None and len(key) != 16 for key in keys):
        raise ValueError("keys must hold 1 to 62 secret keys of 16 bytes each")


def _read(bits: int, text: str | None, prefix: str, keys: Keys) -> int | None:
    if text is None:
        return None
    _check(prefix, keys)
    form = f"{prefix and prefix + '_'}([{DIGITS}]{{{LENGTH[bits] + 1}}})"
    if not (match := re.fullmatch(form, text.strip(string.whitespace + "\"'"))):
        return None
    place, *digits = map(DIGITS.index, match[1])
    number = sum(digit * 62**i for i, digit in enumerate(reversed(digits)))
    key = keys[place] if place < len(keys) else None
    if key is None or number >> bits:
        return None
    return _speck(bits, _derive_key(bits, prefix, key), number, decrypt=True)


def _derive_key(bits: int, prefix: str, secret: bytes) -> int:
    message, mac = bytes([bits // 8, len(prefix)]) + prefix.encode(), 0
    for at in range(0, len(message), 16):
        block = int.from_bytes(message[at : at + 16], "little")
        mac = _speck(128, int.from_bytes(secret, "little"), mac ^ block)
    return mac


def _speck(bits: int, key: int, block: int, decrypt: bool = False) -> int:
    width = bits // 2
    mask = (1 << width) - 1

    def rotate(word: int, left: int) -> int:
        return (word << left | word >> (width - left)) & mask

    def mix(x: int, y: int, key: int) -> tuple[int, int]:
        x = ((rotate(x, width - 8) + y) & mask) ^ key
        return x, rotate(y, 3) ^ x

    current, *rest = (key >> at & mask for at in range(0, 128, width))
    round_keys = []
    for i in range(ROUNDS[bits]):
        round_keys.append(current)
        rest[i % len(rest)], current = mix(rest[i % len(rest)], current, i)

    x, y = block >> width, block & mask
    for key in reversed(round_keys) if decrypt else round_keys:
        if decrypt:
            y = rotate(y ^ x, width - 3)
            x = rotate(((x ^ key) - y) & mask, 8)
        else:
            x, y = mix(x, y, key)
    return x << width | y
