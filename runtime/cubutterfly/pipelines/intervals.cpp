// Bounds on a program's integers, and the proof that its subscripts stay inside their arrays.

#include <algorithm>

#include "pipelines/binding.h"

namespace cubutterfly::pipelines {
namespace {

constexpr size_t kMostBoxes = 1 << 15;

Interval truth(bool must, bool can) { return {must, can}; }
bool can_hold(Interval condition) { return condition.least != 0 || condition.most != 0; }
bool must_hold(Interval condition) { return condition.least > 0 || condition.most < 0; }

// Intervals alone lose track of which values go together, so a range that fails is cut in two,
// down to single values if need be.
class Proof {
 public:
  Proof(const Binding& binding, const Element& element, size_t axis)
      : binding_(binding),
        element_(element),
        subscript_(element.subscripts[axis]),
        axis_(axis),
        extent_(binding.arrays[element.array].extents[axis]) {}

  void run() const {
    Box whole;
    for (const Step step : binding_.ancestry({subscript_, element_.condition})) {
      const Node& node = binding_.node(step);
      if (node.op == "index" && binding_.extent(step) < 1) return;
      if (node.op == "index" || (node.is_read() && node.is_integer))
        whole[step] = binding_.range(step);
    }
    const std::vector<Step> own = binding_.ancestry({subscript_});
    std::vector<Box> open{whole};
    for (size_t count = 0; !open.empty(); ++count) {
      Box box = std::move(open.back()), known = box;
      open.pop_back();
      if (!can_hold(binding_.range(element_.condition, known))) continue;
      const Interval range = narrowed(binding_.range(subscript_, known), element_.condition, known);
      if (range.least > range.most || (range.least >= 0 && range.most < extent_)) continue;
      // Cutting an index that only the condition uses would repeat the proof for each part.
      const auto widest = std::ranges::max_element(box, {}, [&](const auto& entry) {
        const auto& [step, values] = entry;
        return std::pair(!values.is_point() && std::ranges::binary_search(own, step),
                         values.most - values.least);
      });
      if (widest == box.end() || widest->second.is_point()) fail(box, range);
      if (count == kMostBoxes) {
        binding_.refuse("cannot be shown to stay inside ", name(), " on axis ", axis_,
                        "; test that subscript, or clamp it with min and max");
      }
      const auto [least, most] = widest->second;
      widest->second = {least + (most - least) / 2 + 1, most};
      open.push_back(box);
      widest->second = {least, least + (most - least) / 2};
      open.push_back(std::move(box));
    }
  }

 private:
  const std::string& name() const { return binding_.program.arrays[element_.array].name; }

  // By the parts of a condition that test the subscript itself.
  Interval narrowed(Interval range, Step condition, Box& known) const {
    std::set<Step> parts{condition};
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
      const Node& node = binding_.node(*part);
      if (node.op == "and") parts.insert(node.arguments.begin(), node.arguments.end());
      if (node.op != "lt" && node.op != "le") continue;
      const auto [low, high] = std::pair(node.arguments[0], node.arguments[1]);
      const int gap = node.op == "lt";
      if (low == subscript_)
        range.most = std::min(range.most, binding_.range(high, known).most - gap);
      if (high == subscript_)
        range.least = std::max(range.least, binding_.range(low, known).least + gap);
    }
    return range;
  }

  [[noreturn]] void fail(const Box& box, Interval range) const {
    std::string where;
    for (const auto& [step, value] : box) {
      const std::string& word = binding_.node(step).word;
      where += text(where.empty() ? " where " : " and ", word.substr(0, word.find('.')), " is ",
                    value.least);
    }
    binding_.refuse("reaches outside ", name(), ", at ", range.least < 0 ? range.least : range.most,
                    " on an axis of ", extent_, where);
  }

  const Binding& binding_;
  const Element& element_;
  Step subscript_;
  size_t axis_;
  int64_t extent_;
};

}  // namespace

Interval Binding::range(Step step, Box& box) const {
  if (const auto known = box.find(step); known != box.end()) return known->second;
  const Node& own = node(step);
  if (own.is_size() && &box != &ranges_) return range(step);
  const auto argument = [&](size_t place) { return range(own.arguments[place], box); };
  const auto work_out = [&]() -> Interval {
    if (own.op == "const") return combine(own, {std::stoll(own.word), std::stoll(own.word)}, {});
    if (own.op == "index") return {0, std::max<int64_t>(0, extent(step) - 1)};
    if (own.is_read()) {
      const FixedType& type = *program.arrays[program.array_named(own.word)].fixed;
      return {type.least, type.most};
    }
    if (!node(own.arguments[0]).is_integer) return {0, 1};
    const Interval first = argument(0);
    if (own.op == "select") {
      if (must_hold(first) || !can_hold(first)) return argument(must_hold(first) ? 1 : 2);
      const Interval a = argument(1), b = argument(2);
      return {std::min(a.least, b.least), std::max(a.most, b.most)};
    }
    if (own.op == "and" && !can_hold(first)) return {0, 0};
    if (own.op == "or" && must_hold(first)) return {1, 1};
    return combine(own, first, argument(own.arguments.size() - 1));
  };
  const Interval found = work_out();
  return box[step] = found;
}

