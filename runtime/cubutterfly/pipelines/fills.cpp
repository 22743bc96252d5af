// Writes each line of `reduce` as a function that fills its array in shared or global memory.
#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "pipelines/reduce_writer.h"

namespace cubutterfly::pipelines {
namespace {

constexpr int64_t kTermsForEachMember = 16, kMostMembers = 32, kFilledGroup = 4;

// One line of `reduce`: a function for one item of one unit, and the way to call it for all.
class Fill {
 public:
  Fill(Bodies& bodies, const Write& write, const std::set<size_t>& ready)
      : bodies_(bodies),
        binding_(bodies.binding),
        space_(bodies.space),
        write_(write),
        loops_(reductions_in(binding_, steps_of(write))),
        name_(text("fill", write.array)),
        body_(bodies.plain()) {
    body_.readable = ready;
    body_.members = count_members();
    for (const int64_t count : binding_.batch)
      of_unit_.push_back({text("b", of_unit_.size()), count, false});
    for (size_t axis = 0; const Step index : write.subscripts) {
      (axis++ < space_.unit_rows.value_or(0) ? of_unit_ : of_item_)
          .push_back(bodies.digit_of(body_, index));
    }
    if (space_.sliding) {
      of_unit_.push_back(bodies.chunk_digit());
      of_item_.front() = {"place", space_.sliding->run * space_.sliding->hop, true};
    }
    if (!of_item_.empty()) form_groups();
    for (const Numbers::Digit& digit : of_unit_) units_ *= digit.count;
    for (const Numbers::Digit& digit : of_item_) items_ *= digit.count;
    if (items_ > INT32_MAX / body_.members || int128_t{units_} * unit_blocks() > INT32_MAX) {
      binding_.refuse("has too many elements in ", binding_.program.arrays[write.array].name);
    }
  }

  std::string function() {
    Numbers& numbers = bodies_.numbers;
    if (goes_across_units()) return across_units();
    body_.preamble = numbers.split("unit", of_unit_) + numbers.split("item", of_item_);
    if (space_.sliding) slide();
    // The branch in an ordinary division would part a group's reads.
    for (const Step step : binding_.ancestry(steps_of(write_))) {
      const Node& node = binding_.node(step);
      if (group_ > 1 && node.op == "div" && node.has_data) body_.shared_divisions.insert(step);
    }
    body_.write(write_, " && writes");
    return text(
        "\n  template <bool Wide>\n  static DEVICE void ", name_,
        "(const Operands& operands, u32 unit, u32 local, u32 item, u32 member, bool writes) {\n",
        with_divisions(body_, text(group_)), "  }\n");
  }

  std::string call_in_tile() const {
    if (goes_across_units()) {
      return text("    fill_across_units<Threads, Units, ", items_,
                  ">(first, units, [&]<u32 Together>(auto... place) { ", name_,
                  "<Wide, Together>(operands, place...); });\n");
    }
    return text("    fill_in_tile<Threads, Units, ", items_, ", ", body_.members,
                ">(first, units, ", call(""), ");\n");
  }

  Launch launch() const {
    return {text("  by_operands(operands, [&]<bool Wide>() {\n    fill_in_grid<", kReductionThreads,
                 ", ", body_.members, ">(", bodies_.numbers.of_count(name_, items_), ", ",
                 call("PipelineEnds<0>::"), ");\n  });\n"),
            static_cast<uint32_t>(units_ * unit_blocks())};
  }

 private:
  int64_t unit_blocks() const { return (items_ * body_.members - 1) / kReductionThreads + 1; }

  std::string call(std::string_view owner) const {
    return text("[&](auto... place) { ", owner, name_, "<Wide>(operands, place...); }");
  }

  int64_t terms_of(Step loop) const { return binding_.extent(binding_.node(loop).arguments[0]); }

  bool has_inner_loops() const {
    return std::ranges::any_of(loops_, [&](Step loop) {
      return !reductions_in(binding_, binding_.node(loop).arguments).empty();
    });
  }

