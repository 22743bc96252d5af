#include "pipelines/ends_writer.h"

#include <algorithm>
#include <bit>

namespace cubutterfly::pipelines {
namespace {

constexpr int64_t kTermsForEachMember = 16, kMostMembers = 32, kFilledGroup = 4;

using Digits = std::vector<Numbers::Digit>;

SharedTemporaries place_temporaries(const Binding& binding, const Space& space) {
  SharedTemporaries shared;
  for (size_t number = 0; space.unit_rows && number < binding.arrays.size(); ++number) {
    if (binding.program.arrays[number].role != Role::kTemporary) continue;
    const BoundArray& array = binding.arrays[number];
    uint64_t bytes = array.type->bytes;
    for (size_t axis = *space.unit_rows; axis < array.extents.size(); ++axis)
      bytes *= array.extents[axis];
    shared.offsets[number] = shared.bytes;
    shared.bytes += shared.sizes[number] = (bytes + kWidestAccess - 1) & -kWidestAccess;
  }
  return shared;
}

std::string over_group(const FormulaWriter& body, std::string_view group) {
  return text(body.preamble, "#pragma unroll\n    for (u32 e = 0; e < ", group, "; ++e) {\n",
              body.code, "    }\n  }\n");
}

class EndsWriter {
 public:
  EndsWriter(const Binding& binding, const Space& space)
      : binding_(binding),
        program_(binding.program),
        space_(space),
        shared_(place_temporaries(binding, space)),
        numbers_(binding, space) {}

  WrittenEnds write() && {
    std::string source =
        text("template <u32 Units>\nstruct PipelineEnds {\n  using Number = ",
             binding_.is_double ? "double" : "float", ";\n  using At = Coordinates<",
             space_.inner.size(),
             ">;\n  static constexpr u32 kLastAxis = ", program_.axes.size() - 1, ";\n");
    source += locate();
    source += load();
    if (program_.between) source += between();
    source += store();
    std::set<size_t> ready = inputs();
    for (const Write& write : program_.stores) ready.insert(write.array);
    for (const Write& write : program_.reductions) {
      if (ready.contains(write.array)) binding_.refuse("fills an array twice");
      source += fill(write, ready);
      ready.insert(write.array);
    }
    if (space_.unit_rows) {
      source += text(
          "\n  template <u32 Threads, bool Wide>\n  static DEVICE void reduce(const Operands& "
          "operands, u32 first, u32 units) {\n",
          in_tile_, "  }\n");
    }
    return {source + "};\n", std::move(numbers_.values), shared_.bytes, std::move(launches_)};
  }

 private:
  std::set<size_t> inputs() const {
    std::set<size_t> numbers;
    for (const Array& array : program_.arrays) {
      if (array.role == Role::kInput) numbers.insert(numbers.size());
    }
    return numbers;
  }

  FormulaWriter writer() {
    FormulaWriter body(binding_, space_, shared_, numbers_);
    body.readable = inputs();
    return body;
  }

  Numbers::Digit digit_of(FormulaWriter& body, Step index) const {
    const std::string variable = text("i", index, "_");
    body.name_index(index, variable);
    return {variable, binding_.extent(index),
            numbers_.is_constant(binding_.node(index).arguments[0])};
  }

  Numbers::Digit digit_of(FormulaWriter& body, const Coordinate& coordinate, int end) const {
    if (!coordinate.batch_axis) return digit_of(body, coordinate.indices[end]);
    return {text("b", *coordinate.batch_axis), coordinate.counts[0], false};
  }

