#include "pipelines/binding.h"

#include <algorithm>

#include "catalog.h"
#include "sizes.h"
#include "workload.h"

namespace cubutterfly::pipelines {
namespace {

std::string shape_text(const auto& shape) { return text("(", join(shape, ", "), ")"); }

// Whether each axis steps over all the faster ones.
bool is_nested(const std::vector<uint64_t>& shape, const std::vector<int64_t>& strides) {
  std::vector<std::pair<uint64_t, uint64_t>> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(magnitude(strides[axis]), shape[axis]);
  }
  std::ranges::sort(axes);
  uint64_t span = 1;
  for (const auto& [stride, count] : axes) {
    if (stride < span) return false;
    span += (count - 1) * stride;
  }
  return true;
}

}  // namespace

Binding::Binding(const Descriptor& descriptor)
    : program(*descriptor.pipeline.program), sizes_(descriptor.pipeline.sizes) {
  const Settings& settings = descriptor.pipeline;
  take_sizes(settings);
  if (program.is_modular()) field.emplace(*this, descriptor);
  for (const auto& [condition, wording] : program.requirements) {
    if (size(condition) == 0) refuse("needs ", wording);
  }
  for (const auto& [number, given] : settings.arrays) {
    is_double |= storage_of(given.type)->real->code == CUBUTTERFLY_DATA_FP64;
  }
  const std::vector<uint64_t> whole_batch = broadcast_batch(settings);
  if (!whole_batch.empty()) first_batch = whole_batch.front();
  for (const Array& array : program.arrays) {
    GivenArray packed{default_type(array, settings)->code, whole_batch, {}};
    for (const Step extent : array.extents) {
      if (size(extent) < 0) refuse("would give ", array.name, " an extent of ", size(extent));
      packed.shape.push_back(size(extent));
    }
    const auto given = settings.arrays.find(arrays.size());
    const GivenArray& own = given != settings.arrays.end() ? given->second : packed;
    const size_t checked = array.role == Role::kInput ? array.extents.size() : packed.shape.size();
    if (own.shape.size() < checked || (array.role != Role::kInput && own.shape.size() > checked) ||
        !std::equal(own.shape.end() - checked, own.shape.end(), packed.shape.end() - checked)) {
      packed.shape.erase(packed.shape.begin(), packed.shape.end() - checked);
      refuse("needs ", array.name, " to end in the shape ", shape_text(packed.shape), ", not ",
             shape_text(own.shape));
    }
    arrays.push_back(bind(array, own, whole_batch));
  }
  merge_batch(whole_batch);
}

void Binding::take_sizes(const Settings& settings) {
  for (size_t number = 0; number < program.arrays.size(); ++number) {
    const Array& array = program.arrays[number];
    if (array.role != Role::kInput) continue;
    require(settings.arrays.contains(number), program.name, " has no input ", array.name,
            " yet; call cubutterflySetPipelineArray");
    const std::vector<uint64_t>& shape = settings.arrays.at(number).shape;
    const size_t rank = array.extents.size();
    require(array.is_batched ? shape.size() >= rank : shape.size() == rank, program.name, " needs ",
            array.name, " to have ", array.is_batched ? "at least " : "", rank, " axes, not ",
            shape_text(shape));
    for (auto value = shape.end() - rank; const Step extent : array.extents) {
      if (node(extent).op == "size") sizes_.emplace(extent, *value);
      ++value;
    }
  }
  for (Step step = 0; step < program.nodes.size(); ++step) {
    if (node(step).op != "size") continue;
    require(sizes_.contains(step), program.name, " has no value for its size ", node(step).word,
            " yet; call cubutterflySetPipelineSize");
    ranges_[step] = {sizes_[step], sizes_[step]};
  }
}

std::vector<uint64_t> Binding::broadcast_batch(const Settings& settings) const {
  std::vector<uint64_t> whole;
  for (const auto& [number, given] : settings.arrays) {
    const Array& array = program.arrays[number];
    if (array.role != Role::kInput) continue;
    const size_t lead = given.shape.size() - array.extents.size();
    if (lead > whole.size()) whole.insert(whole.begin(), lead - whole.size(), 1);
    for (size_t axis = 0; axis < lead; ++axis) {
      uint64_t& count = whole[whole.size() - lead + axis];
      const uint64_t own = given.shape[axis];
      require(own != 0, "the batch of ", array.name, " is empty");
      require(own == count || own == 1 || count == 1, "the batch of ", array.name, " in ",
              shape_text(given.shape), " does not broadcast with ", shape_text(whole));
      count = std::max(count, own);
    }
  }
  return whole;
}

