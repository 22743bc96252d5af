#include "pipelines/ends_writer.h"

#include "pipelines/reduce_writer.h"

namespace cubutterfly::pipelines {
namespace {

class EndsWriter {
 public:
  EndsWriter(const Binding& binding, const Space& space)
      : binding_(binding), program_(binding.program), space_(space), bodies_(binding, space) {}

  WrittenEnds write() && {
    WrittenEnds written;
    std::string& source = written.source;
    const std::optional<Field>& field = binding_.field;
    const char* real = binding_.is_double ? "double" : "float";
    source =
        text(field ? field->includes() : "",
             "template <u32 Units>\nstruct PipelineEnds {\n  using Number = ",
             field ? field->cuda_type() : real, ";\n  using At = Coordinates<", space_.inner.size(),
             ">;\n  static constexpr u32 kLastAxis = ", program_.axes.size() - 1,
             ", kWrites = ", program_.stores.size(), ";\n");
    source += locate();
    source += load();
    if (program_.between) source += between();
    source += store();
    write_fills(bodies_, written);
    write_pieces(bodies_, written);
    source += "};\n";
    written.numbers = std::move(bodies_.numbers.values);
    written.unit_bytes = bodies_.shared.bytes;
    return written;
  }

 private:
  // The launch's share of the batch starts `first_byte` into the layout.
  std::string locate() const {
    const bool is_complex = program_.op->ring == Ring::kComplex;
    std::string code =
        "\n  template <bool Output>\n  static DEVICE At locate(i64 first_byte, i64 offset) {\n";
    for (const int end : kEnds) {
      const bool is_signal =
          program_.op->real_signal && (program_.between || (end == 1) == program_.inverse);
      const int bytes = binding_.number_bytes() * (is_complex && !is_signal ? 2 : 1);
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

  FormulaWriter at_end(int end, Step running) { return bodies_.at_end(end, running); }

  static std::string function(std::string_view name, std::string_view parameters,
                              const FormulaWriter& body) {
    return text("\n  template <u32 Group, bool Wide>\n  static DEVICE void ", name,
                "(const Operands& operands, At at, ", parameters, ") {\n",
                over_group(body, "Group"), "  }\n");
  }

  std::string replace_values(std::string_view name, FormulaWriter body, Pair value) {
    const std::string real = body.value(value[0]), imaginary = body.value(value[1]);
    body.code += text("      y[e] = {{", real, ", ", imaginary, "}};\n");
    return function(name, "Vector<Number, 2> (&y)[Group]", body);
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
      body.name(axis.between, text("i", axis.loaded, "_"));
    body.has_value = true;
    return line + "    at.row = number;\n    return at;\n  }\n" +
           replace_values("between", std::move(body), *program_.between);
  }

  // In two functions, so that a butterfly can do all its reading before it writes.
  std::string store() {
    FormulaWriter values = at_end(1, program_.axes.back().stored), places = values;
    values.has_value = true;
    if (space_.unit_rows)
      places.preamble +=
          text("    const u32 local = at.row / ", space_.rows_in_unit(), " % Units;\n");
    for (size_t number = 0; const Write& write : program_.stores) {
      const std::string result = text("results[e][", number++, "]");
      if (binding_.never_holds(write.condition)) continue;
      const auto [real, imaginary] = values.parts_of(write);
      values.code += text("      ", result, " = {{", real, ", ", imaginary, "}};\n");
      places.write(write, "", result + ".part[0]", result + ".part[1]");
    }
    return function("evaluate", "const Vector<Number, 2>* y, Vector<Number, 2> (*results)[kWrites]",
                    values) +
           function("write", "const Vector<Number, 2> (*results)[kWrites]", places);
  }

  const Binding& binding_;
  const Program& program_;
  const Space& space_;
  Bodies bodies_;
};

}  // namespace

WrittenEnds write_ends(const Binding& binding, const Space& space) {
  return EndsWriter(binding, space).write();
}

}  // namespace cubutterfly::pipelines
