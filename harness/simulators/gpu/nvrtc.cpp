// The stand-in NVRTC: the host's compiler, with the twin in place of primitives.cuh. The build
// defines TWIN_PRIMITIVES and TWIN_MACHINE as the twin's text, and COMPILE_COMMAND.
#include <spawn.h>
#include <sys/wait.h>

#include <atomic>
#include <cstring>
#include <vector>

#include "device.h"
#include "image.h"

extern char** environ;

struct _nvrtcProgram {
  std::map<std::string, std::string> files;
  std::string log;
  std::string image;
};

namespace {

std::atomic<int64_t> compilations;

// Leaves kernel.so in the folder if it succeeds, and its messages in `log`. `make mutants` names a
// script that is given the command, to plant a fault first or to read the result.
void run_compiler(const std::string& folder, std::span<const char* const> options) {
  std::vector<const char*> words{
      "sh", "-c",
      "cd \"$0\" && ${OPWRIGHT_GPU_LAUNCHER:+sh \"$OPWRIGHT_GPU_LAUNCHER\"} " COMPILE_COMMAND
      " \"$@\" kernel.cpp -o kernel.so >log 2>&1",
      folder.c_str()};
  for (const char* option : options) {
    if (std::string_view(option).starts_with("-D")) words.push_back(option);
  }
  if (std::getenv("OPWRIGHT_GPU_UNOPTIMIZED")) words.push_back("-O0");
  words.push_back(nullptr);
  pid_t child;
  const auto arguments = const_cast<char* const*>(words.data());
  if (const int error = posix_spawn(&child, "/bin/sh", nullptr, nullptr, arguments, environ)) {
    throw std::system_error(error, std::generic_category(), "/bin/sh");
  }
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
}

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
  created->files["kernel.cpp"] = source;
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
  const gpusim::ScratchFolder folder;
  for (const auto& [name, text] : program->files) folder.write(name, text);
  run_compiler(folder.path(), std::span(options, option_count));
  program->log = folder.read("log");
  const std::string library = folder.read("kernel.so");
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
