// The NTT's algebra: residues, in stages of radix 2.

#include <bit>
#include <cmath>

#include "arithmetic_table.h"
#include "model_weights.h"
#include "planner/design.h"
#include "text.h"

namespace cubutterfly {
namespace {

constexpr u64 kShortPrimes = u64{1} << 48;
// The instructions of a stage beside one in 64-bit words, as counted in the machine code. That of
// limbs is for each pair of them.
constexpr double kDoublesShare = 0.55, kSplitShare = 0.75, kLimbsShare = 0.9;
// Wide products fill the multipliers only while many small blocks take turns. These make the model
// agree with an H100, where 256-bit rows are fastest in separate passes of 16 KiB tiles.
constexpr double kWideTileBytes = 16384, kWideTileExponent = 0.2, kTrailingWideTiles = 1.1;
constexpr double kCalledShare = 0.8;  // of a wide stage's instructions
// A product with a factor, in stages, as counted too. In 32 bits its table costs more than it does,
// and the weight is fitted.
constexpr double kProductStages = 2.3;
// With 32 values a thread, the two phases of a trailing launch in 64-bit integers outgrow the
// instruction cache.
constexpr double kLongTrailingCode = 1.25;

// The cost of a stage for each value.
double stage_cost(const Design& design, const Pass& pass) {
  const Weights& w = weights_of(design.device);
  const Arithmetic arithmetic = arithmetic_of(design);
  const bool trails = design.kernels.front().grid == Grid::kTrail;
  if (design.number_bytes() == 4) return w.stage32;
  if (arithmetic == Arithmetic::kDoubles) return w.stage64 * kDoublesShare;
  if (arithmetic != Arithmetic::kLimbs) {
    return w.stage64 * (arithmetic == Arithmetic::kFourSpareBits ? kSplitShare : 1) *
           (trails && design.thread_values() > 16 ? kLongTrailingCode : 1);
  }
  const double limbs = design.number_bytes() / 8.0;
  const double tile_bytes = 1.0 * pass.phase.lanes * pass.length * design.value_bytes();
  return w.stage64 * kLimbsShare * limbs * limbs *
         std::pow(std::max(1.0, tile_bytes / kWideTileBytes), kWideTileExponent) *
         (trails ? kTrailingWideTiles : 1);
}

Radices residue_radices(const Design& design, u64 size) {
  return binary_radices(size, design.thread_values());
}

Work residue_work(const Design& design, const Pass& pass, const Round& round, bool first,
                  bool last) {
  const Weights& w = weights_of(design.device);
  const double stages = std::log2(round.radix) * (round.turn ? 2 : 1);
  const double products = (first && pass.factors_before) + (last && pass.factors_after) +
                          table_products(pass, round, first, last);
  const double stage = stage_cost(design, pass);
  const double product = design.number_bytes() == 4 ? w.residue_product : kProductStages;
  const double instructions = stage * (stages + product * products);
  return {.instructions = instructions,
          .loads = products + (round.done > 1 ? 2 : 0),
          .called = design.number_bytes() > 8 ? kCalledShare * instructions : 0};
}

// A product with a table reduces a residue, so only a pass that no product follows must.
void plan_reductions(Design& design) {
  const Workload& workload = design.workload;
  const std::vector<Pass*> passes = design.passes();
  passes.front()->phase.input.admits = workload.progress.opens && !workload.input().programmed &&
                                       workload.elementwise == CUBUTTERFLY_ELEMENTWISE_NONE;
  for (size_t i = 0; i < passes.size(); ++i) {
    Pass& pass = *passes[i];
    const bool chirped = pass.axis.method == Method::kBluestein;
    const bool untwists =
        !pass.axis.given->twists.empty() && (workload.inverse || workload.spectra != 0);
    pass.factors_after |= pass.closes && untwists && !chirped;
    pass.phase.reduces =
        !pass.factors_after && !(pass.closes ? chirped : passes[i + 1]->factors_before);
    if (pass.closes && pass.phase.reduces && workload.inverse) {
      pass.phase.halvings = std::countr_zero(pass.axis.length);
    }
  }
}

std::string residue_type(const Design& design, const KernelDesign&,
                         std::set<std::string>& headers) {
  const Workload& workload = design.workload;
  const std::string_view word = workload.storage->word;
  const char* several = workload.primes.size() > 1 ? "true" : "false";
  const auto from = [&](std::string header, const auto&... type) {
    headers.insert(std::move(header));
    return text(type...);
  };
  const bool is_short = word == "u64" && std::ranges::min(workload.primes) < kShortPrimes;
  switch (arithmetic_of(design)) {
    case Arithmetic::kFourSpareBits:
      return from("split_residues", "SplitResidues<", several, is_short ? ", true>" : ", false>");
    case Arithmetic::kTwoSpareBits:
      return from("residues", "Residues<", word, ", true, ", several,
                  is_short ? ", 2, true>" : ">");
    case Arithmetic::kOneSpareBit:
      return from("residues", "Residues<", word, ", true, ", several, ", 1>");
    case Arithmetic::kMontgomery:
      return from("residues", "Residues<", word, ", false, ", several, ">");
    case Arithmetic::kDoubles:
      return from("double_residues", "DoubleResidues<", several, ">");
    case Arithmetic::kGoldilocks:
      return from("goldilocks", "Goldilocks<", several, ">");
    case Arithmetic::kLimbs:
      break;
  }
  const std::string field = text("field_", workload.field->name);
  return from(field, "WideResidues<", field, ">");
}

}  // namespace

Arithmetic arithmetic_of(const Design& design) {
  const Workload& workload = design.workload;
  // Doubles pay in butterflies, and have no sums of their own for these two.
  const bool may_use_doubles = design.device.fast_doubles && !workload.axes[0].in_pairs &&
                               workload.elementwise == CUBUTTERFLY_ELEMENTWISE_NONE;
  const auto ends = std::ranges::minmax_element(workload.primes);
  const Natural &least = *ends.min, &most = *ends.max;
  const auto suits = [&](const ArithmeticInfo& each) {
    return each.word_bits == 8 * design.number_bytes() && most.bit_width() <= each.prime_bits &&
           (each.only_prime == 0 || (least == each.only_prime && most == least)) &&
           (may_use_doubles || !each.needs_fast_doubles);
  };
  return std::ranges::find_if(kArithmetics, suits)->kind;
}

constinit const Algebra kResidues{
    .has_roots = true,
    .has_vectors = false,
    .joins_axes = false,
    .takes_rader = false,
    .reverses = true,
    .is_expensive = true,
    .is_direct = [](u64 length) { return std::has_single_bit(length); },
    .bluestein_size = [](Design&, u64 least) { return std::bit_ceil(least); },
    .radices = residue_radices,
    .lane_cost = [](const Design& design, u64 size) { return residue_radices(design, size).cost; },
    .work = residue_work,
    .plan_results = plan_reductions,
    .build_tables = build_residue_tables,
    .cuda_type = residue_type};

}  // namespace cubutterfly
