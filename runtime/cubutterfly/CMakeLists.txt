# libcubutterfly