// A real output keeps the type of the first float input.
const StorageInfo* Binding::default_type(const Array& array, const Settings& settings) const {
  if (array.fixed != nullptr) return storage_of(array.fixed->carrier);
  if (array.is_residue) return field->type;
  const StorageInfo* computed =
      storage_of(is_double ? CUBUTTERFLY_DATA_COMPLEX_FP64 : CUBUTTERFLY_DATA_COMPLEX_FP32);
  if (array.is_complex) return computed;
  for (const auto& [number, given] : settings.arrays) {
    if (is_double || array.role == Role::kTemporary) break;
    if (program.arrays[number].fixed != nullptr) continue;
    if (storage_of(given.type)->kind != Kind::kInteger) return storage_of(given.type)->real;
    break;
  }
  return computed->real;
}

BoundArray Binding::bind(const Array& array, const GivenArray& given,
                         const std::vector<uint64_t>& whole_batch) const {
  const StorageInfo& type = *storage_of(given.type);
  const bool is_read = array.role == Role::kInput, is_complex = type.kind == Kind::kComplex;
  const bool fits = array.fixed != nullptr ? type.code == array.fixed->carrier
                    : array.is_residue     ? field->can_keep(type, is_read)
                    : type.kind == Kind::kInteger
                        ? is_read && type.bytes <= 8
                        : is_complex == array.is_complex || (is_read && !is_complex);
  require(fits, program.name, " cannot keep ", array.name, " in ", type.name, ", since it is ",
          array.fixed != nullptr ? std::string(array.fixed->name)
          : array.is_residue     ? text("of residues modulo ", field->prime)
          : array.is_complex     ? "complex"
                                 : "real");

  const auto limited = [&](int128_t elements) {
    require(elements <= (int128_t{1} << kMaxSpanLog2) / type.bytes, "the size of ", array.name,
            " overflows: the limit is 2^", kMaxSpanLog2, " bytes");
    return static_cast<int64_t>(elements);
  };
  std::vector<int64_t> strides(given.shape.size());
  int64_t packed = 1, lowest = 0, highest = 0;
  for (size_t axis = strides.size(); axis-- > 0;) {
    const int128_t count = limited(given.shape[axis]);
    strides[axis] = count < 2 ? 0 : given.strides.empty() ? packed : given.strides[axis];
    packed = limited(packed * count);
    int64_t& side = strides[axis] < 0 ? lowest : highest;
    side = limited(side + (count - 1) * magnitude(strides[axis]));
  }
  require(is_read || packed == 0 || is_nested(given.shape, strides), "the strides of the output ",
          array.name, " make it overlap itself");

  const size_t lead = strides.size() - array.extents.size();
  BoundArray bound{&type,
                   given.shape,
                   {given.shape.begin() + lead, given.shape.end()},
                   {strides.begin() + lead, strides.end()},
                   std::vector<int64_t>(whole_batch.size() - lead)};
  bound.batch_strides.insert(bound.batch_strides.end(), strides.begin(), strides.begin() + lead);
  if (packed != 0) bound.lowest = -lowest * type.bytes, bound.end = (highest + 1) * type.bytes;
  if (packed != 0 && !whole_batch.empty()) bound.entry_bytes = bound.batch_strides[0] * type.bytes;
  return bound;
}

void Binding::merge_batch(const std::vector<uint64_t>& whole_batch) {
  for (const uint64_t count : whole_batch) {
    const size_t axis = batch.size();
    const auto continues = [&](const BoundArray& array) {
      return array.batch_strides[axis - 1] == int128_t{array.batch_strides[axis]} * count;
    };
    const bool merges = axis > 0 && std::ranges::all_of(arrays, continues);
    if (count > 1 && !merges) {
      batch.push_back(count);
      continue;
    }
    if (count > 1) batch.back() *= count;
    for (BoundArray& array : arrays) {
      array.batch_strides.erase(array.batch_strides.begin() + axis - (count > 1));
    }
  }
}

std::vector<Step> Binding::live_arguments(Step step) const {
  const Node& own = node(step);
  if (own.is_size() || own.op == "index") return {};
  if (own.op == "select" && node(own.arguments[0]).is_size()) {
    return {own.arguments[size(own.arguments[0]) != 0 ? 1 : 2]};
  }
  return own.arguments;
}

std::vector<Step> Binding::ancestry(const std::vector<Step>& results) const {
  std::set<Step> needed(results.begin(), results.end());
  for (auto step = needed.rbegin(); step != needed.rend(); ++step) {
    for (const Step argument : live_arguments(*step)) needed.insert(argument);
  }
  return {needed.begin(), needed.end()};
}

std::string Binding::described_sizes() const {
  std::vector<std::string> parts;
  for (const auto& [step, value] : sizes_) parts.push_back(text(node(step).word, " = ", value));
  return join(parts, ", ");
}

std::vector<Step> steps_of(const Write& write) {
  std::vector<Step> steps = write.subscripts;
  steps.insert(steps.end(), {write.condition, write.value[0], write.value[1]});
  return steps;
}

}  // namespace cubutterfly::pipelines
