#include "pipelines/lattices.h"

#include <algorithm>
#include <numeric>

namespace cubutterfly::pipelines {
namespace {

constexpr int kMostCutsLog2 = 18;

// A constant, plus a multiple of the position along each side of a box.
struct Linear {
  int128_t constant = 0;
  std::vector<int128_t> slopes;

  bool is_constant() const {
    return std::ranges::all_of(slopes, [](int128_t slope) { return slope == 0; });
  }

  Linear plus(int128_t factor, const Linear& other) const {
    Linear sum{constant + factor * other.constant, slopes};
    sum.slopes.resize(std::max(slopes.size(), other.slopes.size()));
    for (size_t side = 0; side < other.slopes.size(); ++side)
      sum.slopes[side] += factor * other.slopes[side];
    return sum;
  }
  Linear plus(int128_t number) const { return {constant + number, slopes}; }
  Linear times(int128_t factor) const { return Linear{}.plus(factor, *this); }
};

Linear constant_of(int128_t number) { return {number, {}}; }
int128_t absolute(int128_t number) { return number < 0 ? -number : number; }

// Some values of the indices. Each has a slope for every side, which is 0 along a side of 1.
struct IndexBox {
  std::vector<int64_t> sides;
  std::map<Step, Linear> indices;

  IndexBox part(size_t side, int64_t first, int64_t end) const {
    IndexBox box = *this;
    box.sides[side] = end - first;
    for (auto& [_, index] : box.indices) {
      index.constant += first * index.slopes[side];
      if (end - first == 1) index.slopes[side] = 0;
    }
    return box;
  }

  // The side's position becomes two digits, of which the lower has that radix.
  IndexBox in_digits(size_t side, int64_t radix) const {
    IndexBox box = part(side, 0, radix);
    box.sides.push_back(sides[side] / radix);
    for (auto& [step, index] : box.indices)
      index.slopes.push_back(indices.at(step).slopes[side] * radix);
    return box;
  }
};

// Works out steps on one box. Where a step is not linear, it cuts the box and gives nothing.
class OnBox {
 public:
  using Value = std::optional<Linear>;

  OnBox(const Binding& binding, const IndexBox& box, std::vector<IndexBox>& parts)
      : binding_(binding), box_(box), parts_(parts), known_(box.indices) {}

  Value of(Step step) {
    if (binding_.node(step).is_size()) return constant_of(binding_.size(step));
    if (const auto known = known_.find(step); known != known_.end()) return known->second;
    const Value value = work_out(binding_.node(step));
    if (!value) return {};
    const auto [least, most] = range(*value);
    if (std::max(-least, most) > kLargestInteger) binding_.refuse("has an integer past 2^62");
    return known_[step] = *value;
  }

  std::optional<bool> holds(Step step) {
    const Value value = of(step);
    return value ? is_nonzero(*value) : std::nullopt;
  }

  std::pair<int128_t, int128_t> range(const Linear& value) const {
    std::pair ends(value.constant, value.constant);
    for (size_t side = 0; side < value.slopes.size(); ++side)
      (value.slopes[side] < 0 ? ends.first : ends.second) += span(value, side);
    return ends;
  }

 private:
  Value work_out(const Node& node) {
    const std::string_view op = node.op;
    if (op == "select" || op == "and" || op == "or") {
      const auto first = holds(node.arguments[0]);
      if (!first) return {};
      if (op == "select") return of(node.arguments[*first ? 1 : 2]);
      return as_number(*first == (op == "and") ? holds(node.arguments[1]) : first);
    }
    const Value a = of(node.arguments.front()), b = a ? of(node.arguments.back()) : a;
    if (!b) return {};
    if (op == "add" || op == "sub") return a->plus(op == "add" ? 1 : -1, *b);
    if (op == "mul") return product(*a, *b);
    if (op == "floordiv" || op == "mod") {
      const Value quotient = floor_of(*a, *b);
      return quotient && op == "mod" ? a->plus(-b->constant, *quotient) : quotient;
    }
    const Linear excess = op == "abs" ? *a : a->plus(-1, *b);
    if (op == "eq" || op == "ne") {
      const auto differs = is_nonzero(excess);
      return differs ? as_number(*differs == (op == "ne")) : std::nullopt;
    }
    const auto is_less = is_negative(excess.plus(op == "le" ? -1 : 0));
    if (!is_less || node.is_comparison()) return as_number(is_less);
    if (op == "abs") return a->times(*is_less ? -1 : 1);
    return *is_less == (op == "min") ? a : b;
  }

  static Value as_number(std::optional<bool> truth) {
    return truth ? Value(constant_of(*truth)) : std::nullopt;
  }

  std::optional<bool> is_nonzero(const Linear& value) {
    const auto below = is_negative(value);
    return below == false ? is_negative(value.times(-1)) : below;
  }

  std::optional<bool> is_negative(const Linear& value) {
    const auto [least, most] = range(value);
    if (most < 0 || least >= 0) return most < 0;
    // Cuts off the positions, at either end of the widest side, where the sign is settled.
    const size_t side = widest_side(value);
    const int128_t slope = absolute(value.slopes[side]), count = box_.sides[side];
    const bool rises = value.slopes[side] > 0;
    const int128_t last_unsettled = floor_quotient(rises ? -1 - least : most, slope);
    const int128_t first_unsettled = count - 1 - floor_quotient(rises ? most : -1 - least, slope);
    cut(side, first_unsettled > 0          ? first_unsettled
              : last_unsettled < count - 1 ? last_unsettled + 1
                                           : count / 2);
    return {};
  }

