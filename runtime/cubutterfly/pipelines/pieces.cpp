// A unit's results make one long row. An array that has an entry for each so many of them, its
// spacing, can stay in the registers of the threads that hold those results. For that, each line of
// `reduce` may read only entries that lie within its own, or the one that its own lies within.

#include <algorithm>

#include "pipelines/reduce_writer.h"

namespace cubutterfly::pipelines {
namespace {

constexpr int64_t kSmallestPiece = 8, kLargestPiece = 128, kLargestFactor = 1 << 20;
constexpr int64_t kFewestSharedQuotients = 4;

// A constant and a multiple of each index. Indices that have only the value 0 are left out.
struct Sum {
  std::map<Step, int64_t> factors{};
  int64_t constant = 0;
};

class PieceWriter {
 public:
  explicit PieceWriter(Bodies& bodies)
      : bodies_(bodies),
        binding_(bodies.binding),
        program_(binding_.program),
        unit_rows_(*bodies.space.unit_rows),
        length_(binding_.extent(program_.axes[0].stored)),
        results_(bodies.space.unit_lanes * length_) {
    for (int64_t size = kSmallestPiece; size <= kLargestPiece; size *= 2) sizes |= size;
  }

  uint64_t sizes = 0;  // as `Ends::piece_sizes`, and right once the function is written

  std::string function() {
    std::string code;
    for (const Write& write : program_.stores) code += store(write);
    for (const Write& write : program_.reductions) code += sizes != 0 ? line(write) : "";
    return text(
        "\n  template <bool Wide, class Pieces>\n  static DEVICE void reduce_pieces(const "
        "Operands& operands, const Pieces& pieces) {\n",
        code, "  }\n");
  }

 private:
  std::string refuse() {
    sizes = 0;
    return "";
  }

  void keep_sizes(const auto& fits) {
    for (int64_t size = kSmallestPiece; size <= kLargestPiece; size *= 2) {
      if (!fits(size)) sizes &= ~size;
    }
  }

  std::optional<Sum> sum_of(Step step) const {
    const Node& node = binding_.node(step);
    if (node.is_size()) {
      if (magnitude(binding_.size(step)) > kLargestFactor) return {};
      return Sum{.constant = binding_.size(step)};
    }
    if (node.op == "index") return Sum{multiple_of(step, 1)};
    if (node.op != "add" && node.op != "sub" && node.op != "mul") return {};
    if (node.arguments[0] == node.arguments[1]) return {};
    auto a = sum_of(node.arguments[0]), b = a ? sum_of(node.arguments[1]) : a;
    if (!a || !b) return {};
    if (node.op == "mul" && !a->factors.empty()) std::swap(a, b);
    if (node.op == "mul" && !a->factors.empty()) return {};
    const int64_t times = node.op == "mul" ? a->constant : node.op == "add" ? 1 : -1;
    Sum sum = node.op == "mul" ? Sum{} : *a;
    if (magnitude(sum.constant += times * b->constant) > kLargestFactor) return {};
    for (const auto& [index, factor] : b->factors) {
      if (magnitude(sum.factors[index] += times * factor) > kLargestFactor) return {};
    }
    return sum;
  }

  std::map<Step, int64_t> multiple_of(Step index, int64_t factor) const {
    if (binding_.extent(index) == 1) return {};
    return {{index, factor}};
  }

  // 0 if the array cannot be held.
  int64_t spacing_of(size_t array) {
    const std::vector<int64_t>& extents = binding_.arrays[array].extents;
    if (extents.size() > unit_rows_ + 1 || program_.arrays[array].is_complex) return 0;
    const int64_t entries = extents.size() > unit_rows_ ? extents.back() : 1;
    if (entries < 1 || results_ % entries != 0) return 0;
    const int64_t spacing = results_ / entries;
    keep_sizes([&](int64_t size) { return size % spacing == 0 || spacing % size == 0; });
    return spacing;
  }

  static std::string entries(int64_t spacing) {
    return text("entries_in(Pieces::kSize, ", spacing, ")");
  }

  static std::string for_each_piece(const std::string& code) {
    return text(
        "#pragma unroll\n    for (u32 s = 0; s < Pieces::kSteps; ++s) {\n"
        "    const At at = pieces.at[s];\n",
        code, "    }\n");
  }