  // The launch's share of the batch starts `first_byte` into the layout.
  std::string locate() const {
    const bool is_complex = program_.op->ring == Ring::kComplex;
    std::string code =
        "\n  template <bool Output>\n  static DEVICE At locate(i64 first_byte, i64 offset) {\n";
    for (const int end : kEnds) {
      const bool is_signal =
          program_.op->real_signal && (program_.between || (end == 1) == program_.inverse);
      const int bytes = (binding_.is_double ? 8 : 4) * (is_complex && !is_signal ? 2 : 1);
      const int64_t row = space_.row_elements[end];
      const bool has_columns =
          space_.inner.size() > program_.axes.size() || program_.axes.size() > 1;
      code += text("    if constexpr (", end == 0 ? "!" : "", "Output) {\n");
      if (has_columns) code += text("      offset += first_byte / ", bytes, ";\n");
      code += text("      return {u32(offset / ", row, ")",
                   has_columns ? "" : text(" + u32(u64(first_byte) / ", bytes * row, ")"), ", {");
      for (const Coordinate& each : space_.inner) {
        code += text("i32(u64(offset) / ", each.strides[end], " % ", each.counts[end], "), ");
      }
      code += "}};\n    }\n";
    }
    return code + "  }\n";
  }

  // Names every coordinate of `at`, and runs along the last transformed axis.
  FormulaWriter at_end(int end, Step running) {
    FormulaWriter body = writer();
    Digits outer;
    for (const Coordinate& each : space_.outer) outer.push_back(digit_of(body, each, end));
    body.preamble = numbers_.split("at.row", outer);
    for (size_t place = 0; place < space_.inner.size(); ++place) {
      if (place + 1 == program_.axes.size()) continue;
      body.preamble += text("    const i32 ", digit_of(body, space_.inner[place], end).variable,
                            " = at.inner[", place, "];\n");
    }
    body.run_along(running, "at.inner[kLastAxis]", "Group", "at.further");
    return body;
  }

  static std::string heading(std::string_view name) {
    return text("\n  template <u32 Group, bool Wide>\n  static DEVICE void ", name,
                "(const Operands& operands, At at, Vector<Number, 2> (&y)[Group]) {\n");
  }

  std::string replace_values(std::string_view name, FormulaWriter body, Pair value) {
    const std::string real = body.value(value[0]), imaginary = body.value(value[1]);
    body.code += text("      y[e] = {{", real, ", ", imaginary, "}};\n");
    return heading(name) + over_group(body, "Group");
  }

  std::string load() {
    const Step running = program_.axes.back().loaded;
    FormulaWriter inside = at_end(0, running);
    inside.presume_inside({program_.load[0], program_.load[1]});
    std::string test =
        text("\n  static constexpr bool kPresumes = ", inside.presumed().empty() ? "false" : "true",
             ";\n\n  static DEVICE bool is_inside(const Operands& operands, At at) {\n",
             inside.preamble, "    bool holds = true;\n");
    for (const int64_t position : {int64_t{0}, binding_.extent(running) - 1}) {
      FormulaWriter end = at_end(0, running);
      end.run_along(running, text(position), "1");
      const std::string holds = end.test_of(inside.presumed());
      test += text("    {\n      [[maybe_unused]] constexpr u32 e = 0;\n", end.code,
                   "      holds &= ", holds, ";\n    }\n");
    }
    test += "    return holds;\n  }\n";
    test += replace_values("load_inside", std::move(inside), program_.load);
    return test + replace_values("load", at_end(0, running), program_.load);
  }

  // The planner numbers the lines of bins along `Axis`: by row, then by the inner coordinates that
  // are not transformed, and then by the bins of the other axes.
  std::string between() {
    std::string line =
        "\n  template <u32 Axis>\n  static DEVICE At of_line(u32 number) {\n    At at{};\n";
    const auto take = [&](size_t place, int64_t count) {
      line += text("    if constexpr (Axis != ", place, ") at.inner[", place, "] = number % ",
                   count, "u, number /= ", count, "u;\n");
    };
    for (size_t place = program_.axes.size(); place-- > 0;)
      take(place, binding_.extent(program_.axes[place].between));
    for (size_t place = space_.inner.size(); place-- > program_.axes.size();)
      take(place, space_.inner[place].counts[0]);
    FormulaWriter body = at_end(0, program_.axes.back().between);
    for (const Axis& axis : std::span(program_.axes).first(program_.axes.size() - 1))
      body.name_index(axis.between, text("i", axis.loaded, "_"));
    body.has_value = true;
    return line + "    at.row = number;\n    return at;\n  }\n" +
           replace_values("between", std::move(body), *program_.between);
  }

