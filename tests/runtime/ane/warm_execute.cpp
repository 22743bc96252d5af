// Counts every malloc of the process, BLAS's among them, while a warm graph of each kind runs.
#include <dlfcn.h>
#include <libane.h>
#include <sys/auxv.h>

#include <atomic>
#include <cstdio>
#include <vector>

static std::atomic<long> allocations;

// The loader allocates BLAS's thread-local storage once for each worker, whenever that worker first
// gets a share of a product. On a busy machine that can be many runs late.
static bool is_the_loader(void* caller) {
  Dl_info info;
  return dladdr(caller, &info) && info.dli_fbase == reinterpret_cast<void*>(getauxval(AT_BASE));
}

extern "C" {
void* __libc_malloc(size_t);
void* __libc_memalign(size_t, size_t);
void* malloc(size_t bytes) {
  allocations += !is_the_loader(__builtin_return_address(0));
  return __libc_malloc(bytes);
}
void* aligned_alloc(size_t alignment, size_t bytes) {
  return ++allocations, __libc_memalign(alignment, bytes);
}
}

int main() {
  constexpr int kSize = 256;
  std::vector<uint16_t> x(kSize * kSize, 0x2000), y(x.size());
  libane_set_backend("cpu");
  libane_set_cpu_threads(2);
  libane_graph_t graph = libane_graph_create();
  uint32_t last = libane_graph_add_input(graph, "x", {{1, kSize, 1, kSize}, 4});
  const auto add = [&](libane_op_t op, size_t inputs, const void* weights = nullptr,
                       size_t bytes = 0) {
    const uint32_t ids[] = {last, 0, last};
    last = libane_graph_append_op(graph, op, ids, inputs, nullptr, weights, bytes);
  };
  const int32_t heads_and_causal[] = {4, 1};
  add(LIBANE_OP_LAYERNORM, 1, x.data(), 4 * kSize);
  add(LIBANE_OP_MATMUL, 1, x.data(), 2 * x.size());
  add(LIBANE_OP_GELU, 1);
  add(LIBANE_OP_ADD, 2);
  add(LIBANE_OP_ATTENTION, 3, heads_and_causal, sizeof heads_and_causal);
  add(LIBANE_OP_TRANSPOSE, 1);
  libane_graph_mark_output(graph, last, nullptr);
  libane_compiled_graph_t compiled = libane_graph_compile(graph);

  const auto allocations_of_runs = [&](int runs) {
    const long before = allocations;
    const size_t bytes = 2 * x.size();
    const void* in = x.data();
    for (int run = 0; run < runs; ++run) {
      void* out = run % 2 ? x.data() : y.data();
      if (libane_graph_execute(compiled, &in, &bytes, 1, &out, &bytes, 1) != LIBANE_OK) return -1L;
    }
    return allocations - before;
  };
  const long cold = allocations_of_runs(2), warm = allocations_of_runs(10);
  std::printf("%ld %ld\n", cold, warm);
}
