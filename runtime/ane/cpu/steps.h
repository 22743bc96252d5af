// Turns primitives into steps that run on the CPU.
#pragma once

#include "execution/step.h"

namespace ane::cpu {

// Appends steps for `ids`, which are in an order of evaluation. `uses` is from `count_uses`.
void add_steps(const Program& program, std::span<const TensorId> ids,
               std::span<const uint32_t> uses, Steps& steps);

// Elementwise primitives of one size, run a tile at a time. Only results that others use reach
// memory.
std::unique_ptr<Step> make_chain(const Program& program, std::span<const TensorId> ids,
                                 std::span<const uint32_t> uses);
std::unique_ptr<Step> make_columns(const Program& program, TensorId id);
std::unique_ptr<Step> make_product(const Program& program, TensorId id);
std::unique_ptr<Step> make_convolution(const Program& program, TensorId id);
std::unique_ptr<Step> make_pool(const Program& program, TensorId id);
// With `reads_parts`, its keys and values are each a join of two tensors, which is never made.
std::unique_ptr<Step> make_attention(const Program& program, TensorId id, bool reads_parts);
// A look-up, a dequantisation or a mask of lengths.
std::unique_ptr<Step> make_integer_step(const Program& program, TensorId id);

// An elementwise primitive's results for these operands, which have one length, in place of its
// own.
std::vector<Half> evaluate_elements(const Program& program, TensorId id,
                                    std::vector<std::vector<Half>> operands);

}  // namespace ane::cpu
