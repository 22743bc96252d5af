// Finds out whether `reduce` mixes only neighbouring rows, as an overlap-add does. A block can then
// transform a run of rows and the few beside it, and keep them all in shared memory.

#include <bit>

#include "pipelines/space.h"

namespace cubutterfly::pipelines {
namespace {

constexpr int64_t kFewestRows = 16, kRowsForEachShared = 5, kMostShared = 1 << 10;
constexpr int64_t kGoodUnitBytes = 64 << 10, kLongestSlide = 1 << 28;

class Reach {
 public:
  Reach(const Binding& binding, Step index) : binding_(binding) { sliding.index = index; }

  Sliding sliding{};  // with the quotient that the subscripts share

  // How far a subscript can lie from the quotient, if it is that plus terms without the index.
  std::optional<Interval> of(Step step) {
    const Node& node = binding_.node(step);
    if (step == sliding.index) return with_quotient(step, 0, 1);
    if (node.op != "add" && node.op != "sub" && node.op != "floordiv") return {};
    auto [own, other] = std::pair(node.arguments[0], node.arguments[1]);
    if (node.op == "add" && has_index(other)) std::swap(own, other);
    if (has_index(other)) return {};
    const Interval by = binding_.range(other);
    if (std::max(-by.least, by.most) > kLongestSlide) return {};
    if (node.op == "floordiv") {
      const auto shift = shift_in(own);
      if (!shift || !binding_.node(other).is_size() || by.least < 1) return {};
      return with_quotient(step, *shift, by.least);
    }
    const auto reach = of(own);
    if (!reach) return {};
    if (node.op == "add") return Interval{reach->least + by.least, reach->most + by.most};
    return Interval{reach->least - by.most, reach->most - by.least};
  }

 private:
  bool has_index(Step step) const { return binding_.node(step).indices.contains(sliding.index); }

  std::optional<int64_t> shift_in(Step dividend) const {
    if (dividend == sliding.index) return 0;
    const Node& node = binding_.node(dividend);
    if (node.op != "add" && node.op != "sub") return {};
    auto [own, other] = std::pair(node.arguments[0], node.arguments[1]);
    if (node.op == "add" && other == sliding.index) std::swap(own, other);
    if (own != sliding.index || !binding_.node(other).is_size()) return {};
    return node.op == "add" ? binding_.size(other) : -binding_.size(other);
  }

  std::optional<Interval> with_quotient(Step quotient, int64_t shift, int64_t hop) {
    if (sliding.hop != 0 && sliding.quotient != quotient) return {};
    sliding.quotient = quotient;
    sliding.shift = shift;
    sliding.hop = hop;
    return Interval{0, 0};
  }

  const Binding& binding_;
};

int64_t lanes_for(const Binding& binding, int64_t shared) {
  const OperatorInfo& op = *binding.program.op;
  const int64_t point_bytes =
      binding.number_bytes() * (op.ring == Ring::kComplex && !op.real_signal ? 2 : 1);
  const int64_t fitting = kGoodUnitBytes / point_bytes /
                          std::max<int64_t>(1, binding.size(binding.program.axes[0].length));
  int64_t lanes = std::bit_ceil<uint64_t>(std::max(kFewestRows, kRowsForEachShared * shared));
  while (lanes > fitting && lanes / 2 > 2 * shared) lanes /= 2;
  return lanes;
}

}  // namespace

std::optional<Sliding> sliding_of(const Binding& binding, size_t unit_rows) {
  const Program& program = binding.program;
  const auto is_along = [&](const Write& write, Role role, Step index) {
    return program.arrays[write.array].role == role && write.subscripts.size() > unit_rows &&
           write.subscripts[unit_rows] == index;
  };
  const std::vector<Step>& first = program.reductions.front().subscripts;
  if (program.rows.size() != unit_rows + 1 || first.size() <= unit_rows) return {};
  for (const Write& write : program.stores) {
    if (!is_along(write, Role::kTemporary, program.rows.back())) return {};
  }
  Reach reach(binding, first[unit_rows]);
  Interval all{INT64_MAX, INT64_MIN};
  for (const Write& write : program.reductions) {
    if (!is_along(write, Role::kOutput, first[unit_rows])) return {};
    for (const Step step : binding.ancestry(steps_of(write))) {
      if (!binding.node(step).is_read()) continue;
      const Element element = program.element_of(binding.node(step));
      const Role role = program.arrays[element.array].role;
      if (role == Role::kInput) continue;
      const auto own =
          role == Role::kTemporary ? reach.of(element.subscripts[unit_rows]) : std::nullopt;
      if (!own) return {};
      all = {std::min(all.least, own->least), std::max(all.most, own->most)};
    }
  }
  Sliding sliding = reach.sliding;
  const int64_t count = binding.extent(sliding.index);
  if (sliding.hop == 0 || all.most - all.least > kMostShared || count < 1 ||
      count > 4 * kLongestSlide || magnitude(sliding.shift) > kLongestSlide ||
      magnitude(all.least) > kLongestSlide || binding.extent(program.rows.back()) < 1) {
    return {};
  }
  sliding.nearest = all.least;
  sliding.lanes = lanes_for(binding, all.most - all.least);
  sliding.run = sliding.lanes - (all.most - all.least);
  if (sliding.run * sliding.hop > kLongestSlide) return {};
  const Interval quotients = binding.range(sliding.quotient);
  sliding.first_quotient = quotients.least;
  sliding.chunks = (quotients.most - quotients.least) / sliding.run + 1;
  return sliding;
}

}  // namespace cubutterfly::pipelines