  std::string store() {
    FormulaWriter body = at_end(1, program_.axes.back().stored);
    body.has_value = true;
    if (space_.unit_rows)
      body.preamble += text("    const u32 unit = at.row / ", space_.unit_lanes, ";\n");
    for (const Write& write : program_.stores) body.write(write, "");
    return heading("store") + over_group(body, "Group");
  }

  // The threads that share each element's reductions. 0 if it has none.
  uint32_t count_members(const Write& write) const {
    int64_t terms = 0;
    for (const Step step : binding_.ancestry(steps_of(write))) {
      const Node& node = binding_.node(step);
      if (!node.is_reduction()) continue;
      const bool is_fixed =
          binding_.node(node.arguments[1]).is_size() && binding_.node(node.arguments[2]).is_size();
      terms = std::max<int64_t>({terms, 1, is_fixed ? binding_.extent(node.arguments[0]) : 0});
    }
    if (terms == 0) return 0;
    return std::bit_floor<uint64_t>(
        std::clamp<int64_t>(terms / kTermsForEachMember, 1, kMostMembers));
  }

  // A function for one item of one unit, and the way to call it for all.
  std::string fill(const Write& write, const std::set<size_t>& ready) {
    const std::vector<int64_t>& extents = binding_.arrays[write.array].extents;
    if (std::ranges::count(extents, 0) != 0) return "";
    FormulaWriter body = writer();
    body.readable = ready;
    const uint32_t members = count_members(write);
    body.members = std::max(members, 1u);
    Digits of_unit, of_item;
    int64_t units = 1, items = 1, group = 1;
    for (const int64_t count : binding_.batch)
      of_unit.push_back({text("b", of_unit.size()), count, false});
    for (size_t axis = 0; const Step index : write.subscripts) {
      (axis++ < space_.unit_rows.value_or(0) ? of_unit : of_item).push_back(digit_of(body, index));
    }
    if (!of_item.empty()) {
      Numbers::Digit& last = of_item.back();
      if (members == 0 && last.count % kFilledGroup == 0) group = kFilledGroup;
      last.count /= group;
      body.run_along(write.subscripts.back(), text("(", last.variable, " * ", group, ")"),
                     text(group));
    }
    for (const Numbers::Digit& digit : of_unit) units *= digit.count;
    for (const Numbers::Digit& digit : of_item) items *= digit.count;
    const int64_t unit_blocks = (items * body.members - 1) / kReductionThreads + 1;
    if (items > INT32_MAX / body.members || int128_t{units} * unit_blocks > INT32_MAX) {
      binding_.refuse("has too many elements in ", program_.arrays[write.array].name);
    }
    body.preamble = numbers_.split("unit", of_unit) + numbers_.split("item", of_item);
    body.write(write, " && writes");

    const std::string name = text("fill", write.array);
    const std::string call =
        text("[&](auto... place) { ", space_.unit_rows ? "" : "PipelineEnds<0>::", name,
             "<Wide>(operands, place...); }");
    if (space_.unit_rows) {
      in_tile_ += text("    fill_in_tile<Threads, Units, ", items, ", ", body.members,
                       ">(first, units, ", call, ");\n");
    } else {
      const std::string counts = numbers_.of_count(name, items);
      launches_.push_back(
          {text("  by_operands(operands, [&]<bool Wide>() {\n    fill_in_grid<", kReductionThreads,
                ", ", body.members, ">(", counts, ", ", call, ");\n  });\n"),
           static_cast<uint32_t>(units * unit_blocks)});
    }
    return text("\n  template <bool Wide>\n  static DEVICE void ", name,
                "(const Operands& operands, u32 unit, u32 item, u32 member, bool writes) {\n",
                over_group(body, text(group)));
  }

  const Binding& binding_;
  const Program& program_;
  const Space& space_;
  const SharedTemporaries shared_;
  Numbers numbers_;
  std::string in_tile_;
  std::vector<Launch> launches_;
};

}  // namespace

WrittenEnds write_ends(const Binding& binding, const Space& space) {
  return EndsWriter(binding, space).write();
}

}  // namespace cubutterfly::pipelines
