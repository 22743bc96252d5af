// A run compiles hundreds of kernels, so the headers that they share are parsed once a process.
// The build defines COMPILE_COMMAND.
#include "host_compiler.h"

#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <mutex>
#include <sstream>
#include <tuple>

#include "image.h"

extern char** environ;

namespace gpusim {
namespace {

#ifdef __clang__
// Its precompiled headers hold the paths of their sources, and no scratch folder lasts.
constexpr bool kPrecompiles = false;
constexpr const char* kQuickOptions[] = {"-w"};
#else
constexpr bool kPrecompiles = true;
// These passes are a fifth of a compile at -O1, far more than they save in a kernel's few launches.
constexpr const char* kQuickOptions[] = {
    "-w",
    "-fno-tree-pta",
    "-fno-tree-dominator-opts",
    "-fno-tree-loop-optimize",
    "-fno-tree-dse",
    "-fno-dse",
    "-fno-ipa-modref",
    "-fno-forward-propagate",
    "-fno-move-loop-invariants",
    "-fno-guess-branch-probability",
    "-fira-region=one",
};
#endif

constexpr char kPreludeFile[] = "prelude.h";
// The rest are short, and would multiply the number of preludes.
constexpr std::string_view kLongHeaders[] = {"skeletons.cuh", "trail.cuh", "reductions.cuh"};
constexpr std::string_view kInclude = "#include \"";
// Precompiling costs as much as it saves in two compiles, and many processes need no more.
constexpr int kUsesBeforePrecompiling = 2;

// `make mutants` names a script that is given the command, to plant a fault in any of the files
// first, or to read the result.
bool has_launcher() { return std::getenv("OPWRIGHT_GPU_LAUNCHER"); }

Compiled run_compiler(const ScratchFolder& folder, const Files& files,
                      const std::vector<std::string>& options, const char* input) {
  for (const auto& [name, text] : files) folder.write(name, text);
  std::vector<const char*> words{
      "sh", "-c",
      "cd \"$0\" && ${OPWRIGHT_GPU_LAUNCHER:+sh \"$OPWRIGHT_GPU_LAUNCHER\"} " COMPILE_COMMAND
      " \"$@\" >log 2>&1",
      folder.path().c_str()};
  for (const std::string& option : options) words.push_back(option.c_str());
  const char* output = std::string_view(input) == kKernelFile ? "kernel.so" : "precompiled";
  words.insert(words.end(), {input, "-o", output, nullptr});
  pid_t child;
  const auto arguments = const_cast<char* const*>(words.data());
  if (const int error = posix_spawn(&child, "/bin/sh", nullptr, nullptr, arguments, environ)) {
    throw std::system_error(error, std::generic_category(), "/bin/sh");
  }
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
  return {folder.read(output), folder.read("log")};
}

// The name in the #include that `text` starts with.
std::string_view included_name(std::string_view text) {
  text.remove_prefix(kInclude.size());
  return text.substr(0, text.find('"'));
}

// Adds the files that `text` includes, and those that they include.
void add_included(Files& needed, std::string_view text, const Files& all) {
  for (size_t at = text.find(kInclude); at != text.npos; at = text.find(kInclude, at + 1)) {
    const auto file = all.find(std::string(included_name(text.substr(at))));
    if (file != all.end() && needed.insert(*file).second) add_included(needed, file->second, all);
  }
}

// The macros that a source opens with, and the long headers among the includes after them. It is
// empty if there are no such headers.
std::string prelude_of(const std::string& source) {
  std::istringstream lines(source);
  std::string line, macros, includes;
  while (std::getline(lines, line) && line.starts_with("#define ")) macros += line + '\n';
  for (; lines && line.starts_with(kInclude); std::getline(lines, line)) {
    if (std::ranges::count(kLongHeaders, included_name(line))) includes += line + '\n';
  }
  return includes.empty() ? "" : macros + includes;
}

// Empty until the prelude has proved to be common. It stays in memory, so no crash leaves a file.
std::string_view precompiled(const std::string& prelude, const Files& all,
                             std::vector<std::string> options) {
  struct Entry {
    int uses = 0;
    std::string header;
  };
  static std::mutex mutex;
  static auto& entries = *new std::map<std::tuple<Files, std::vector<std::string>>, Entry>;
  Files files{{kPreludeFile, prelude}};
  add_included(files, prelude, all);
  const std::lock_guard lock(mutex);
  Entry& entry = entries[{files, options}];
  if (entry.uses++ == kUsesBeforePrecompiling) {
    options.insert(options.end(), {"-x", "c++-header"});
    entry.header = run_compiler(ScratchFolder(), files, options, kPreludeFile).output;
  }
  return entry.header;
}

}  // namespace

Compiled compile_kernel(const Files& files, std::vector<std::string> options) {
  options.insert(options.end(), std::begin(kQuickOptions), std::end(kQuickOptions));
  if (std::getenv("OPWRIGHT_GPU_UNOPTIMIZED")) options.push_back("-O0");
  const ScratchFolder folder;
  if (has_launcher()) return run_compiler(folder, files, options, kKernelFile);

  const std::string& source = files.at(kKernelFile);
  Files needed{{kKernelFile, source}};
  add_included(needed, source, files);
  if (const std::string prelude = prelude_of(source); kPrecompiles && !prelude.empty()) {
    if (const std::string_view header = precompiled(prelude, files, options); !header.empty()) {
      folder.write(std::string(kPreludeFile) + ".gch", header);
      needed[kPreludeFile] = prelude;
      options.insert(options.end(), {"-include", kPreludeFile});
    }
  }
  return run_compiler(folder, needed, options, kKernelFile);
}

}  // namespace gpusim