  // Declares where the array is held, and has the body put its entry there.
  std::string hold(FormulaWriter& body, const Write& write, int64_t spacing) const {
    const FixedType* fixed = program_.arrays[write.array].fixed;
    const std::string type = fixed != nullptr && fixed->is_integer ? "i32" : "Number";
    const std::string value = body.value(write.value[0]);
    body.code += text("      held", write.array, "[s][e] = as_stored<", type, ", ",
                      body.element_type(write.array), ">(", value, ");\n");
    return text("    [[maybe_unused]] ", type, " held", write.array, "[Pieces::kSteps][",
                entries(spacing), "];\n");
  }

  std::string store(const Write& write) {
    std::map<Step, int64_t> place = multiple_of(program_.axes[0].stored, 1);
    int64_t factor = length_;
    for (size_t row = program_.rows.size(); row-- > unit_rows_;) {
      place.merge(multiple_of(program_.rows[row], factor));
      factor *= binding_.extent(program_.rows[row]);
    }
    if (program_.arrays[write.array].role != Role::kTemporary || spacing_of(write.array) != 1 ||
        write.subscripts.size() == unit_rows_ || binding_.range(write.condition).least < 1) {
      return refuse();
    }
    if (writes_wide_integer(binding_, write)) return refuse();
    const auto sum = sum_of(write.subscripts.back());
    if (!sum || sum->factors != place || sum->constant != 0 || !stored_.insert(write.array).second)
      return refuse();
    FormulaWriter body = bodies_.at_end(1, program_.axes[0].stored, "Pieces::kSize");
    body.has_value = true;
    const std::string held = hold(body, write, 1);
    return held +
           for_each_piece("    const auto& y = pieces.y[s];\n" + over_group(body, "Pieces::kSize"));
  }

  // It knows the unit's indices, and the `position` of its piece among the unit's results.
  FormulaWriter at_piece() {
    FormulaWriter body = bodies_.at_end(1, program_.axes[0].stored);
    body.preamble += text("    const i32 position = at.row % ", bodies_.space.unit_lanes, " * ",
                          length_, " + at.inner[0];\n");
    return body;
  }

  // Of a line, or of one of its loops.
  struct Reader {
    std::optional<Step> index{};
    int64_t spacing;
    std::string entry;  // the variable that counts the piece's entries
    std::optional<Step> loop{};
  };

  // Where the piece holds that element. Empty if it does not.
  std::string place_of(const Element& element, const Reader& reader) {
    const int64_t spacing = spacing_of(element.array);
    if (spacing == results_) return "0";
    const Node& subscript = binding_.node(element.subscripts.back());
    const auto own = [&](int64_t factor) {
      return reader.index ? multiple_of(*reader.index, factor) : std::map<Step, int64_t>{};
    };
    if (subscript.op == "floordiv") {
      const auto top = sum_of(subscript.arguments[0]), bottom = sum_of(subscript.arguments[1]);
      const bool is_outer = top && top->factors == own(1) && top->constant == 0 && bottom &&
                            bottom->factors.empty() && bottom->constant * reader.spacing == spacing;
      return is_outer ? text(reader.entry, " / ", bottom->constant) : "";
    }
    const auto sum = sum_of(element.subscripts.back());
    if (!sum || reader.spacing % spacing != 0) return "";
    const int64_t within = reader.spacing / spacing;
    std::map<Step, int64_t> factors = own(within);
    if (sum->factors == factors && sum->constant >= 0 && sum->constant < within) {
      if (within > 1) keep_sizes([&](int64_t size) { return size >= reader.spacing; });
      return text(reader.entry, " * ", within, " + ", sum->constant);
    }
    if (!reader.loop || binding_.extent(*reader.loop) != within) return "";
    factors[*reader.loop] = 1;
    return sum->factors == factors && sum->constant == 0 ? text(reader.entry, " * ", within, " + e")
                                                         : "";
  }

  // The steps that a result needs outside any loop of its own.
  std::set<Step> steps_around_loops(Step result) const {
    std::set<Step> steps{result};
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      if (binding_.node(*step).is_reduction()) continue;
      for (const Step argument : binding_.live_arguments(*step)) steps.insert(argument);
    }
    return steps;
  }

  bool is_held(Step step) const {
    const Node& node = binding_.node(step);
    return node.is_read() && program_.arrays[program_.array_named(node.word)].role != Role::kInput;
  }

  bool name_held(FormulaWriter& body, Step result, const Reader& reader) {
    for (const Step step : steps_around_loops(result)) {
      if (!is_held(step)) continue;
      const Element element = program_.element_of(binding_.node(step));
      const std::string place = stored_.contains(element.array) ? place_of(element, reader) : "";
      if (place.empty() || binding_.node(step).op != "read") return false;
      body.name(step, text("held", element.array, "[s][", place, "]"));
    }
    return true;
  }

