// One unit of work of a compiled graph.
#pragma once

#include <memory>
#include <vector>

#include "graph/node.h"

namespace ane {

struct Context {
  Half* const* tensors;  // by id
  std::byte* scratch;
  size_t scratch_bytes;  // of each thread
  size_t threads;

  template <class T>
  T* scratch_of(size_t thread) const {
    return reinterpret_cast<T*>(scratch + thread * scratch_bytes);
  }
};

class Step {
 public:
  virtual ~Step() = default;
  // Allocates nothing, and may run on several threads at once with different contexts.
  virtual void run(const Context& context) const = 0;

  std::vector<TensorId> reads, writes;
  size_t scratch_bytes = 0;  // for each thread
  size_t matrix_bytes = 0;   // of its own fp32 copy of a matrix

 protected:
  Step() = default;
  Step(TensorId id, const Node& node) : reads(node.inputs), writes{id} {}
};

using Steps = std::vector<std::unique_ptr<Step>>;

}  // namespace ane
