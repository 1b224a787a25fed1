"""Uses a shared build of posenc::c from Python. The arguments are the library and a GGUF file."""

import ctypes
import math
import sys

POSENC_F32 = 1
POSENC_BAD_INPUT = 1
SIZES = ("batch", "tokens", "heads", "dim")
STRIDES = ("batch_stride", "token_stride", "head_stride", "channel_stride")


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        *((name, ctypes.c_int64) for name in SIZES + STRIDES),
        ("reserved", ctypes.c_int64 * 2),
    )


def main() -> None:
    posenc = ctypes.CDLL(sys.argv[1])
    posenc.posenc_last_error.restype = ctypes.c_char_p

    def check(status: int) -> None:
        if status != 0:
            sys.exit(posenc.posenc_last_error().decode())

    model, rope = ctypes.c_void_p(), ctypes.c_void_p()
    check(posenc.posenc_model_open(sys.argv[2].encode(), ctypes.byref(model)))
    check(posenc.posenc_model_rope(model, ctypes.c_int64(0), ctypes.byref(rope)))

    values = (ctypes.c_float * 128)(1.0)
    query = Tensor(ctypes.addressof(values), POSENC_F32, batch=1, tokens=1, heads=1, dim=128)
    ids = (ctypes.c_int64 * 2)(10**9)
    check(posenc.posenc_rope_apply(rope, ctypes.byref(query), ids, ctypes.c_int64(1)))
    # The first pair turns by one radian per position.
    error = max(abs(values[0] - math.cos(1e9)), abs(values[1] - math.sin(1e9)))
    print(f"off by {error:.2g} at position 10^9")

    status = posenc.posenc_rope_apply(rope, ctypes.byref(query), ids, ctypes.c_int64(2))
    print(posenc.posenc_last_error().decode())
    check(posenc.posenc_rope_free(rope))
    check(posenc.posenc_model_free(model))
    sys.exit(0 if error < 5e-7 and status == POSENC_BAD_INPUT else 1)


if __name__ == "__main__":
    main()
