// Each allocation of each call fails in turn. The call must say so, and work the next time.
#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <span>

#include "common.h"

namespace {

// Allocations left before one fails, if positive.
thread_local long countdown = 0;

// The simulator stands for macOS, which throws nothing.
bool called_by_simulator() {
  static const char* const simulator = std::getenv("LIBANE_SYSTEM_LIBRARY");
  if (simulator == nullptr) return false;
  static const auto home_of = [](void* address) {
    Dl_info place{};
    dladdr(address, &place);
    return place.dli_fname;
  };
  void* frames[32];
  return std::ranges::any_of(std::span(frames, backtrace(frames, 32)), [](void* frame) {
    const char* file = home_of(frame);
    return file != nullptr && std::strcmp(file, simulator) == 0;
  });
}

void* allocate(size_t bytes, size_t alignment) {
  if (countdown > 0 && !called_by_simulator() && --countdown == 0) throw std::bad_alloc();
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, sizeof(void*)), bytes) != 0)
    throw std::bad_alloc();
  return memory;
}

// `attempt` makes the calls, releases what they made, and says whether they all succeeded.
template <class Attempt>
void fail_each_allocation(Attempt attempt) {
  for (long survivors = 0;; ++survivors) {
    libane_set_backend("a name that only replaces the last error");
    countdown = survivors + 1;
    const bool succeeded = attempt(), reached = countdown == 0;
    countdown = 0;
    EXPECT(succeeded || (reached && std::strstr(libane_last_error(), "out of memory") != nullptr));
    if (reached) continue;
    EXPECT(survivors > 0);
    return;
  }
}

bool passed(libane_status_t status) {
  EXPECT(status == LIBANE_OK || status == LIBANE_ERR_OOM);
  return status == LIBANE_OK;
}

void expect_all(const Halves& values, uint16_t wanted) {
  EXPECT(std::ranges::count(values, wanted) == std::ssize(values));
}

}  // namespace

void* operator new(size_t bytes) { return allocate(bytes, alignof(std::max_align_t)); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return allocate(bytes, size_t(alignment));
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return std::malloc(bytes); }
void* operator new[](size_t bytes) { return operator new(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, size_t) noexcept { std::free(memory); }

int main(int, char** arguments) {
  const bool on_ane = start(arguments);
  const libane_shape_t shape = shape_of(2, 16);
  Halves x(32, kOne), y(32), fours(32, kFour);

  fail_each_allocation([&] {
    const libane_graph_t graph = libane_graph_create();
    const bool built = graph != nullptr && add_doubling_block(graph, 1, 16);
    const libane_plan_t plan = built ? libane_graph_plan(graph, "m4") : nullptr;
    libane_plan_release(plan);
    libane_graph_release(graph);
    return plan != nullptr;
  });

  const libane_graph_t graph = libane_graph_create();
  EXPECT(add_doubling_block(graph, 1, 16));
  libane_compiled_graph_t compiled = nullptr;
  fail_each_allocation([&] {
    libane_compiled_graph_release(compiled);
    return (compiled = libane_graph_compile(graph)) != nullptr;
  });
  fail_each_allocation([&] { return passed(run(libane_graph_execute, compiled, x, y)); });
  expect_all(y, kTwo);
  libane_compiled_graph_release(compiled);
  libane_graph_release(graph);

  libane_handle_t handle = nullptr;
  fail_each_allocation([&] {
    libane_release(handle);
    libane_cache_flush();
    const libane_compile_request_t request{LIBANE_OP_GELU, shape, nullptr, 0};
    return libane_compile_batch(&request, 1, &handle) == LIBANE_OK;
  });
  fail_each_allocation(
      [&] { return passed(libane_execute(handle, fours.data(), y.data(), shape)); });
  expect_all(y, kFour);

  if (on_ane) {
    libane_mil_handle_t mil = compile_doubling_mil();
    fail_each_allocation([&] { return passed(run(libane_mil_execute, mil, x, y)); });
    expect_all(y, kTwo);
    libane_mil_release(mil);
    fail_each_allocation([&] {
      libane_mil_release(mil = compile_doubling_mil());
      return mil != nullptr;
    });
  } else {
    fail_each_allocation(
        [&] { return passed(libane_matmul_f16(as_f16(x), as_f16(x), as_f16(y), 8, 4, 4)); });
    expect_all(y, kFour);
  }
  libane_release(handle);
  finish(on_ane);
}
