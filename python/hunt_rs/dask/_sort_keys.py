"""Order-preserving floats for the columns that `hunt_rs.fit` encodes as ranks.

Ranks would need a sort of the whole column. A key needs only the column's range: it is a value's
offset from the minimum or, if float64 can't represent that, the float with that bit pattern.
"""

from decimal import Context, Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hunt_rs._data.column import Array, Floats
from hunt_rs._messages import format_value

from ._summary import count_decimal_places

_MAX_EXACT_SPAN = 2**52
_BITS_OF_ONE = 1023 << 52
#: The bit patterns, which are centered on that of 1.0, must be those of normal floats.
_MAX_SPAN = 2 * (_BITS_OF_ONE - 2**52)
_DECIMAL_CONTEXT = Context(prec=200, traps=[])


class SortKeyCodec(NamedTuple):
    #: In units of the last decimal place.
    minimum: int
    #: The bit pattern of the key of `minimum`. Zero if a key is the offset itself.
    first_bits: int
    #: None unless the values are decimals.
    decimal_places: int | None

    def encode_values(self, values: Array) -> Floats:
        if values.dtype.kind == "O":
            scale = 10 ** (self.decimal_places or 0)
            integers = [int(Fraction(value) * scale) - self.minimum for value in values.tolist()]
            offsets = np.array(integers, np.uint64)
        else:
            offsets = values.astype(np.uint64) - np.uint64(self.minimum % 2**64)
        if not self.first_bits:
            return offsets.astype(np.float64)
        return (offsets + np.uint64(self.first_bits)).view(np.float64)

    def decode_key(self, key: float) -> int | Decimal:
        offset = int(np.float64(key).view(np.uint64)) - self.first_bits if self.first_bits else key
        value = self.minimum + int(offset)
        if self.decimal_places is None:
            return value
        return _DECIMAL_CONTEXT.scaleb(Decimal(value), -self.decimal_places)


def build_key_codec(extremes: Array, label: str) -> SortKeyCodec:
    """`extremes` has a column's minimum, its maximum, and its value with most decimal places."""
    values = extremes.tolist() or [0]
    low, high = min(values), max(values)
    digit_count = max(map(count_decimal_places, values)) if isinstance(low, Decimal) else None
    scale = 10 ** (digit_count or 0)
    is_finite = Decimal(low).is_finite() and Decimal(high).is_finite()
    if not is_finite or (span := int((Fraction(high) - Fraction(low)) * scale)) > _MAX_SPAN:
        note = f", with {digit_count} decimal places" if digit_count else ""
        raise ValueError(
            f"{label} ranges from {format_value(low)} to {format_value(high)}{note}, which is over "
            f"{_MAX_SPAN:.1e} steps, the limit of hunt_rs.dask.fit. Round it, convert it to floats "
            "or to a coarser unit, or drop it."
        )
    first_bits = 0 if span <= _MAX_EXACT_SPAN else _BITS_OF_ONE - span // 2
    return SortKeyCodec(int(Fraction(low) * scale), first_bits, digit_count)
