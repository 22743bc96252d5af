// The process's cache of compiled single ops.
#pragma once

#include "execution/executable.h"

namespace ane::cache {

inline constexpr size_t kCapacityBytes = size_t{512} << 20;

// The executable of a graph of one op, whose inputs all have the shape `input`. A hit compares the
// weights byte for byte. Threads that ask for the same op share one compile.
std::shared_ptr<const Executable> compile(int code, Shape input, const Weights& weights,
                                          Backend backend);

// Drops an executable that can no longer run, so that the next compile makes a new one.
void forget(const Executable& executable);
void flush();
size_t size_bytes();

}  // namespace ane::cache
