#include "fiber.h"

#include <dlfcn.h>

#include <algorithm>

// Pushes the callee-saved registers, stores the stack pointer in `from`, and does the reverse on
// the stack `to`. `swapcontext` also saves the signal mask, with a system call.
extern "C" void switch_stack(void** from, void* to) asm("gpusim_switch_stack");

#if defined(__x86_64__)
// The frame ends with a word of padding, so that a fiber begins as if it had been called.
constexpr size_t kFrameWords = 8, kReturnWord = 6;
asm(R"(
  .text
  .p2align 4
gpusim_switch_stack:
  .irp register, rbp, rbx, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
  pop %\register
  .endr
  ret
)");
#elif defined(__aarch64__)
constexpr size_t kFrameWords = 20, kReturnWord = 1;
asm(R"(
  .text
  .p2align 4
gpusim_switch_stack:
  stp x29, x30, [sp, #-160]!
  stp x19, x20, [sp, #16]
  stp x21, x22, [sp, #32]
  stp x23, x24, [sp, #48]
  stp x25, x26, [sp, #64]
  stp x27, x28, [sp, #80]
  stp d8, d9, [sp, #96]
  stp d10, d11, [sp, #112]
  stp d12, d13, [sp, #128]
  stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, #16]
  ldp x21, x22, [sp, #32]
  ldp x23, x24, [sp, #48]
  ldp x25, x26, [sp, #64]
  ldp x27, x28, [sp, #80]
  ldp d8, d9, [sp, #96]
  ldp d10, d11, [sp, #112]
  ldp d12, d13, [sp, #128]
  ldp d14, d15, [sp, #144]
  ldp x29, x30, [sp], #160
  ret
)");
#else
#error "The GPU simulator runs on x86-64 and arm64."
#endif

namespace gpusim {
namespace {

template <class Signature>
Signature* find(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name));
}

// AddressSanitizer must hear of each switch. These are null in a process without it.
const auto announce = find<void(void**, const void*, size_t)>("__sanitizer_start_switch_fiber");
const auto confirm = find<void(void*, const void**, size_t*)>("__sanitizer_finish_switch_fiber");
const auto unpoison = find<void(const void*, size_t)>("__asan_unpoison_memory_region");

Fiber* running;

struct {
  void* stack_pointer;
  const void* stack_bottom;
  size_t stack_bytes;
} resumer;

}  // namespace

void Fiber::start(std::span<std::byte> stack, void (*entry)()) {
  stack_ = stack;
  entry_ = entry;
  // A failed launch abandons its fibers, with their frames' red zones in place.
  if (unpoison) unpoison(stack.data(), stack.size());
  void** frame = reinterpret_cast<void**>(stack.data() + stack.size()) - kFrameWords;
  std::fill_n(frame, kFrameWords, nullptr);
  frame[kReturnWord] = reinterpret_cast<void*>(&begin);
  stack_pointer_ = frame;
}

void Fiber::begin() {
  if (confirm) confirm(nullptr, &resumer.stack_bottom, &resumer.stack_bytes);
  running->entry_();
}

void Fiber::resume() {
  void* saved = nullptr;
  running = this;
  if (announce) announce(&saved, stack_.data(), stack_.size());
  switch_stack(&resumer.stack_pointer, stack_pointer_);
  if (confirm) confirm(saved, nullptr, nullptr);
}

void Fiber::suspend() {
  void* saved = nullptr;
  if (announce) announce(&saved, resumer.stack_bottom, resumer.stack_bytes);
  switch_stack(&stack_pointer_, resumer.stack_pointer);
  if (confirm) confirm(saved, nullptr, nullptr);
}

void Fiber::finish() {
  if (announce) announce(nullptr, resumer.stack_bottom, resumer.stack_bytes);
  switch_stack(&stack_pointer_, resumer.stack_pointer);
  __builtin_unreachable();
}

}  // namespace gpusim
