// The calls that set and report the state of the process and its device.
#include <algorithm>

#include "api/arguments.h"
#include "cpu/blas.h"
#include "cpu/threads.h"
#include "execution/cache.h"

using namespace ane;

const char* libane_version(void) { return LIBANE_VERSION; }

const char* libane_last_error(void) { return last_error(); }

void libane_set_log_level(libane_log_level_t level) {
  set_log_level(
      libane_log_level_t(std::clamp<int>(raw_value(level), LIBANE_LOG_SILENT, LIBANE_LOG_DEBUG)));
}

void libane_set_backend(const char* backend) {
  guard(__func__, [&] {
    if (backend == nullptr) return set_backend(Backend::kAutomatic);
    const std::string_view name = backend;
    if (name != "ane" && name != "cpu") {
      throw Error(LIBANE_ERR_INVALID_ARG, "unknown backend \"", name,
                  "\"; pass \"ane\", \"cpu\" or NULL");
    }
    set_backend(name == "ane" ? Backend::kAne : Backend::kCpu);
  });
}

void libane_cache_flush(void) {
  guard(__func__, [] {
    op_cache().clear();
    graph_cache().clear();
  });
}

void libane_end_job(void) { libane_cache_flush(); }

size_t libane_cache_size_bytes(void) {
  return guard_or(__func__, size_t{0}, [] { return op_cache().stats().bytes; });
}

libane_status_t libane_cache_stats(libane_cache_stats_t* out) {
  return guard(__func__, [&] { *require(out, "out") = graph_cache().stats(); });
}

void libane_cache_clear(void) {
  guard(__func__, [] { graph_cache().clear(); });
}

size_t libane_cache_prune(size_t max_entries) {
  return guard_or(__func__, size_t{0}, [&] { return graph_cache().prune(max_entries); });
}

void libane_cache_set_capacity(size_t capacity) {
  guard(__func__, [&] { graph_cache().set_capacity(capacity); });
}

int libane_available(void) { return guard_or(__func__, false, bridge::available); }

libane_status_t libane_device_info(libane_device_info_t* out) {
  return guard(__func__, [&] { *require(out, "out") = bridge::device_info(); });
}

libane_shape_limits_t libane_get_shape_limits(void) {
  const auto chip = guard_or(__func__, constraints::kGenericChip, bridge::chip);
  return {chip.api_max_seq, chip.api_max_channels, constraints::kSeqAlignment};
}

int libane_compile_count(void) { return guard_or(__func__, 0, bridge::compile_count); }

int libane_compile_slots_remaining(void) { return guard_or(__func__, 0, bridge::compiles_left); }

uint64_t libane_dispatch_count(void) { return dispatch_count(); }

libane_status_t libane_set_cpu_threads(int count) {
  return guard(__func__, [&] {
    if (count < 0 || size_t(count) > cpu::kMaxThreads) {
      throw Error(LIBANE_ERR_INVALID_ARG, "count = ", count, "; pass 1 to ", cpu::kMaxThreads,
                  ", or 0 for the default");
    }
    cpu::set_thread_count(size_t(count));
  });
}

libane_status_t libane_set_cpu_kernels(const char* name) {
  return guard(__func__, [&] { cpu::choose_instruction_set(name); });
}

const char* libane_cpu_info(void) {
  return guard_or(__func__, "", [] {
    thread_local std::string text;
    text = cat("kernels: ", cpu::instruction_set().name, ", threads: ", cpu::thread_count(),
               ", BLAS: ", cpu::blas_name());
    return text.c_str();
  });
}
