// Turns ops into steps that run on the CPU.
#pragma once

#include "execution/step.h"
#include "graph/graph.h"

namespace ane::cpu {

// Appends steps for `ops`, which are in an order of evaluation. `uses` is from `count_uses`.
void add_steps(const Graph& graph, std::span<const TensorId> ops, std::span<const uint32_t> uses,
               Steps& steps);

// Elementwise ops of one size, run a tile at a time. Only results that others use reach memory.
std::unique_ptr<Step> make_chain(const Graph& graph, std::span<const TensorId> ops,
                                 std::span<const uint32_t> uses);
std::unique_ptr<Step> make_columns(TensorId id, const Node& node);
std::unique_ptr<Step> make_attention(TensorId id, const Node& node);

}  // namespace ane::cpu
