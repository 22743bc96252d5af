#include "program/program.h"

namespace ane {
namespace {

std::vector<TensorId> ids_of(std::span<const Tensor> tensors) {
  std::vector<TensorId> ids;
  for (const Tensor& tensor : tensors) ids.push_back(tensor.id);
  return ids;
}

}  // namespace

std::vector<TensorId> Program::schedule() const {
  std::vector<TensorId> order = depth_first(
      size(), ids_of(outputs), [&](TensorId id) { return ids_of(primitives[id].inputs); });
  std::erase_if(order, [&](TensorId id) { return primitives[id].is<Input, Constant>(); });
  if (!op_places.empty())
    std::ranges::stable_sort(order, {},
                             [&](TensorId id) { return op_places[primitives[id].origin]; });
  return order;
}

std::vector<uint32_t> Program::count_uses(std::span<const TensorId> scheduled) const {
  std::vector<uint32_t> uses(size());
  for (const Tensor& output : outputs) ++uses[output.id];
  for (TensorId id : scheduled) {
    for (const Tensor& input : primitives[id].inputs) ++uses[input.id];
  }
  return uses;
}

Walk walk_of(const Primitive& primitive) {
  const Shape strides = strides_of(primitive.inputs[0].shape);
  Walk walk{primitive.shape, strides};
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (const auto* permutation = primitive.as<Permutation>()) {
      walk.strides[axis] = strides[permutation->order[axis]];
    } else if (const auto* slice = primitive.as<Slice>()) {
      walk.offset += slice->begin[axis] * strides[axis];
      walk.strides[axis] *= walk.extents[axis] == 1 ? 0 : slice->step[axis];
    }
  }
  return walk;
}

}  // namespace ane
