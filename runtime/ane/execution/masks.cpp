// Tensors have no boolean type, and a mask may pass through any ops first. So a few sample values
// are followed through the primitives that lead to each mask. `1 - keep` still gives 0 and 1, while
// `(1 - keep) * -1e4` gives a proper mask.
#include "execution/masks.h"

#include <map>
#include <set>

#include "cpu/steps.h"
#include "diagnostics.h"

namespace ane {
namespace {

constexpr const char* kMaskAdvice =
    "but attention adds its mask to the scores; pass 0 where a key is visible and -infinity where "
    "it is hidden, as np.where(visible, 0, -np.inf) does";
constexpr size_t kMostSamples = 16;
// A mask hides a key with anything below this.
constexpr float kHiding = -100;

using Samples = std::set<float>;
using SamplesById = std::map<TensorId, Samples>;

// Stands for values that are not known.
const Samples& any_values() {
  static const Samples& values = *new Samples{-7.25f, 0, 0.375f, 3.5f};
  return values;
}

bool works_by_element(const Primitive& primitive) {
  const Formula* const formula = primitive.as<Formula>();
  return formula && formula->op->kind != Kind::kColumns && primitive.inputs.size() <= 3;
}

Samples formula_samples(const Program& program, TensorId id, const SamplesById& known) {
  // An unknown operand may equal any other, which a comparison needs to give both answers.
  Samples pooled;
  for (const Tensor& input : program[id].inputs) pooled.merge(Samples(known.at(input.id)));
  std::vector<std::vector<float>> choices;
  size_t combinations = 1;
  for (const Tensor& input : program[id].inputs) {
    const Samples& samples = known.at(input.id) == any_values() ? pooled : known.at(input.id);
    combinations *= choices.emplace_back(samples.begin(), samples.end()).size();
  }
  std::vector<std::vector<Half>> operands(choices.size());
  for (size_t combination = 0; combination < combinations; ++combination) {
    for (size_t place = 0, rest = combination; place < choices.size(); ++place) {
      operands[place].push_back(to_half(choices[place][rest % choices[place].size()]));
      rest /= choices[place].size();
    }
  }
  Samples results;
  for (Half result : cpu::evaluate_elements(program, id, std::move(operands))) {
    if (const float value = to_float(result); value == value) results.insert(value);
  }
  return results;
}

Samples samples_of(const Program& program, TensorId id, const SamplesById& known) {
  const Primitive& primitive = program[id];
  Samples samples;
  if (const auto* constant = primitive.as<Constant>()) {
    for (size_t at = 0; at < constant->count() && samples.size() <= kMostSamples; ++at) {
      if (const auto value = float(constant->at(at)); value == value) samples.insert(value);
    }
  } else if (primitive.is<LengthMask>()) {
    samples = {-std::numeric_limits<float>::infinity(), 0};
  } else if (primitive.only_moves()) {
    for (const Tensor& input : primitive.inputs) samples.merge(Samples(known.at(input.id)));
  } else if (works_by_element(primitive)) {
    samples = formula_samples(program, id, known);
  }
  return samples.empty() || samples.size() > kMostSamples ? any_values() : samples;
}

// A mask, and the primitives that it can be followed back through.
class MaskSource {
 public:
  MaskSource(const Program& program, TensorId mask) : program_(program) {
    order_ = depth_first(program.size(), {&mask, 1}, [&](TensorId id) {
      std::vector<TensorId> followed;
      if (!program[id].only_moves() && !works_by_element(program[id])) return followed;
      for (const Tensor& input : program[id].inputs) followed.push_back(input.id);
      return followed;
    });
    std::ranges::copy_if(order_, std::back_inserter(inputs),
                         [&](TensorId id) { return program[id].is<Input>(); });
  }

  // Whether the visible keys get just 0 and 1, if those inputs hold `value`.
  bool is_boolean(std::span<const TensorId> held, float value) const {
    Samples visible = follow(held, value);
    std::erase_if(visible, [](float each) { return each < kHiding; });
    return visible == Samples{0, 1};
  }

  // Whether turning those inputs from 0 to 1 moves a score by just that much.
  bool passes_booleans(std::span<const TensorId> held) const {
    const Samples low = follow(held, 0), high = follow(held, 1);
    const bool rises = low.contains(0) && high.contains(1);
    return low != high && (rises || (low.contains(1) && high.contains(0)));
  }

  std::vector<TensorId> inputs;

 private:
  Samples follow(std::span<const TensorId> held, float value) const {
    SamplesById known;
    for (TensorId id : held) known[id] = {value};
    for (TensorId id : order_) {
      if (!known.contains(id)) known[id] = samples_of(program_, id, known);
    }
    return known[order_.back()];
  }

  const Program& program_;
  std::vector<TensorId> order_;
};

// Fails a run in which these inputs hold only 0 and 1, and some hold both.
class BooleanCheck : public Step {
 public:
  BooleanCheck(const Program& program, std::vector<TensorId> inputs) {
    reads = std::move(inputs);
    for (TensorId id : reads) {
      counts_.push_back(elements(program[id].shape));
      places_.push_back(size_t(std::ranges::find(program.inputs, id) - program.inputs.begin()));
    }
  }

  void run(const Context& context) const override {
    std::optional<size_t> mixed;
    for (size_t index = 0; index < reads.size(); ++index) {
      size_t ones = 0;
      for (Half each : std::span(context.tensors[reads[index]], counts_[index])) {
        if (each != to_half(1) && to_float(each) != 0) return;
        ones += each == to_half(1);
      }
      if (ones > 0 && ones < counts_[index]) mixed = places_[index];
    }
    if (!mixed) return;
    throw Error(LIBANE_ERR_INVALID_ARG, "input ", *mixed, " makes a boolean mask, of 0 and 1, ",
                kMaskAdvice);
  }

 private:
  std::vector<size_t> counts_, places_;
};

}  // namespace

void guard_masks(const Graph& graph, const Program& program, Steps& steps) {
  std::set<TensorId> masks;
  std::set<std::vector<TensorId>> suspects;
  for (TensorId id : program.schedule()) {
    const Primitive& attention = program[id];
    if (!attention.is<Attention>() || attention.inputs.size() < 4) continue;
    if (!masks.insert(attention.inputs[3].id).second) continue;
    const MaskSource mask(program, attention.inputs[3].id);
    // With its inputs at 0, a boolean constant that is added to one of them shows too.
    if (mask.is_boolean({}, 0) || mask.is_boolean(mask.inputs, 0)) {
      throw Error(LIBANE_ERR_INVALID_ARG, graph.label(attention.origin),
                  ": it has a boolean mask, of 0 and 1, ", kMaskAdvice);
    }
    for (TensorId input : mask.inputs) {
      if (mask.passes_booleans({&input, 1})) suspects.insert(std::vector{input});
    }
    if (mask.passes_booleans(mask.inputs)) suspects.insert(mask.inputs);
  }
  for (const std::vector<TensorId>& inputs : suspects)
    steps.push_back(std::make_unique<BooleanCheck>(program, inputs));
}

}  // namespace ane