  // The threads that share each element's reductions.
  uint32_t count_members() const {
    int64_t terms = 0;
    for (const Step loop : loops_) {
      const std::vector<Step>& arguments = binding_.node(loop).arguments;
      if (binding_.node(arguments[1]).is_size() && binding_.node(arguments[2]).is_size())
        terms = std::max(terms, terms_of(loop));
    }
    return std::bit_floor<uint64_t>(
        std::clamp<int64_t>(terms / kTermsForEachMember, 1, kMostMembers));
  }

  // A short row that is a product with a matrix of turns makes one item, so that they are constant.
  bool is_matrix_product() const {
    const Step index = write_.subscripts.back();
    if (space_.sliding || binding_.extent(index) > kUnrolledTerms) return false;
    std::set<Step> unrolled{index};
    for (const Step loop : loops_) unrolled.insert(binding_.node(loop).arguments[0]);
    return std::ranges::any_of(binding_.ancestry(steps_of(write_)), [&](Step step) {
      const Node& node = binding_.node(step);
      return node.is_turn() && node.indices.contains(index) &&
             std::ranges::includes(unrolled, node.indices);
    });
  }

  void form_groups() {
    Numbers::Digit& last = of_item_.back();
    const Step index = write_.subscripts.back();
    const bool are_short = !has_inner_loops() && std::ranges::all_of(loops_, [&](Step loop) {
      return is_whole_loop(binding_, loop) && terms_of(loop) <= kUnrolledTerms;
    });
    if (are_short && is_matrix_product()) {
      group_ = std::exchange(last.count, 1);
      body_.unrolls = true;
      body_.constants.insert(index);
      return body_.run_along(index, "0", text(group_));
    }
    body_.unrolls = are_short && space_.sliding;
    if (are_short && space_.sliding && index == space_.sliding->index) {
      const Sliding& sliding = *space_.sliding;
      group_ = std::gcd(std::gcd(kFilledGroup, binding_.extent(index)),
                        std::gcd(sliding.hop, sliding.shift));
    } else if (loops_.empty() && last.count % kFilledGroup == 0) {
      group_ = kFilledGroup;
    }
    last.count /= group_;
    const bool is_narrow = binding_.range(index).fits_int();
    const std::string number = is_narrow ? last.variable : text("i64(", last.variable, ")");
    body_.run_along(index, text("(", number, " * ", group_, ")"), text(group_));
  }

  // An item past either end of the array repeats the nearest, and writes nothing.
  void slide() {
    const Sliding& sliding = *space_.sliding;
    Numbers& numbers = bodies_.numbers;
    const bool runs = of_item_.size() == 1;
    const int64_t group = runs ? group_ : 1;
    body_.preamble +=
        text("    const i32 first_quotient = ", bodies_.first_quotient(),
             ", first_row = first_quotient + ", sliding.nearest,
             ";\n    const i32 origin = first_quotient * ", sliding.hop, " - ",
             numbers.of_count("shift", sliding.shift), ", aim = origin + place * ", group,
             ";\n    const i32 position = smaller(larger(aim, 0), ",
             numbers.of_count("last item", binding_.extent(sliding.index) - group),
             ");\n    const u32 past = position - origin;\n    writes &= position == aim;\n");
    if (runs) {
      body_.run_along(sliding.index, "position", text(group));
    } else {
      body_.name(sliding.index, "position");
    }
    if (sliding.quotient == sliding.index) return;
    const std::vector<Step> needed = binding_.ancestry(steps_of(write_));
    body_.name_steady(sliding.quotient, text("(first_quotient + i32(past / ", sliding.hop, "))"),
                      needed);
    for (const Step step : needed) {
      const Node& node = binding_.node(step);
      if (node.op != "mod" || node.arguments != binding_.node(sliding.quotient).arguments) continue;
      const std::string rest = text("i32(past % ", sliding.hop, ")");
      runs ? body_.name_rising(step, rest) : body_.name(step, rest);
    }
  }

