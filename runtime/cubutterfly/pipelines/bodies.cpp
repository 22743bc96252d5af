#include "pipelines/bodies.h"

#include <utility>

#include "kernels/description.cuh"
#include "sizes.h"

namespace cubutterfly::pipelines {
namespace {

constexpr uint64_t kRunBytes = 32;

SharedTemporaries place_temporaries(const Binding& binding, const Space& space) {
  SharedTemporaries shared;
  for (size_t number = 0; space.unit_rows && number < binding.arrays.size(); ++number) {
    if (binding.program.arrays[number].role != Role::kTemporary) continue;
    const BoundArray& array = binding.arrays[number];
    std::vector<int64_t>& strides = shared.strides[number];
    strides.resize(array.extents.size());
    uint64_t elements = 1;
    for (size_t axis = strides.size(); axis-- > *space.unit_rows;) {
      const bool slides = space.sliding && axis == space.unit_rows;
      const int64_t count = slides ? space.sliding->lanes : array.extents[axis];
      strides[axis] = count > 1 ? elements : 0;
      elements *= count;
    }
    uint64_t bytes = round_up(elements * array.type->bytes, kVectorBytes);
    // A warp writes a short run of each of several units, if their transforms are columns.
    if (space.inner.size() > 1 && bytes % kBankBytes == 0) bytes += kRunBytes;
    shared.offsets[number] = shared.bytes;
    shared.bytes += shared.sizes[number] = bytes;
  }
  return shared;
}

}  // namespace

Bodies::Bodies(const Binding& binding, const Space& space)
    : binding(binding),
      space(space),
      shared(place_temporaries(binding, space)),
      numbers(binding, space) {}

std::set<size_t> Bodies::inputs() const {
  std::set<size_t> all;
  for (const Array& array : binding.program.arrays) {
    if (array.role == Role::kInput) all.insert(all.size());
  }
  return all;
}

FormulaWriter Bodies::plain() {
  FormulaWriter body(binding, space, shared, numbers);
  body.readable = inputs();
  return body;
}

Numbers::Digit Bodies::digit_of(FormulaWriter& body, Step index) const {
  const std::string variable = text("i", index, "_");
  body.name(index, variable);
  return {variable, binding.extent(index), numbers.is_constant(binding.node(index).arguments[0])};
}

Numbers::Digit Bodies::digit_of(FormulaWriter& body, const Coordinate& coordinate, int end) const {
  if (!coordinate.batch_axis) return digit_of(body, coordinate.indices[end]);
  return {text("b", *coordinate.batch_axis), coordinate.counts[0], false};
}

std::string Bodies::first_quotient() {
  return text("(", numbers.of_count("first quotient", space.sliding->first_quotient), " + chunk * ",
              space.sliding->run, ")");
}

FormulaWriter Bodies::at_end(int end, Step running, const std::string& group) {
  FormulaWriter body = plain();
  Digits outer;
  for (const Coordinate& each : space.outer) outer.push_back(digit_of(body, each, end));
  std::string row;
  if (space.sliding) {
    // Rows past the ends repeat the nearest, and nothing reads their results.
    const Numbers::Digit own = std::exchange(outer.back(), chunk_digit());
    outer.push_back({"lane", space.sliding->lanes, true});
    row = text("    const i32 ", own.variable, " = smaller(larger(", first_quotient(), " + ",
               space.sliding->nearest, " + lane, 0), ", numbers.of_count("last row", own.count - 1),
               ");\n    [[maybe_unused]] const i32 first_row = ", own.variable, " - lane;\n");
  }
  body.preamble = numbers.split("at.row", outer) + row;
  for (size_t place = 0; place < space.inner.size(); ++place) {
    if (place + 1 == binding.program.axes.size()) continue;
    body.preamble += text("    const i32 ", digit_of(body, space.inner[place], end).variable,
                          " = at.inner[", place, "];\n");
  }
  body.run_along(running, "at.inner[kLastAxis]", group, "at.further");
  return body;
}

std::string over_group(const FormulaWriter& body, std::string_view group) {
  return text(body.preamble, "#pragma unroll\n    for (u32 e = 0; e < ", group, "; ++e) {\n",
              body.code, "    }\n");
}

std::string with_divisions(const FormulaWriter& body, std::string_view group) {
  if (body.shared_divisions.empty()) return over_group(body, group);
  return text("    with_divisions<(", group, " > 1)>([&]([[maybe_unused]] auto& divisions) {\n",
              over_group(body, group), "    });\n");
}

std::vector<Step> reductions_in(const Binding& binding, const std::vector<Step>& results) {
  std::vector<Step> steps = binding.ancestry(results);
  std::erase_if(steps, [&](Step step) { return !binding.node(step).is_reduction(); });
  return steps;
}

}  // namespace cubutterfly::pipelines