  Value product(const Linear& a, const Linear& b) {
    if (a.is_constant()) return b.times(a.constant);
    if (b.is_constant()) return a.times(b.constant);
    const size_t one = widest_side(a), other = widest_side(b);
    return halve(box_.sides[one] < box_.sides[other] ? one : other);
  }

  Value floor_of(const Linear& top, const Linear& bottom) {
    if (!bottom.is_constant()) return halve(widest_side(bottom));
    const int128_t divisor = bottom.constant;
    if (divisor == 0) binding_.refuse("could divide an integer by zero");
    if (divisor < 0) return floor_of(top.times(-1), bottom.times(-1));
    Linear quotient;
    for (const int128_t slope : top.slopes)
      quotient.slopes.push_back(floor_quotient(slope + (divisor - 1) / 2, divisor));
    const Linear rest = top.plus(-divisor, quotient);
    const auto [least, most] = range(rest);
    const int128_t low = floor_quotient(least, divisor), high = floor_quotient(most, divisor);
    if (low == high) return quotient.plus(low);

    // The remainders repeat along a side, so one period of it can stand for all the others.
    const size_t side = widest_side(rest);
    const auto whole = static_cast<int64_t>(divisor);
    const int64_t period = whole / std::gcd(static_cast<int64_t>(rest.slopes[side]), whole);
    if (const int64_t count = box_.sides[side]; count <= period) {
      is_negative(rest.plus(-divisor * (high - (high - low) / 2)));
    } else if (count % period != 0) {
      cut(side, count - count % period);
    } else {
      parts_.push_back(box_.in_digits(side, period));
    }
    return {};
  }

  int128_t span(const Linear& value, size_t side) const {
    return value.slopes[side] * (box_.sides[side] - 1);
  }

  size_t widest_side(const Linear& value) const {
    size_t widest = 0;
    for (size_t side = 1; side < value.slopes.size(); ++side) {
      if (absolute(span(value, side)) > absolute(span(value, widest))) widest = side;
    }
    return widest;
  }

  Value halve(size_t side) {
    cut(side, box_.sides[side] / 2);
    return {};
  }

  void cut(size_t side, int128_t at) {
    parts_.push_back(box_.part(side, static_cast<int64_t>(at), box_.sides[side]));
    parts_.push_back(box_.part(side, 0, static_cast<int64_t>(at)));
  }

  const Binding& binding_;
  const IndexBox& box_;
  std::vector<IndexBox>& parts_;
  std::map<Step, Linear> known_;
};

IndexBox stored_box(const Binding& binding) {
  std::vector<Step> indices = binding.program.rows;
  for (const Axis& axis : binding.program.axes) indices.push_back(axis.stored);
  IndexBox box;
  for (const Step index : indices) {
    Linear& position = box.indices[index] = {0, std::vector<int128_t>(indices.size())};
    position.slopes[box.sides.size()] = binding.extent(index) > 1;
    box.sides.push_back(binding.extent(index));
  }
  return box;
}

void check_places(const Binding& binding, const Write& write, const IndexBox& box) {
  std::vector<Step> places = write.subscripts;
  places.push_back(write.condition);
  const auto is_stored = [&](Step index) { return box.indices.contains(index); };
  for (const Step place : places) {
    const Node& node = binding.node(place);
    if (node.has_data || node.has_scalars || !std::ranges::all_of(node.indices, is_stored)) {
      binding.refuse("needs more than sizes and its own indices to know where it writes ",
                     binding.program.arrays[write.array].name);
    }
  }
}

// Nothing if the box writes nothing, or had to be cut.
std::optional<Lattice> lattice_of(const Binding& binding, const Write& write, const IndexBox& box,
                                  std::vector<IndexBox>& parts) {
  OnBox steps(binding, box, parts);
  if (steps.holds(write.condition) != true) return {};
  Linear number{0, std::vector<int128_t>(box.sides.size())};
  for (size_t axis = 0; const Step subscript : write.subscripts) {
    const auto value = steps.of(subscript);
    if (!value) return {};
    number = value->plus(binding.arrays[write.array].extents[axis++], number);
  }
  Lattice lattice{static_cast<int64_t>(steps.range(number).first), {}};
  for (size_t side = 0; const int64_t count : box.sides) {
    const auto size = static_cast<int64_t>(absolute(number.slopes[side++]));
    if (count > 1) lattice.steps.push_back({size, count});
  }
  return lattice;
}

}  // namespace

std::vector<Lattice> written_lattices(const Binding& binding, size_t array) {
  std::vector<Lattice> lattices;
  size_t boxes = 0;
  for (const Write& write : binding.program.stores) {
    if (write.array != array) continue;
    std::vector<IndexBox> open{stored_box(binding)};
    check_places(binding, write, open.front());
    while (!open.empty()) {
      if (++boxes > size_t{2} << kMostCutsLog2) {
        binding.refuse("cannot be shown to write each element of ",
                       binding.program.arrays[array].name, " once, since its subscripts jump more ",
                       "than 2^", kMostCutsLog2, " times");
      }
      const IndexBox box = std::move(open.back());
      open.pop_back();
      if (auto lattice = lattice_of(binding, write, box, open))
        lattices.push_back(std::move(*lattice));
    }
  }
  return lattices;
}

}  // namespace cubutterfly::pipelines