  // Loops of uneven lengths are mostly overhead. Units whose loops agree share that, and what they
  // read of the inputs.
  bool goes_across_units() const {
    const auto is_alike = [&](Step bound) {
      return std::ranges::none_of(binding_.ancestry({bound}), [&](Step step) {
        const Node& node = binding_.node(step);
        const Program& program = binding_.program;
        const auto of_unit = std::span(program.rows).first(*space_.unit_rows);
        return node.is_read() ? program.arrays[program.array_named(node.word)].is_batched
                              : std::ranges::count(of_unit, step) != 0;
      });
    };
    return space_.unit_rows && !space_.sliding && !loops_.empty() && !has_inner_loops() &&
           body_.members == 1 && std::ranges::all_of(loops_, [&](Step loop) {
             const std::vector<Step>& arguments = binding_.node(loop).arguments;
             return !is_whole_loop(binding_, loop) && terms_of(loop) > 0 &&
                    is_alike(arguments[1]) && is_alike(arguments[2]);
           });
  }

  std::string across_units() {
    const std::string each_unit = text(
        "#pragma unroll\n    for (u32 u = 0; u < Together; ++u) {\n"
        "    [[maybe_unused]] const bool writes = u < units;\n"
        "    [[maybe_unused]] const u32 local = first_local + u, unit = first_unit + (writes ? u : "
        "0);\n",
        bodies_.numbers.split("unit", of_unit_));
    std::string code = bodies_.numbers.split("item", of_item_);
    const FormulaWriter outside = body_;
    for (const Step loop : loops_) {
      const std::vector<Step>& arguments = binding_.node(loop).arguments;
      FormulaWriter bounds = outside, term = outside;
      const auto [first, end] = bounds.bounds_of(loop);
      term.name(arguments[0], "at");
      const std::string totals = text("totals", loop), taken = term.value(arguments[3]);
      code += text("    ", outside.total_type(loop), " ", totals,
                   "[Together];\n    {\n    [[maybe_unused]] constexpr u32 e = 0;\n", bounds.code,
                   "#pragma unroll 2\n    for (i32 at = ", first, ", end = ", end,
                   "; at < end; ++at) {\n", each_unit, term.code, "      ", totals, "[u].take(",
                   taken, ");\n    }\n    }\n    }\n");
      body_.name(loop, totals + "[u].value");
    }
    body_.write(write_, " && writes");
    return text(
        "\n  template <bool Wide, u32 Together>\n  static DEVICE void ", name_,
        "(const Operands& operands, u32 first_unit, u32 first_local, u32 units, u32 item) {\n",
        code, each_unit, over_group(body_, "1"), "    }\n  }\n");
  }

  Bodies& bodies_;
  const Binding& binding_;
  const Space& space_;
  const Write& write_;
  const std::vector<Step> loops_;
  const std::string name_;
  FormulaWriter body_;
  Digits of_unit_, of_item_;
  int64_t units_ = 1, items_ = 1, group_ = 1;
};

}  // namespace

void write_fills(Bodies& bodies, WrittenEnds& written) {
  const Program& program = bodies.binding.program;
  std::set<size_t> ready = bodies.inputs();
  for (const Write& write : program.stores) ready.insert(write.array);
  std::string calls;
  for (const Write& write : program.reductions) {
    if (ready.contains(write.array)) bodies.binding.refuse("fills an array twice");
    if (std::ranges::count(bodies.binding.arrays[write.array].extents, 0) == 0) {
      Fill fill(bodies, write, ready);
      written.source += fill.function();
      if (bodies.space.unit_rows) {
        calls += fill.call_in_tile();
      } else {
        written.launches.push_back(fill.launch());
      }
    }
    ready.insert(write.array);
  }
  if (!bodies.space.unit_rows) return;
  written.source += text(
      "\n  template <u32 Threads, bool Wide>\n  static DEVICE void reduce(const Operands& "
      "operands, u32 first, u32 units) {\n",
      calls, "  }\n");
}

}  // namespace cubutterfly::pipelines
