// Programs that the caller writes in MIL, which go to the bridge as they are.
#include <libane.h>

#include <vector>

#include "bridge/bridge.h"
#include "diagnostics.h"
#include "storage.h"

struct libane_mil_program_s : ane::bridge::Program {
  libane_mil_program_s(std::string_view mil, std::span<const ane::bridge::Weight> given)
      : Program(mil, given), text(mil) {
    for (const auto& [file, data] : given)
      weights.emplace_back(file, ane::Bytes::copy_of(data.data(), data.size()));
  }

  // Kept for libane_mil_save.
  std::string text;
  std::vector<std::pair<std::string, ane::Bytes>> weights;
};

namespace ane {
namespace {

// Far above real use. A count or size past these is a caller's mistake, and is never followed.
constexpr size_t kMaxBuffers = size_t{1} << 20;
constexpr size_t kMaxBufferBytes = size_t{1} << 32;

constexpr FileKind kMilFile{"ANEM", "a MIL program"};

void check_buffer(const char* array, size_t index, const void* data, size_t bytes) {
  if (data == nullptr) throw Error(LIBANE_ERR_INVALID_ARG, array, "[", index, "] is NULL");
  if (bytes == 0 || bytes > kMaxBufferBytes) {
    throw Error(LIBANE_ERR_INVALID_ARG, array, "[", index, "] has ", bytes,
                " bytes; a buffer holds 1 to ", kMaxBufferBytes);
  }
}

std::vector<bridge::Weight> weights_of(const char** names, const void** data, const size_t* sizes,
                                       size_t count) {
  if (count > kMaxBuffers) {
    throw Error(LIBANE_ERR_INVALID_ARG, count, " weights are more than ", kMaxBuffers);
  }
  std::vector<bridge::Weight> weights;
  for (size_t index = 0; index < count; ++index) {
    const auto* elements = static_cast<const std::byte*>(require(data, "weight_data")[index]);
    const size_t bytes = require(sizes, "weight_sizes")[index];
    check_buffer("weight_data", index, elements, bytes);
    const char* name = require(names, "weight_names")[index];
    weights.push_back({require(name, cat("weight_names[", index, "]")), {elements, bytes}});
  }
  return weights;
}

// The caller's buffers are in binding order already, so their ports need no names.
std::vector<bridge::Port> ports_of(const char* array, const void* const* data, const size_t* sizes,
                                   size_t count) {
  if (count == 0 || count > kMaxBuffers) {
    throw Error(LIBANE_ERR_EXECUTE_FAILED, array, " has ", count, " buffers; pass one for each ",
                "variable, in the alphabetical order of their names");
  }
  std::vector<bridge::Port> ports;
  for (size_t index = 0; index < count; ++index) {
    check_buffer(array, index, data[index], sizes[index]);
    ports.push_back({.name = "", .row_bytes = sizes[index], .device_row_bytes = sizes[index]});
  }
  return ports;
}

void execute(libane_mil_handle_t h, const void** in_data, const size_t* in_sizes, size_t num_inputs,
             void** out_data, const size_t* out_sizes, size_t num_outputs,
             libane_perf_stats_t* stats) {
  require(h, "the handle");
  if (num_inputs != 0) require(in_data, "in_data"), require(in_sizes, "in_sizes");
  if (num_outputs != 0) require(out_data, "out_data"), require(out_sizes, "out_sizes");
  const auto inputs = ports_of("in_data", in_data, in_sizes, num_inputs);
  const auto outputs = ports_of("out_data", out_data, out_sizes, num_outputs);
  h->run({inputs, outputs}, {in_data, num_inputs}, {out_data, num_outputs}, stats);
}

}  // namespace
}  // namespace ane

using ane::guard;
using ane::guard_or;

libane_mil_handle_t libane_mil_compile(const char* mil_text, const char** weight_names,
                                       const void** weight_data, const size_t* weight_sizes,
                                       size_t num_weights) {
  return guard_or(__func__, libane_mil_handle_t{}, [&] {
    const std::string_view text = ane::require(mil_text, "mil_text");
    const auto weights = ane::weights_of(weight_names, weight_data, weight_sizes, num_weights);
    return new libane_mil_program_s(text, weights);
  });
}

libane_status_t libane_mil_execute(libane_mil_handle_t h, const void** in_data,
                                   const size_t* in_sizes, size_t num_inputs, void** out_data,
                                   const size_t* out_sizes, size_t num_outputs) {
  return guard(__func__, [&] {
    ane::execute(h, in_data, in_sizes, num_inputs, out_data, out_sizes, num_outputs, nullptr);
  });
}

libane_status_t libane_mil_execute_stats(libane_mil_handle_t h, const void** in_data,
                                         const size_t* in_sizes, size_t num_inputs, void** out_data,
                                         const size_t* out_sizes, size_t num_outputs,
                                         libane_perf_stats_t* stats_out) {
  return guard(__func__, [&] {
    ane::execute(h, in_data, in_sizes, num_inputs, out_data, out_sizes, num_outputs, stats_out);
  });
}

libane_status_t libane_mil_save(libane_mil_handle_t h, const char* path) {
  return guard(__func__, [&] {
    ane::require(h, "the handle");
    ane::FileWriter file(ane::require(path, "path"), ane::kMilFile);
    file.text(h->text);
    file.number(h->weights.size());
    for (const auto& [name, elements] : h->weights) {
      file.text(name);
      file.bytes(elements.span());
    }
    file.finish();
  });
}

libane_mil_handle_t libane_mil_load(const char* path) {
  return guard_or(__func__, libane_mil_handle_t{}, [&] {
    ane::FileReader file(ane::require(path, "path"), ane::kMilFile);
    const std::string text = file.text();
    std::vector<ane::bridge::Weight> weights;
    for (size_t left = file.number(ane::kMaxBuffers); left > 0; --left)
      weights.push_back({file.text(), file.bytes().span()});
    file.finish();
    return new libane_mil_program_s(text, weights);
  });
}

const char* libane_mil_text(libane_mil_handle_t h) {
  return h == nullptr ? nullptr : h->text.c_str();
}

int libane_mil_sram_spill(libane_mil_handle_t h) { return h == nullptr ? -1 : h->spills(); }

void libane_mil_release(libane_mil_handle_t h) { delete h; }