  // Each piece takes its own share of the terms.
  std::string loop(Step step, Reader reader) {
    const Node& node = binding_.node(step);
    const int64_t count = binding_.extent(node.arguments[0]);
    if (!is_whole_loop(binding_, step) || count < 1 || reader.spacing % count != 0 ||
        !reductions_in(binding_, node.arguments).empty()) {
      return refuse();
    }
    const int64_t term_spacing = reader.spacing / count;
    keep_sizes([&](int64_t size) { return size % term_spacing == 0; });
    reader.loop = node.arguments[0];
    reader.entry = "entry";
    const std::string terms =
        text("(Pieces::kSize / ", entries(reader.spacing), " / ", term_spacing, ")");
    FormulaWriter body = at_piece();
    if (reader.index)
      body.name(*reader.index, text("(position / ", reader.spacing, " + i32(entry))"));
    body.run_along(*reader.loop, text("(position % ", reader.spacing, " / ", term_spacing, ")"),
                   terms);
    if (!name_held(body, node.arguments[3], reader)) return refuse();
    const std::string term = body.value(node.arguments[3]), totals = text("totals", step);
    body.code += text("      ", totals, "[s][entry].take(", term, ");\n");
    body.preamble += text("#pragma unroll\n    for (u32 entry = 0; entry < ",
                          entries(reader.spacing), "; ++entry) {\n");
    return text("    ", body.total_type(step), " ", totals, "[Pieces::kSteps][",
                entries(reader.spacing), "];\n",
                for_each_piece(over_group(body, terms) + "    }\n"), "    join_pieces<Pieces, ",
                reader.spacing, ">(", totals, ");\n");
  }

  // Whether several of a line's entries divide by each value of that step.
  bool is_shared(Step divisor, const Reader& reader) {
    const Node& node = binding_.node(divisor);
    if (!reader.index || !node.indices.contains(*reader.index)) return true;
    return is_held(divisor) &&
           spacing_of(program_.array_named(node.word)) >= kFewestSharedQuotients * reader.spacing;
  }

  std::string line(const Write& write) {
    Reader reader{.spacing = spacing_of(write.array), .entry = "e"};
    if (reader.spacing == 0 || writes_wide_integer(binding_, write)) return refuse();
    if (write.subscripts.size() > unit_rows_) reader.index = write.subscripts.back();
    const std::string count = entries(reader.spacing);
    FormulaWriter body = at_piece();
    if (reader.index)
      body.run_along(*reader.index, text("(position / ", reader.spacing, ")"), count);
    if (!name_held(body, write.value[0], reader)) return refuse();
    std::string loops;
    for (const Step step : steps_around_loops(write.value[0])) {
      const Node& node = binding_.node(step);
      if (node.is_reduction()) {
        loops += loop(step, reader);
        body.name(step, text("totals", step, "[s][e].value"));
      } else if (node.op == "div" && is_shared(node.arguments[1], reader)) {
        body.shared_divisions.insert(step);
      }
    }
    const std::string held = hold(body, write, reader.spacing);
    if (program_.arrays[write.array].role == Role::kOutput)
      body.write(write, text(" && pieces.active[s] && (Pieces::kSize >= ", reader.spacing,
                             " || position % ", reader.spacing, " == 0)"));
    stored_.insert(write.array);
    return text(held, "    {\n", loops, for_each_piece(with_divisions(body, count)), "    }\n");
  }

  Bodies& bodies_;
  const Binding& binding_;
  const Program& program_;
  const size_t unit_rows_;
  const int64_t length_, results_;
  std::set<size_t> stored_;  // the arrays that are held so far
};

}  // namespace

void write_pieces(Bodies& bodies, WrittenEnds& written) {
  const Space& space = bodies.space;
  const Program& program = bodies.binding.program;
  // Only a bitwise transform's butterflies hold neighbours.
  if (!space.unit_rows || space.sliding || space.inner.size() > 1 ||
      program.op->ring != Ring::kReal ||
      bodies.binding.extent(program.axes[0].stored) !=
          bodies.binding.size(program.axes[0].length)) {
    return;
  }
  PieceWriter writer(bodies);
  const std::string function = writer.function();
  if ((written.piece_sizes = writer.sizes) != 0) written.source += function;
}

}  // namespace cubutterfly::pipelines
