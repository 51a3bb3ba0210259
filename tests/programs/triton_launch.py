"""triton_launch.py [LDS]: compiles a Triton kernel and launches it, with its own amount of LDS or with this one."""

import ctypes
import os
import sys

import triton
import triton.language as tl
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils


class DriverWithoutTorch(HIPDriver):
    """Triton needs PyTorch only to learn the current device."""

    def __init__(self):
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self):
        return 0


@triton.jit
def total(values):
    tl.store(values, tl.sum(tl.load(values + tl.arange(0, 1024))))


triton.runtime.driver.set_active(DriverWithoutTorch())
hip = ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"])
values = ctypes.c_void_p()
assert hip.hipMalloc(ctypes.byref(values), ctypes.c_size_t(4096)) == 0

kernel = triton.compile(triton.compiler.ASTSource(total, {"values": "*fp32"}))
# Triton's Python checks the amount that its compiler chose, and its launcher takes the one that it is given.
launcher = kernel.run
warps, ctas, lds = kernel.packed_metadata
lds = int(sys.argv[1]) if sys.argv[1:] else lds
launcher(1, 1, 1, 0, kernel.function, (warps, ctas, lds), None, None, None, values.value)
assert hip.hipDeviceSynchronize() == 0
print("done")
