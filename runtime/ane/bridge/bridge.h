// The Neural Engine as the rest of libane sees it: a device that compiles MIL and runs it.
// Everything here is thread-safe, and fails by throwing ane::Error or std::bad_alloc.
// R1, R2 and so on name the device's constraints, which are in specs/constraints.
#pragma once

#include <libane.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "ane/constraints.h"

namespace ane::bridge {

// The first call loads the framework and runs the known-answer program. A framework that is
// present but fails either step is logged once, as a warning.
bool available();

// Why `available` is false, and the cure if there is one.
const std::string& unavailable_reason();

// All zeros if the system says nothing of a Neural Engine.
const libane_device_info_t& device_info();

// The profile of this machine's chip; the generic one without a Neural Engine.
const constraints::Chip& chip();

// The compiles that this process has made, failed ones included, and those that it has left.
int compile_count();
inline int compiles_left() { return constraints::kCompileBudget - compile_count(); }

// The elements of one tensor: int8 if the MIL declares it so, and otherwise fp16. MIL reads them as
// BLOBFILE(path = string("@model_path/weights/<file>"), offset = uint64(kBlobOffset)).
struct Weight {
  std::string file;
  std::span<const std::byte> data;
};

inline constexpr uint64_t kBlobOffset = 64;

// How each of libane's own programs starts.
inline constexpr std::string_view kMilHeader =
    "program(1.3)\n"
    R"([buildInfo = dict<string, string>({{"coremlc-component-MIL", "3510.2.1"}, )"
    R"({"coremlc-version", "3505.4.1"}, {"coremltools-component-milinternal", ""}, )"
    R"({"coremltools-version", "9.0"}})])"
    "\n";

// An input or output of a program: dense rows on the host, padded ones on the device.
// The bridge never writes or reads the padding.
struct Port {
  std::string name;  // the MIL variable; surfaces bind in the order of these names
  size_t rows = 1;
  size_t row_bytes = 0;
  size_t device_row_bytes = 0;
};

// The port of a tensor whose last axis the MIL declares as padded_seq(seq).
inline Port tensor_port(std::string name, size_t rows, size_t seq) {
  return {std::move(name), rows, 2 * seq, 2 * constraints::padded_seq(seq)};
}

struct Signature {
  std::span<const Port> inputs, outputs;
};

class Model;

class Program {
 public:
  // Compiles and loads, which spends one slot of the process's compile budget.
  // Fails with UNAVAILABLE, INVALID_ARG (a weight's file name) or COMPILE_FAILED.
  Program(std::string_view mil, std::span<const Weight> weights);
  ~Program();

  // One dispatch, with a buffer for each port in the signature's order. An output may alias an
  // input. Surfaces are kept between runs. Fails with EXECUTE_FAILED.
  void run(Signature signature, std::span<const void* const> inputs, std::span<void* const> outputs,
           libane_perf_stats_t* stats = nullptr) const;

  // Unloads and loads again, at no cost to the budget. After EXECUTE_FAILED, runs fail too.
  void reload() const;

  // Frees its place on the device until it next runs.
  void unload() const;

  // Whether the framework placed intermediates outside SRAM.
  bool spills() const;

 private:
  std::unique_ptr<Model> model_;
};

}  // namespace ane::bridge
