// Writes the CUDA source that specialises the kernel headers for one design.

#include <set>
#include <string>

#include "planner/design.h"
#include "text.h"

namespace cubutterfly {
namespace {

std::string spell(u64 value) { return value == kNoTable ? "kNoTable" : std::to_string(value); }
std::string spell(i64 value) { return value == kRuntime ? "kRuntime" : std::to_string(value); }
std::string spell(u32 value) { return std::to_string(value); }
std::string spell(bool value) { return value ? "true" : "false"; }

std::string spell(Cache cache) {
  constexpr const char* kNames[] = {"kNormal", "kStreaming", "kL2"};
  return std::string("Cache::") + kNames[static_cast<int>(cache)];
}

std::string spell(Format format) {
  constexpr const char* kNames[] = {"kPlain",    "kReal",      "kPaired",   "kSplit",
                                    "kMirrored", "kHermitian", "kOneSided", "kHandoff"};
  return std::string("Format::") + kNames[static_cast<int>(format)];
}

std::string spell(Product product) {
  constexpr const char* kNames[] = {"kPlain", "kPairs", "kTimes", "kPlus", "kMinus"};
  return std::string("Product::") + kNames[static_cast<int>(product)];
}

std::string spell(Order order) {
  constexpr const char* kNames[] = {"kSorted", "kToReversed", "kFromReversed"};
  return std::string("Order::") + kNames[static_cast<int>(order)];
}

std::string spell(const Layout&);
std::string spell(const Factors&);
std::string spell(const Access&);
std::string spell(const Spectrum&);
std::string spell(const Mirror&);
std::string spell(const Handoff&);
std::string spell(const Bands&);
std::string spell(const Overlap&);

template <class Number>
std::string spell(const Number (&numbers)[kMaxDimensions]) {
  u32 count = kMaxDimensions;
  while (count > 0 && numbers[count - 1] == 0) --count;
  std::string text;
  for (u32 i = 0; i < count; ++i) text += (i > 0 ? ", " : "") + spell(numbers[i]);
  return "{" + text + "}";
}

// A designated initialiser that leaves out the members that have their default.
template <class Struct>
class Members {
 public:
  explicit Members(const Struct& value, std::string separator = ", ")
      : value_(value), separator_(std::move(separator)) {}

  template <class Member>
  Members& operator()(const char* name, Member Struct::*member) {
    static const Struct defaults;
    const std::string text = spell(value_.*member);
    return text == spell(defaults.*member) ? *this : add(name, text);
  }

  Members& add(const char* name, const std::string& text) {
    text_ += (text_.empty() ? "" : separator_) + "." + name + " = " + text;
    return *this;
  }

  operator std::string() const { return "{" + text_ + "}"; }

