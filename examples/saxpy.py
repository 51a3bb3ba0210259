"""python saxpy.py COUNT [BLOCK]: launches the sample kernel through HIP, on two buffers of 1,048,576 floats.

A larger COUNT overruns them. Try that under `hsa-loader run`.
"""

import sys
from ctypes import CDLL, addressof, byref, c_char_p, c_float, c_size_t, c_uint, c_void_p
from pathlib import Path

hip = CDLL("libamdhip64.so")
hip.hipGetErrorString.restype = c_char_p


def check(status: int) -> None:
    if status:
        sys.exit(f"HIP error: {hip.hipGetErrorString(status).decode()}")


count = int(sys.argv[1])
block = int(sys.argv[2]) if sys.argv[2:] else 256
x, y, module, saxpy = c_void_p(), c_void_p(), c_void_p(), c_void_p()
for buffer in x, y:
    check(hip.hipMalloc(byref(buffer), c_size_t(4 << 20)))
check(hip.hipModuleLoad(byref(module), bytes(Path(__file__).with_suffix(".hsaco"))))
check(hip.hipModuleGetFunction(byref(saxpy), module, b"saxpy"))

arguments = c_float(2), x, y, c_uint(count)
pointers = (c_void_p * len(arguments))(*map(addressof, arguments))
blocks = -(-count // block)
check(hip.hipModuleLaunchKernel(saxpy, blocks, 1, 1, block, 1, 1, 0, None, pointers, None))
check(hip.hipDeviceSynchronize())
print("done")
