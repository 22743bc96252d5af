// What the three stress programs share. Each takes a back end, "cpu" or "ane", as its argument.
#pragma once

#include <dlfcn.h>
#include <libane.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define EXPECT(condition)                                                                 \
  do {                                                                                    \
    if (!(condition)) {                                                                   \
      std::fprintf(stderr, "%s:%d: %s\nlast error: %s\n", __FILE__, __LINE__, #condition, \
                   libane_last_error());                                                  \
      std::abort();                                                                       \
    }                                                                                     \
  } while (false)

using Halves = std::vector<uint16_t>;
constexpr uint16_t kOne = 0x3C00, kTwo = 0x4000, kFour = 0x4400;
constexpr uint32_t kBadId = LIBANE_INVALID_TENSOR_ID;

inline libane_shape_t shape_of(int32_t channels, int32_t seq) { return {{1, channels, 1, seq}, 4}; }

inline libane_f16_t* as_f16(Halves& values) {
  return reinterpret_cast<libane_f16_t*>(values.data());
}

// Whether the ANE is the back end.
inline bool start(char** arguments) {
  libane_set_log_level(LIBANE_LOG_SILENT);
  libane_set_backend(arguments[1]);
  const bool on_ane = std::string(arguments[1]) == "ane";
  EXPECT(!on_ane || libane_available());
  return on_ane;
}

// With every handle released and the cache flushed, nothing is left on the simulator.
inline void finish(bool on_ane) {
  libane_cache_flush();
  EXPECT(libane_cache_size_bytes() == 0);
  if (!on_ane) return;
  void* simulator = dlopen(std::getenv("LIBANE_SYSTEM_LIBRARY"), RTLD_NOW);
  const auto count =
      reinterpret_cast<int64_t (*)(const char*)>(dlsym(simulator, "opwright_ane_get"));
  EXPECT(count("dispatches") > 1 && count("live_objects") == 0 && count("loaded_programs") == 0);
}

// y = 2 x over [1, 32], for a weight file of twos.
constexpr char kMil[] = R"(program(1.3)
[buildInfo = dict<string, string>({{"coremlc-version", "3505.4.1"}})] {
func main<ios18>(tensor<fp16, [1, 1, 1, 32]> x) {
  tensor<fp16, [32]> w = const()[name = string("w"), val = tensor<fp16, [32]>(
      BLOBFILE(path = string("@model_path/weights/w.bin"), offset = uint64(64)))];
  tensor<fp16, [1, 1, 1, 32]> y = mul(x = x, y = w)[name = string("y")];
} -> (y); })";

inline libane_mil_handle_t compile_doubling_mil() {
  static const Halves twos(32, kTwo);
  const char* name = "w.bin";
  const void* data = twos.data();
  const size_t bytes = 64;
  return libane_mil_compile(kMil, &name, &data, &bytes, 1);
}

// Calls libane_graph_execute or libane_mil_execute with one input and one output.
template <class Execute, class Handle>
libane_status_t run(Execute execute, Handle handle, const Halves& x, Halves& y) {
  const void* input = x.data();
  void* output = y.data();
  const size_t input_bytes = 2 * x.size(), output_bytes = 2 * y.size();
  return execute(handle, &input, &input_bytes, 1, &output, &output_bytes, 1);
}

// y = 2 x for a constant x, by way of a matrix of 1/C and a residual. False if a step failed.
inline bool add_doubling_block(libane_graph_t graph, int log2_channels, int32_t seq) {
  const libane_shape_t shape = shape_of(1 << log2_channels, seq);
  static thread_local uint16_t weights[256 * 256];
  const size_t count = size_t{1} << 2 * log2_channels;
  std::fill_n(weights, count, kOne - (log2_channels << 10));
  uint32_t ids[2] = {libane_graph_add_input(graph, "x", shape), kBadId};
  if (ids[0] == kBadId) return false;
  ids[1] = libane_graph_add_op(graph, LIBANE_OP_MATMUL, ids, 1, shape, weights, 2 * count);
  if (ids[1] == kBadId) return false;
  const uint32_t sum = libane_graph_add_op(graph, LIBANE_OP_ADD, ids, 2, shape, nullptr, 0);
  return sum != kBadId && libane_graph_mark_output(graph, sum, "y") == LIBANE_OK;
}