 private:
  const Struct& value_;
  std::string separator_, text_;
};

#define MEMBER(name) (#name, &std::remove_cvref_t<decltype(value)>::name)

// clang-format off
std::string spell(const Layout& value) { return Members(value) MEMBER(pitch) MEMBER(period) MEMBER(pad); }

std::string spell(const Factors& value) {
  return Members(value) MEMBER(table) MEMBER(coarse_table) MEMBER(columns) MEMBER(coarse_columns)
      MEMBER(every_element) MEMBER(rows_adjacent) MEMBER(as_twiddles);
}

std::string spell(const Round& value) {
  return Members(value) MEMBER(radix) MEMBER(butterflies) MEMBER(columns) MEMBER(read_span)
      MEMBER(write_span) MEMBER(done) MEMBER(below) MEMBER(reversed_bits) MEMBER(order) MEMBER(cosets) MEMBER(inverse) MEMBER(inner) MEMBER(turn)
      MEMBER(by_matrix) MEMBER(table) MEMBER(turn_table) MEMBER(gather) MEMBER(scatter) MEMBER(carried)
      MEMBER(before) MEMBER(after) MEMBER(written);
}

std::string spell(const Access& value) {
  return Members(value) MEMBER(format) MEMBER(cache) MEMBER(dense) MEMBER(in_slots) MEMBER(discarded_lines)
      MEMBER(stride) MEMBER(step) MEMBER(limit) MEMBER(odd_limit) MEMBER(bins) MEMBER(real_bins) MEMBER(column_stride) MEMBER(reversed_bits) MEMBER(reversed_rows) MEMBER(by_warp) MEMBER(admits)
      MEMBER(filtered) MEMBER(programmed) MEMBER(axis) MEMBER(in_pieces) MEMBER(chirp)
      MEMBER(strides) MEMBER(positions);
}

std::string spell(const Spectrum& value) {
  return Members(value) MEMBER(table) MEMBER(prefix_step) MEMBER(element_step) MEMBER(length)
      MEMBER(mirror) MEMBER(stride) MEMBER(programmed) MEMBER(axis) MEMBER(product) MEMBER(reversed_bits) MEMBER(pair_table);
}

std::string spell(const Mirror& value) {
  return Members(value) MEMBER(pairs) MEMBER(inverse) MEMBER(table) MEMBER(coarse_table);
}

std::string spell(const Handoff& value) {
  return Members(value) MEMBER(blocks) MEMBER(lanes) MEMBER(length) MEMBER(partners) MEMBER(columns)
      MEMBER(interleaved) MEMBER(format) MEMBER(mirror) MEMBER(layout);
}

std::string spell(const Bands& value) {
  return Members(value) MEMBER(rows) MEMBER(lanes) MEMBER(pitch) MEMBER(ahead);
}

std::string spell(const Overlap& value) { return Members(value) MEMBER(columns) MEMBER(band); }

std::string spell(const Phase& value) {
  std::string rounds;
  for (u32 r = 0; r < value.round_count; ++r) rounds += "\n          " + spell(value.rounds[r]) + ",";
  return Members(value, ",\n      ") MEMBER(threads) MEMBER(lanes) MEMBER(group_lanes) MEMBER(ragged)
      MEMBER(entry_tiles) MEMBER(dimensions) MEMBER(counts) MEMBER(prefixes) MEMBER(filter_steps) MEMBER(prime_steps) MEMBER(prefix_run) MEMBER(columns) MEMBER(column_steps)
      MEMBER(overlap) MEMBER(input) MEMBER(output) MEMBER(folded)
      MEMBER(scaled) MEMBER(reduces) MEMBER(halvings) MEMBER(aside) MEMBER(spectrum) MEMBER(mirror) MEMBER(handoff)
      MEMBER(bands) MEMBER(round_count).add("rounds", "{" + rounds + "}");
}
// clang-format on

// An end that is stored in another type than the data's names its own.
std::string stored_words(const Design& design, const Pass& pass) {
  std::string lines;
  for (const int end : kEnds) {
    const std::string_view word = pass.view(end).type->word;
    if (word == design.workload.storage->word) continue;
    lines += text(";\n  using ", end == 0 ? "Input" : "Output", "Word = ", word);
  }
  return lines;
}

}  // namespace

Kernel write_kernel(const Design& design, const KernelDesign& kernel) {
  std::set<std::string> headers{kernel.grid == Grid::kTrail ? "trail" : "skeletons"};
  const std::string algebra = design.algebra.cuda_type(design, kernel, headers);
  const bool is_programmed = std::ranges::any_of(kernel.passes, [](const Pass& pass) {
    return pass.from.programmed || pass.to.programmed || pass.phase.spectrum.programmed;
  });
  if (is_programmed) headers.insert("reductions");
  const std::string ends =
      is_programmed ? text(";\n  using Ends = PipelineEnds<", kernel.units, ">") : "";
  std::string source, phases;
  for (const std::string& header : headers) source += "#include \"" + header + ".cuh\"\n";
  if (is_programmed) source += "\n" + design.workload.ends->source;
  source += define_hadamard_matrices(kernel);
  for (u32 index = 0; index < kernel.passes.size(); ++index) {
    const std::string name = "Phase" + spell(index);
    const Pass& pass = kernel.passes[index];
    if (!pass.is_handoff(0)) phases += (index > 0 ? ", " : "") + name;
    const std::string next =
        pass.is_handoff(1) ? text(";\n  using Next = struct Phase", index + 1) : "";
    source += text("\nstruct ", name, " {\n  using Algebra = ", algebra, stored_words(design, pass),
                   ends, next, ";\n  static constexpr u32 kIndex = ", index,
                   ";\n  static constexpr Phase kPhase =\n     ", spell(pass.phase), ";\n};\n");
  }
  std::string skeleton = kernel.grid == Grid::kCluster ? "cluster" : "tile";
  if (kernel.grid == Grid::kTrail) {
    skeleton = design.variant.persistent ? "persistent" : "trail";
    phases = spell(kernel.tiles) + ", " + spell(kernel.shared_bytes - kTicketBytes) + ", " + phases;
  }
  if (kernel.units != 0) {
    skeleton = "reducing_tile";
    phases += ", " + spell(kernel.units);
  }
  // The variant's ID stays out of the source, so variants that agree share one compile.
  const std::string symbol = std::string(design.workload.op->name) + "_" +
                             std::string(design.workload.storage->name) + "_" + skeleton;
  source += "\nKERNEL(" + symbol + ", " + spell(kernel.threads) + ", " + spell(kernel.resident) +
            (is_programmed ? ", PipelineArguments" : ", Arguments") + ") {\n  run_" + skeleton +
            "<" + phases + ">(arguments);\n}\n";
  return {.symbol = symbol,
          .source = std::move(source),
          .threads = kernel.threads,
          .cluster = kernel.cluster,
          .shared_bytes = kernel.shared_bytes,
          .launches_early = design.is_hopper_or_later()};
}

}  // namespace cubutterfly
