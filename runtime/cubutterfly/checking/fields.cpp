// What is particular to modular workloads: primes, roots, shifts, extensions and elementwise plans.

#include <algorithm>
#include <utility>

#include "checking/checking.h"
#include "error.h"
#include "number_theory.h"
#include "plan_kind.h"

namespace cubutterfly {
namespace {

uint32_t two_adicity(const Natural& prime) {
  uint32_t bits = 1;
  while (!prime.bit(bits)) ++bits;
  return bits;
}

// One number for each prime, or none.
std::vector<Natural> numbers_of(const Workload& workload, const std::vector<uint64_t>& given,
                                size_t axis, std::string_view what) {
  if (given.empty()) return {};
  if (const size_t limbs = workload.primes[0].limb_count(); limbs > 1) {
    require(given.size() == limbs, "the ", what, " of ", workload.field->name, " have ", limbs,
            " limbs, but axis ", axis, " has ", given.size());
    return {Natural::of(given)};
  }
  require(given.size() == workload.primes.size(), "axis ", axis, " has ", given.size(), " ", what,
          " for ", workload.primes.size(), " moduli");
  return {given.begin(), given.end()};
}

// The order of the op's root, over the length. A transform that stops short needs only its square.
uint64_t root_multiple(const Workload& workload, const TransformAxis& axis) {
  return workload.op->twist.root_multiple >> axis.in_pairs;
}

Natural check_root(const Workload& workload, const TransformAxis& axis, const Natural& prime,
                   const Natural* chosen) {
  const uint64_t length = axis.length, order = length * root_multiple(workload, axis);
  const bool bluestein = is_modular_bluestein(workload);
  const bool squared = bluestein && chosen == nullptr && workload.field == nullptr;
  const auto require_order = [&](uint64_t needed) {
    if ((prime - 1) % needed == 0) return;
    reject(workload.blowup != 0 ? text("an extension to") : text(workload.op->name, " of"),
           " length ", length, bluestein ? ", by Bluestein's method," : "",
           " needs a root of order ", needed, ", but ", needed,
           " does not divide p - 1 = ", prime - 1,
           std::has_single_bit(needed) ? text(", whose two-adicity is ", two_adicity(prime)) : "");
  };
  require_order(squared ? 2 * length : order);
  if (bluestein) require_order(bluestein_length(length));

  if (chosen == nullptr && workload.field == nullptr) {
    return squared ? power_mod(default_root(2 * length, prime), 2, prime)
                   : default_root(order, prime);
  }
  const Natural root = chosen != nullptr
                           ? *chosen
                           : power_mod(workload.field->root_base, (prime - 1) / order, prime);
  require(has_order(root, order, prime), "the root ", root, " does not have order exactly ", order,
          " modulo ", prime);
  return multiply_mod(root, 1, prime);
}

void check_prime(const Descriptor& descriptor, const Workload& workload, const Natural& prime) {
  const uint32_t bits = 8 * workload.storage->bytes;
  require(workload.field != nullptr || bits == descriptor.word_bits, workload.storage->name,
          " data does not match the modulus's word_bits of ", descriptor.word_bits);
  require(prime.bit_width() <= bits, "the modulus ", prime, " does not fit ", bits, " bits");
  require(workload.field != nullptr || (prime != 2 && is_prime(prime.limb(0))), "the modulus ",
          prime, " is not an odd prime");
  const StorageInfo& output = *workload.output().type;
  const bool has_sign = output.is_signed && output.bytes < workload.storage->bytes;
  require((prime - 1).bit_width() <= 8 * output.bytes - has_sign, "an output of ", output.name,
          " cannot hold every residue modulo ", prime);
}

// Works out the transform's root, and the factor of the op's load, for each prime.
void check_axis(const Descriptor& descriptor, Workload& workload, size_t index) {
  TransformAxis& axis = workload.axes[index];
  const FieldInfo* field = workload.field;
  const Twist& twist = workload.op->twist;
  const auto roots = numbers_of(workload, descriptor.roots[index], index, "roots");
  axis.twists = numbers_of(workload, descriptor.shifts[index], index, "shifts");
  if (workload.blowup != 0 && axis.twists.empty()) {
    require(field != nullptr, "an extension needs a shift, or a field with its generator");
    axis.twists = {field->generator};
  }
  axis.in_pairs = twist.may_stop_short && field != nullptr && field->incomplete &&
                  std::cmp_equal(std::countr_zero(axis.length), two_adicity(field->prime));
  if (axis.in_pairs) {
    require(workload.spectra == 0 || workload.rank() == 1, "the incomplete NTT of ", field->name,
            " convolves only one axis");
    require(axis.twists.empty() && axis.stored == Both<uint64_t>{axis.length, axis.length} &&
                !axis.reversed[workload.inverse] && (workload.spectra == 0 || !axis.reversed[1]),
            "the incomplete NTT of ", field->name,
            " takes no shift, padding or cropping, and its signal is in natural order");
  }
  if (twist.root_power != 0) axis.twists.resize(workload.primes.size(), 1);
  for (size_t number = 0; const Natural& prime : workload.primes) {
    const Natural root =
        check_root(workload, axis, prime, roots.empty() ? nullptr : &roots[number]);
    axis.roots.push_back(power_mod(root, root_multiple(workload, axis), prime));
    if (!axis.twists.empty()) {
      const Natural shift = axis.twists[number];
      axis.twists[number] = multiply_mod(shift, signed_power(root, twist.root_power, prime), prime);
      require(axis.twists[number] != 0, "the shift ", shift, " is 0 modulo ", prime);
    }
    ++number;
  }
}

// This comes before the layout's checks, which would take the extension for padding.
void check_extension(const Descriptor& descriptor, const Workload& workload) {
  const Twist& twist = workload.op->twist;
  require(
      descriptor.extents.size() == 1 && twist.root_multiple == 1 && twist.root_power == 0 &&
          !workload.inverse && workload.spectra == 0 && !workload.embedded,
      "an extension is a forward, cyclic transform of rank 1, with no convolution or embedding");
  const uint64_t extent = descriptor.extents[0];
  require(std::has_single_bit(extent), "an extension needs a length that is a power of two, not ",
          extent);
  require(std::ranges::count(descriptor.orders[0], CUBUTTERFLY_ORDER_BIT_REVERSED) == 0,
          "an extension's input is in natural order");
}

// A shift that nothing applies would give the plain transform in silence.
void check_shifts_are_used(const Descriptor& descriptor, const Workload& workload) {
  const size_t rank = descriptor.extents.size();
  for (size_t axis = 0; axis < descriptor.shifts.size(); ++axis) {
    if (descriptor.shifts[axis].empty()) continue;
    constexpr std::string_view kWayOut = "; cubutterflySetShifts with a count of 0 removes it";
    require(workload.op->ring == Ring::kModular, workload.op->name,
            " is not modular, so it takes no shift", kWayOut);
    require(axis < rank, "axis ", axis, " has a shift, but the rank is ", rank, kWayOut);
  }
}

}  // namespace

void choose_field(const Descriptor& descriptor, Workload& workload) {
  workload.bit_reversed = descriptor.spectrum_order == CUBUTTERFLY_ORDER_BIT_REVERSED;
  workload.blowup = descriptor.blowup;
  workload.elementwise = descriptor.elementwise;
  const bool elementwise = workload.elementwise != CUBUTTERFLY_ELEMENTWISE_NONE;
  check_shifts_are_used(descriptor, workload);
  if (workload.op->ring != Ring::kModular) {
    require(workload.blowup == 0 && !elementwise, workload.op->name,
            " is not modular, so it has no extension and no elementwise form");
    return;
  }
  if (workload.blowup != 0) check_extension(descriptor, workload);
  workload.field = descriptor.field;
  workload.primes = {descriptor.moduli.begin(), descriptor.moduli.end()};
  if (workload.field == nullptr) return;
  workload.primes = {workload.field->prime};
  const bool has_orders = !descriptor.orders[0].empty() || !descriptor.orders[1].empty();
  if (!descriptor.spectrum_order && !has_orders && !elementwise) {
    workload.bit_reversed = workload.field->bit_reversed;
  }
}

std::string origin_of_reversal(const Descriptor& descriptor, const Workload& workload) {
  if (!workload.bit_reversed || descriptor.spectrum_order) return "";
  return text("; that order is the default of ", workload.field->name,
              ", which cubutterflySetSpectrumOrder changes");
}

void check_moduli(const Descriptor& descriptor, Workload& workload) {
  for (const Natural& prime : workload.primes) check_prime(descriptor, workload, prime);
  if (workload.blowup != 0) {
    TransformAxis& axis = workload.axes[0];
    require(axis.stored[1] == axis.length, "an extension's output is not cropped");
    axis.stored[0] = std::min(axis.stored[0], axis.extent);
  }
  if (workload.elementwise != CUBUTTERFLY_ELEMENTWISE_NONE) {
    require(workload.spectra != 0,
            "an elementwise plan needs the count of its operands from cubutterflySetConvolution");
    const auto is_reordered = [](const TransformAxis& axis) {
      return axis.reversed != Both<bool>{};
    };
    require(workload.is_whole(0) && workload.is_whole(1) &&
                std::ranges::none_of(workload.axes, is_reordered),
            "an elementwise plan does not pad, crop or reorder");
    return;
  }
  if (workload.spectra != 0 && workload.bit_reversed) {
    require(kind_of(workload) != PlanKind::kExact,
            "bit-reversed spectra need lengths that are powers of two",
            origin_of_reversal(descriptor, workload));
  }
  for (size_t axis = 0; axis < workload.rank(); ++axis) check_axis(descriptor, workload, axis);
}

}  // namespace cubutterfly