Interval Binding::combine(const Node& node, Interval a, Interval b) const {
  const auto spanning = [&](std::initializer_list<int128_t> values) {
    const auto [least, most] = std::minmax(values);
    if (least < -kLargestInteger || most > kLargestInteger) refuse("has an integer past 2^62");
    return Interval{static_cast<int64_t>(least), static_cast<int64_t>(most)};
  };
  const auto at_corners = [&](int128_t (*function)(int128_t, int128_t)) {
    return spanning({function(a.least, b.least), function(a.least, b.most),
                     function(a.most, b.least), function(a.most, b.most)});
  };
  const std::string_view op = node.op;
  if (op == "const") return spanning({a.least});
  if (op == "add") return at_corners([](int128_t x, int128_t y) { return x + y; });
  if (op == "sub") return at_corners([](int128_t x, int128_t y) { return x - y; });
  if (op == "mul") return at_corners([](int128_t x, int128_t y) { return x * y; });
  if (op == "min") return at_corners([](int128_t x, int128_t y) { return std::min(x, y); });
  if (op == "max") return at_corners([](int128_t x, int128_t y) { return std::max(x, y); });
  if (op == "abs") return {std::max<int64_t>({0, a.least, -a.most}), std::max(-a.least, a.most)};
  if (op == "lt") return truth(a.most < b.least, a.least < b.most);
  if (op == "le") return truth(a.most <= b.least, a.least <= b.most);
  if (op == "and") return truth(must_hold(a) && must_hold(b), can_hold(a) && can_hold(b));
  if (op == "or") return truth(must_hold(a) || must_hold(b), can_hold(a) || can_hold(b));
  if (node.is_comparison()) {
    const bool can = a.least <= b.most && b.least <= a.most;
    const bool must = can && a.is_point() && b.is_point();
    return op == "eq" ? truth(must, can) : truth(!can, !must);
  }
  if (!must_hold(b)) refuse("could divide an integer by zero");
  const Interval quotient = at_corners(floor_quotient);
  if (op == "floordiv") return quotient;
  if (b.is_point() && quotient.is_point()) {
    const int128_t taken = int128_t{quotient.least} * b.least;
    return spanning({a.least - taken, a.most - taken});
  }
  return b.least > 0 ? Interval{0, b.most - 1} : Interval{b.least + 1, 0};
}

void prove_bounds(const Binding& binding) {
  const Program& program = binding.program;
  std::vector<Step> results(program.load.begin(), program.load.end());
  if (program.between)
    results.insert(results.end(), program.between->begin(), program.between->end());
  std::vector<Step> worked_out = results;
  std::vector<Element> elements;
  for (const auto* writes : {&program.stores, &program.reductions}) {
    for (const Write& write : *writes) {
      std::ranges::copy(steps_of(write), std::back_inserter(results));
      elements.push_back(write);
      if (!binding.never_holds(write.condition))
        worked_out.insert(worked_out.end(), write.value.begin(), write.value.end());
    }
  }
  for (const Step step : binding.ancestry(results)) {
    if (binding.node(step).is_read()) elements.push_back(program.element_of(binding.node(step)));
  }
  for (const Element& element : elements) {
    for (size_t axis = 0; axis < element.subscripts.size(); ++axis)
      Proof(binding, element, axis).run();
  }
  // Finding a range refuses a divisor that may be zero, and an integer that may overflow.
  for (const Step step : binding.ancestry(worked_out)) {
    const Node& node = binding.node(step);
    if (node.is_integer || node.is_read()) continue;
    if (binding.field && node.op == "pow" && binding.node(node.arguments[0]).is_constant &&
        binding.range(node.arguments[1]).least < 0) {
      binding.field->divisor(node.arguments[0]);
    }
    for (const Step argument : binding.live_arguments(step)) {
      const Node& used = binding.node(argument);
      if (used.is_integer && used.has_data) binding.range(argument);
    }
  }
}

}  // namespace cubutterfly::pipelines
