"""Writes a DLL with no code, whose every export stands for the same name in another DLL."""

import struct
from collections.abc import Mapping

_FILE_ALIGNMENT, _PAGE = 0x200, 0x1000
_DIRECTORY_SIZE = 40
_DLL_FLAGS = 0x2022  # executable image, large address aware, DLL
_LOADER_FLAGS = 0x0160  # high entropy, dynamic base, no-execute: ARM64 refuses a DLL without them
_READ_ONLY_DATA = 0x40000040


def forwarder_dll(name: str, target: str, ordinals: Mapping[str, int], machine: int) -> bytes:
    """The PE file `name`, which forwards each of the named exports to the DLL `target`."""
    table = _export_table(name, target.removesuffix(".dll"), ordinals)
    stored = _round_up(len(table), _FILE_ALIGNMENT)
    headers = b"".join(
        [
            struct.pack("<2s58xI", b"MZ", 64),
            struct.pack("<4sHH12xHH", b"PE", machine, 1, 240, _DLL_FLAGS),
            struct.pack("<HBB4xI12xQ", 0x20B, 14, 0, stored, 0x180000000),
            struct.pack("<IIHH4xHH4x", _PAGE, _FILE_ALIGNMENT, 6, 2, 6, 2),
            struct.pack("<II4x", _PAGE + _round_up(len(table), _PAGE), _FILE_ALIGNMENT),
            struct.pack("<HH4Q4xI", 2, _LOADER_FLAGS, 1 << 20, _PAGE, 1 << 20, _PAGE, 16),
            struct.pack("<II120x", _PAGE, len(table)),
            struct.pack("<8s4I", b".rdata", len(table), _PAGE, stored, _FILE_ALIGNMENT),
            struct.pack("<12xI", _READ_ONLY_DATA),
        ]
    )
    return headers.ljust(_FILE_ALIGNMENT, b"\0") + table.ljust(stored, b"\0")


def _export_table(name: str, target: str, ordinals: Mapping[str, int]) -> bytes:
    names = sorted(ordinals)  # the loader searches them by bisection
    base = min(ordinals.values())
    slots = [0] * (max(ordinals.values()) - base + 1)
    slots_at = _PAGE + _DIRECTORY_SIZE
    names_at = slots_at + 4 * len(slots)
    indexes_at = names_at + 4 * len(names)
    strings_at = indexes_at + 2 * len(names)
    strings = bytearray()

    def store(text: str) -> int:
        address = strings_at + len(strings)
        strings.extend(text.encode() + b"\0")
        return address

    own_name = store(name)
    for export in names:
        # An address inside the export table is what marks a slot as forwarded.
        slots[ordinals[export] - base] = store(f"{target}.{export}")
    words = [own_name, base, len(slots), len(names), slots_at, names_at, indexes_at]
    words += [*slots, *map(store, names)]
    indexes = [ordinals[export] - base for export in names]
    return struct.pack(f"<12x{len(words)}I{len(names)}H", *words, *indexes) + strings


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
