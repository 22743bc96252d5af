// Drives libcubutterfly hard from C++, where sanitizers and a failing allocator can watch it.
#include <cubutterfly/cubutterfly.h>

#include <atomic>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <random>
#include <string_view>
#include <thread>
#include <vector>

#define EXPECT(fact)                                                                       \
  ((fact) ? void()                                                                         \
          : (std::printf("line %d: %s\n%s\n", __LINE__, #fact, cubutterflyGetLastError()), \
             std::fflush(stdout), std::abort()))
#define SUCCEED(call) EXPECT(call == CUBUTTERFLY_STATUS_SUCCESS)

namespace {

std::atomic<long> allocations_until_failure = -1;

// An enum with any bits, as a C caller can pass one.
template <class Enum>
cubutterflyStatus_t call_with_int(cubutterflyStatus_t (*setter)(cubutterflyDescriptor_t, Enum),
                                  cubutterflyDescriptor_t descriptor, int value) {
  return setter(descriptor, std::bit_cast<Enum>(value));
}

template <class... Arguments>
void expect_null_refused(cubutterflyStatus_t (*function)(Arguments...)) {
  EXPECT(function(Arguments{}...) == CUBUTTERFLY_STATUS_INVALID_VALUE);
}

void pass_nulls() {
  SUCCEED(cubutterflyDestroy(nullptr));
  SUCCEED(cubutterflyDestroyDescriptor(nullptr));
  SUCCEED(cubutterflyDestroyPlan(nullptr));
  // The test defines this as every other function of the ABI that returns a status.
  [](auto... functions) { (expect_null_refused(functions), ...); }(FUNCTIONS);
  EXPECT(std::strlen(cubutterflyGetStatusString(std::bit_cast<cubutterflyStatus_t>(-1))) != 0);
}

class Fuzzer {
 public:
  // Gives whether the descriptor made a plan.
  bool try_descriptor(cubutterflyHandle_t handle) {
    cubutterflyDescriptor_t descriptor;
    SUCCEED(cubutterflyCreateDescriptor(&descriptor));
    describe(descriptor);
    cubutterflyPlan_t plan = nullptr;
    const cubutterflyStatus_t status = cubutterflyCreatePlan(handle, descriptor, &plan);
    EXPECT((plan != nullptr) == (status == CUBUTTERFLY_STATUS_SUCCESS));
    EXPECT(plan != nullptr || status == CUBUTTERFLY_STATUS_INVALID_VALUE ||
           status == CUBUTTERFLY_STATUS_NOT_SUPPORTED);
    cubutterflyPlanSetWorkspace(plan, address(), size());
    cubutterflyExecute(handle, plan, address(), address());
    cubutterflyExecuteConvolution(handle, plan, address(), address(), address());
    size_t bytes;
    cubutterflyPlanGetKernelSource(plan, static_cast<uint32_t>(size()), nullptr, &bytes);
    SUCCEED(cubutterflyDestroyPlan(plan));
    SUCCEED(cubutterflyDestroyDescriptor(descriptor));
    return plan != nullptr;
  }

 private:
  template <class T>
  T any(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  bool rarely() { return random_() % 8 == 0; }
  int flag() { return rarely() ? any({-1, 2, INT32_MAX, INT32_MIN}) : any({0, 0, 1}); }
  void* address() { return reinterpret_cast<void*>(any<uintptr_t>({0, 1, 1 << 20, 2 << 20})); }

  size_t size() {
    if (rarely())
      return any<size_t>({0, (1u << 30) + 1, 1ul << 32, 1ul << 40, 1ul << 63, SIZE_MAX});
    return any<size_t>({1, 2, 3, 7, 8, 12, 64, 97, 1000, 4096, 1 << 16});
  }

  void describe(cubutterflyDescriptor_t descriptor) {
    const auto [op, storage] = any<std::pair<int, int>>({{0, 4},
                                                         {0, 6},
                                                         {0, 7},
                                                         {1, 8},
                                                         {1, 9},
                                                         {2, 1},
                                                         {3, 8},
                                                         {5, 3},
                                                         {1000, 6},
                                                         {1001, 2},
                                                         {1002, 9},
                                                         {-1, -1}});
    call_with_int(cubutterflySetOperator, descriptor, op);
    cubutterflySetDataType(descriptor, std::bit_cast<cubutterflyDataType_t>(storage),
                           std::bit_cast<cubutterflyComputeType_t>(flag()));
    const size_t extents[] = {size(), size()}, in[] = {size(), size()}, out[] = {size(), size()};
    cubutterflySetShape(descriptor, any<uint32_t>({0, 1, 1, 1, 2, 2, UINT32_MAX}), extents, size());
    cubutterflySetDirection(descriptor, std::bit_cast<cubutterflyDirection_t>(flag()), flag());
    call_with_int(cubutterflySetPlacement, descriptor, flag());
    call_with_int(cubutterflySetLengthMode, descriptor, flag());
    const uint64_t moduli[] = {any<uint64_t>({0, 3, 998244353, 2013265921, 0xffffffff00000001}),
                               257};
    cubutterflySetModuli(descriptor, moduli, any<size_t>({0, 1, 1, 2, SIZE_MAX}),
                         storage == 8 ? 32 : 64);
    const cubutterflyMatrix2x2_t matrix{1, rarely() ? NAN : 2, any({0.0, 0.5, 1e300}), 1};
    for (const uint32_t axis : {0, 1, 2}) cubutterflySetStageMatrices(descriptor, axis, &matrix, 1);
    if (rarely())
      cubutterflySetStrides(descriptor, in, any({0ul, size()}), out, any({0ul, size()}));
    if (rarely()) cubutterflySetInnerBatch(descriptor, size(), size(), size());
    if (rarely()) cubutterflySetRoots(descriptor, flag(), moduli, any<size_t>({1, 2, SIZE_MAX}));
    if (rarely()) call_with_int(cubutterflySetSpectrumOrder, descriptor, flag());
    if (rarely()) cubutterflySetConvolution(descriptor, size());
    if (rarely()) cubutterflySetScale(descriptor, any({0.0, -1e308, double{INFINITY}}));
    if (rarely()) {
      cubutterflySetAlgorithmPolicy(
          descriptor, std::bit_cast<cubutterflyAlgorithmPolicy_t>(any({-1, 1, 2})),
          any({"cufft", "temporal-radix2", "[", "bluestein-ntt-power2-core"}));
    }
  }

  std::mt19937_64 random_;
};

void pass_bad_arguments() {
  pass_nulls();
  cubutterflyHandle_t handle;
  SUCCEED(cubutterflyCreate(&handle));
  Fuzzer fuzzer;
  int plans = 0;
  for (int i = 0; i < 1000; ++i) plans += fuzzer.try_descriptor(handle);
  EXPECT(plans > 100);
  SUCCEED(cubutterflyDestroy(handle));
}

// Makes, runs and frees one of everything, up to the first failure.
cubutterflyStatus_t live_once(cubutterflyAlgorithmPolicy_t policy, const char* cache) {
  cubutterflyHandle_t handle = nullptr;
  cubutterflyDescriptor_t descriptor = nullptr;
  cubutterflyPlan_t plan = nullptr;
  const size_t length = 12;
  const uint64_t root = 1;
  size_t bytes;
  cubutterflyStatus_t status;
  (status = cubutterflyCreate(&handle)) || (status = cubutterflySetCachePath(handle, cache)) ||
      (status = cubutterflyCreateDescriptor(&descriptor)) ||
      (status = cubutterflySetShape(descriptor, 1, &length, 2)) ||
      (status = cubutterflySetRoots(descriptor, 0, &root, 1)) ||
      (status = cubutterflySetAlgorithmPolicy(descriptor, policy, "bluestein-cufft-power2-core")) ||
      (status = cubutterflyCreatePlan(handle, descriptor, &plan)) ||
      (status = cubutterflyPlanGetKernelSource(plan, 0, nullptr, &bytes));
  if (plan != nullptr) {
    const long before = allocations_until_failure;
    const auto address = [](uintptr_t n) { return reinterpret_cast<void*>(n << 20); };
    SUCCEED(cubutterflyPlanSetWorkspace(plan, address(1), SIZE_MAX));
    SUCCEED(cubutterflyExecute(handle, plan, address(2), address(3)));
    EXPECT(allocations_until_failure == before);
  }
  SUCCEED(cubutterflyDestroyPlan(plan));
  SUCCEED(cubutterflyDestroyDescriptor(descriptor));
  SUCCEED(cubutterflyDestroy(handle));
  return status;
}

// Fails one allocation a run: each of the first 200, then a growing stride up to the last.
void fail_allocations(const char* cache) {
  for (const auto policy : {CUBUTTERFLY_ALGORITHM_DEFAULT, CUBUTTERFLY_ALGORITHM_MEASURE,
                            CUBUTTERFLY_ALGORITHM_EXPLICIT}) {
    int failures = 0;
    for (long index = 0; allocations_until_failure < 0; index += 1 + index / 200) {
      allocations_until_failure = index;
      const cubutterflyStatus_t status = live_once(policy, cache);
      EXPECT(status == CUBUTTERFLY_STATUS_SUCCESS || status == CUBUTTERFLY_STATUS_ALLOC_FAILED);
      failures += status == CUBUTTERFLY_STATUS_ALLOC_FAILED;
    }
    allocations_until_failure = -1;
    EXPECT(failures > 20);
  }
}

// Transforms an impulse at index 1, whose spectrum is the roots of unity.
void transform_impulse(cubutterflyHandle_t handle, size_t length, bool measure) {
  cubutterflyDescriptor_t descriptor;
  cubutterflyPlan_t plan;
  SUCCEED(cubutterflyCreateDescriptor(&descriptor));
  SUCCEED(cubutterflySetShape(descriptor, 1, &length, 1));
  if (measure) {
    SUCCEED(cubutterflySetAlgorithmPolicy(descriptor, CUBUTTERFLY_ALGORITHM_MEASURE, nullptr));
  }
  SUCCEED(cubutterflyCreatePlan(handle, descriptor, &plan));
  SUCCEED(cubutterflyDestroyDescriptor(descriptor));
  size_t bytes;
  SUCCEED(cubutterflyPlanGetWorkspaceSize(plan, &bytes));
  std::vector<char> workspace(bytes);
  std::vector<std::complex<float>> input(length), output(length);
  input[1] = 1;
  SUCCEED(cubutterflyPlanSetWorkspace(plan, workspace.data(), bytes));
  SUCCEED(cubutterflyExecute(handle, plan, input.data(), output.data()));
  for (size_t k = 0; k < length; ++k) {
    EXPECT(std::abs(output[k] - std::polar<float>(1, -2 * M_PI * k / length)) < 1e-5);
  }
  SUCCEED(cubutterflyDestroyPlan(plan));
}

void run_threads(const char* cache) {
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([=] {
      cubutterflyHandle_t handle;
      SUCCEED(cubutterflyCreate(&handle));
      SUCCEED(cubutterflySetCachePath(handle, cache));
      for (int turn = thread; turn < thread + 12; ++turn) {
        transform_impulse(handle, turn % 2 != 0 ? 8 : 60, turn % 6 == 1);
        EXPECT(cubutterflySetStream(nullptr, nullptr) == CUBUTTERFLY_STATUS_INVALID_VALUE);
      }
      SUCCEED(cubutterflyDestroy(handle));
    });
  }
}

}  // namespace

void* operator new(size_t bytes) {
  void* memory = allocations_until_failure-- != 0 ? std::malloc(bytes) : nullptr;
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return std::malloc(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

int main(int, char** arguments) {
  const std::string_view job = arguments[1];
  if (job == "arguments") pass_bad_arguments();
  if (job == "allocations") fail_allocations(arguments[2]);
  if (job == "threads") run_threads(arguments[2]);
  std::printf("survived %s\n", arguments[1]);
}
