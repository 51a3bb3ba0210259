"""hiprtc_launch.py HIP HIPRTC PROCESSOR: compiles a kernel with hipRTC, then loads and launches it, all by ctypes."""

import sys
from ctypes import CDLL, byref, c_char_p, c_size_t, c_void_p, create_string_buffer

hip, hiprtc = CDLL(sys.argv[1]), CDLL(sys.argv[2])
program, module, function, size = c_void_p(), c_void_p(), c_void_p(), c_size_t()

source = b'extern "C" __global__ void idle() {}'
options = (c_char_p * 1)(f"--gpu-architecture={sys.argv[3]}".encode())
assert hiprtc.hiprtcCreateProgram(byref(program), source, b"idle.hip", 0, None, None) == 0
assert hiprtc.hiprtcCompileProgram(program, 1, options) == 0
assert hiprtc.hiprtcGetCodeSize(program, byref(size)) == 0
code = create_string_buffer(size.value)
assert hiprtc.hiprtcGetCode(program, code) == 0

if status := hip.hipModuleLoadData(byref(module), code):
    print(f"load={status}")
    sys.exit(3)
assert hip.hipModuleGetFunction(byref(function), module, b"idle") == 0
assert hip.hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, None, None, None) == 0
assert hip.hipDeviceSynchronize() == 0
print("done")
