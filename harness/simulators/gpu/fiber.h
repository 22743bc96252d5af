// A coroutine with a stack of its own, switched by saving only the callee-saved registers.
#pragma once

#include <cstddef>
#include <span>

namespace gpusim {

class Fiber {
 public:
  // Makes the next `resume` call `entry`, which ends by calling `finish`.
  void start(std::span<std::byte> stack, void (*entry)());
  // Runs the fiber until it calls `suspend` or `finish`. Fibers do not nest.
  void resume();
  void suspend();
  [[noreturn]] void finish();

 private:
  static void begin();

  std::span<std::byte> stack_;
  void (*entry_)() = nullptr;
  void* stack_pointer_ = nullptr;
};

}  // namespace gpusim
