// Turns a workload into kernels, tables and launches. Nothing here calls CUDA.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "device.h"
#include "workload.h"

namespace cubutterfly {

struct Kernel {
  std::string symbol;  // an extern "C" kernel with one parameter, passed by value
  std::string source;  // includes the embedded headers by their bare file names
  uint32_t threads = 0;
  uint32_t cluster = 1;  // blocks a cluster, set at launch
  uint32_t shared_bytes = 0;
  bool launches_early = false;  // and waits by itself for the work before it on the stream
};

enum class Buffer { kInput, kOutput, kWorkspace, kTables, kSpectra };

// At each execution, the 8 bytes at `position` in the arguments become `buffer` + `offset`.
struct Relocation {
  uint32_t position;
  Buffer buffer;
  uint64_t offset;
};

inline constexpr size_t kMaxArgumentBytes = 4096;

struct Launch {
  size_t kernel = 0;
  uint32_t blocks = 0;
  std::vector<std::byte> arguments;
  std::vector<Relocation> relocations;
};

// Zeroes part of the workspace. Both numbers are multiples of 4.
struct Clear {
  uint64_t offset, bytes;
};

// How the tables reach the device, once. The launches fill their start, and `given` follows that.
struct TableSetup {
  uint64_t filled_bytes = 0;
  std::vector<std::byte> given;
  std::vector<Launch> launches;
  uint64_t scratch_bytes = 0;  // the launches' workspace
};

struct Schedule {
  std::vector<Kernel> kernels;  // the last one fills the tables, if they have launches
  std::vector<std::variant<Clear, Launch>> steps;
  TableSetup tables;
  uint64_t workspace_bytes = 0;
};

// Models each variant at most once, and only when asked. Threads may share it.
class Planner {
 public:
  Planner(const Workload& workload, const Device& device);
  ~Planner();

  bool is_legal(const VariantInfo& variant) const;

  // The legal variants, the static model's choice first.
  std::vector<const VariantInfo*> rank_variants() const;

  // Empty if the variant is not legal. Every schedule reads the caller's input in its first kernel
  // and writes the caller's output in its last, padding, cropping and striding as it goes.
  std::optional<Schedule> lower(const VariantInfo& variant) const;

 private:
  class Search;
  std::map<const VariantInfo*, std::unique_ptr<Search>> searches_;
};

}  // namespace cubutterfly
