"""What NVRTC makes of a kernel, for tests of what the simulator cannot show."""

import ctypes

from cuda import pathfinder

from opwright.harness.butterfly.conformance import kernel_folders


def ptx_of(source):
    nvrtc = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path)
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    words = ["-std=c++20", "-default-device", "-device-int128", "-arch=compute_90"]
    options = [word.encode() for word in (*words, *(f"-I{each}" for each in kernel_folders()))]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"plan.cu", 0, None, None)
    assert not nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*options)
    )
    nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetPTX(program, text := ctypes.create_string_buffer(size.value))
    return text.value.decode()
