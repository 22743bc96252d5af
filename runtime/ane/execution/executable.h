// A compiled graph: its steps, and where their tensors lie. It never changes once made.
#pragma once

#include "bridge/bridge.h"
#include "execution/backend.h"
#include "execution/step.h"
#include "graph/graph.h"

namespace ane {

// How many dispatches have completed in this process.
uint64_t dispatch_count();

struct Executable {
  Executable(const Graph& graph, Backend backend);

  // "ane", "cpu", or "mixed" if the CPU does some of the ANE's work.
  const char* backend_name() const {
    return !falls_back ? "ane" : ane_programs.empty() ? "cpu" : "mixed";
  }

  // Loads its programs into the ANE again. Throws UNAVAILABLE if it has none.
  void reload() const;

  struct Port {
    TensorId id;
    size_t bytes, alignment;
  };
  struct Placement {
    TensorId id;
    size_t offset;
  };

  Steps steps;
  std::vector<std::pair<TensorId, Bytes>> constants;
  std::vector<Port> inputs, outputs;
  std::vector<Placement> intermediates;  // in the arena
  size_t tensor_count = 0, arena_bytes = 0, scratch_bytes = 0;
  std::vector<const bridge::Program*> ane_programs;  // owned by the steps
  size_t mil_bytes = 0;
  bool falls_back = false;
};

}  // namespace ane
