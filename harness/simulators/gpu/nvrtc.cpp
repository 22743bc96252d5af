// The stand-in NVRTC: the host's compiler, with the twin in place of primitives.cuh. The build
// defines TWIN_PRIMITIVES and TWIN_MACHINE as the twin's text.
#include <atomic>
#include <cstring>
#include <vector>

#include "device.h"
#include "host_compiler.h"
#include "image.h"

struct _nvrtcProgram {
  gpusim::Files files;
  std::string log;
  std::string image;
};

namespace {

std::atomic<int64_t> compilations;

}  // namespace

EXPORT const char* nvrtcGetErrorString(nvrtcResult result) {
  return result == NVRTC_SUCCESS ? "no error" : "the host's compiler failed";
}

EXPORT nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13, *minor = 0;
  return NVRTC_SUCCESS;
}

// The host's code serves every card, so it lists no architecture and has no PTX.
EXPORT nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = 0;
  return NVRTC_SUCCESS;
}
EXPORT nvrtcResult nvrtcGetSupportedArchs(int*) { return NVRTC_SUCCESS; }
EXPORT nvrtcResult nvrtcGetPTXSize(nvrtcProgram, size_t*) { return NVRTC_ERROR_COMPILATION; }
EXPORT nvrtcResult nvrtcGetPTX(nvrtcProgram, char*) { return NVRTC_ERROR_COMPILATION; }

EXPORT nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*,
                                      int header_count, const char* const* headers,
                                      const char* const* header_names) try {
  auto created = std::make_unique<_nvrtcProgram>();
  for (int i = 0; i < header_count; ++i) created->files[header_names[i]] = headers[i];
  created->files[gpusim::kKernelFile] = source;
  created->files["primitives.cuh"] = TWIN_PRIMITIVES;
  created->files["machine.h"] = TWIN_MACHINE;
  *program = created.release();
  return NVRTC_SUCCESS;
} catch (const std::bad_alloc&) {
  return NVRTC_ERROR_OUT_OF_MEMORY;
}

EXPORT nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count,
                                       const char* const* options) try {
  ++compilations;
  std::vector<std::string> macros;
  for (const std::string_view option : std::span(options, option_count)) {
    if (option.starts_with("-D")) macros.emplace_back(option);
  }
  const auto [library, log] = gpusim::compile_kernel(program->files, macros);
  program->log = log;
  if (library.empty()) return NVRTC_ERROR_COMPILATION;
  const gpusim::ImageHeader header{.library_bytes = library.size()};
  program->image = std::string(reinterpret_cast<const char*>(&header), sizeof header) + library;
  return NVRTC_SUCCESS;
} catch (const std::exception& error) {
  program->log = error.what();
  return NVRTC_ERROR_COMPILATION;
}

EXPORT nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* bytes) {
  *bytes = program->log.size() + 1;
  return NVRTC_SUCCESS;
}

EXPORT nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  std::memcpy(log, program->log.c_str(), program->log.size() + 1);
  return NVRTC_SUCCESS;
}

EXPORT nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* bytes) {
  *bytes = program->image.size();
  return NVRTC_SUCCESS;
}

EXPORT nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  program->image.copy(cubin, program->image.size());
  return NVRTC_SUCCESS;
}

EXPORT nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  *program = nullptr;
  return NVRTC_SUCCESS;
}

EXPORT int64_t gpusimCompilations() { return compilations; }
