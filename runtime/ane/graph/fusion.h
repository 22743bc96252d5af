// Cuts a graph into ANE dispatches, with CPU stages for the ops that no safe MIL expresses.
#pragma once

#include "graph/graph.h"
#include "mil/writer.h"

namespace ane {

struct Stage {
  bool on_ane = false;
  std::vector<TensorId> ops = {};
  // Why its ops run on the CPU, or why the dispatch ends where it does.
  std::string reason = {};
  // The rest is for dispatches. Ports are in the order of `inputs` and `outputs`.
  std::vector<TensorId> inputs = {}, outputs = {};
  size_t sram_bytes = 0;
  mil::Program program = {};
};

// The stages in the order they run. Takes time about linear in the size of the graph.
std::vector<Stage> fuse(const Graph& graph, const constraints::Chip& chip);

std::string describe(const Graph& graph, const constraints::Chip& chip,
                     std::span<const Stage> stages);

}  // namespace ane
