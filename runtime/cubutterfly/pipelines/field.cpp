#include "pipelines/field.h"

#include "catalog.h"
#include "number_theory.h"
#include "pipelines/binding.h"

namespace cubutterfly::pipelines {
namespace {

Natural prime_of(const Program& program, const Descriptor& descriptor) {
  if (descriptor.field != nullptr) return descriptor.field->prime;
  require(descriptor.moduli.size() == 1, program.name, " takes one modulus, not ",
          descriptor.moduli.size());
  const uint64_t modulus = descriptor.moduli[0];
  require(modulus != 2 && is_prime(modulus), "the modulus ", modulus, " is not an odd prime");
  require(descriptor.word_bits == 64 || modulus >> 32 == 0, "the modulus ", modulus,
          " does not fit 32 bits");
  return modulus;
}

const StorageInfo* type_for(const Descriptor& descriptor, const Natural& prime) {
  const uint32_t bits = descriptor.field == nullptr ? descriptor.word_bits
                        : prime.bit_width() <= 32   ? 32
                                                    : 64 * prime.limb_count();
  return std::ranges::find_if(kStorages, [&](const StorageInfo& each) {
    return each.kind == Kind::kInteger && !each.is_signed && 8 * each.bytes == bits;
  });
}

}  // namespace

Field::Field(const Binding& binding, const Descriptor& descriptor)
    : named(descriptor.field),
      prime(prime_of(binding.program, descriptor)),
      type(type_for(descriptor, prime)),
      binding_(binding) {
  const auto& given = descriptor.pipeline.residues;
  for (const Step scalar : binding.program.scalars) {
    require(given.contains(scalar), binding.program.name, " has no value for its scalar ",
            binding.node(scalar).word, " yet; call cubutterflySetPipelineResidue");
    const Natural& number = given.at(scalar);
    values_[scalar] = type->bytes > 8 ? multiply_mod(number, 1, prime) : number % prime.limb(0);
  }
}

Natural Field::value(Step step) const {
  if (!values_.contains(step)) values_.emplace(step, work_out(binding_.node(step)));
  return values_.at(step);
}

Natural Field::divisor(Step step) const {
  if (value(step) == 0) binding_.refuse("divides by a constant that is 0 modulo ", prime);
  return value(step);
}

Natural Field::work_out(const Node& node) const {
  const std::vector<Step>& of = node.arguments;
  if (node.op == "const") return 0;
  if (node.op == "select") return value(of[binding_.size(of[0]) != 0 ? 1 : 2]);
  if (node.op == "mul") return multiply_mod(value(of[0]), value(of[1]), prime);
  if (node.op == "pow") {
    const int64_t exponent = binding_.size(of[1]);
    return signed_power(exponent < 0 ? divisor(of[0]) : value(of[0]), exponent, prime);
  }
  if (node.op == "number") {
    const int64_t integer = binding_.size(of[0]);
    return multiply_mod(magnitude(integer), integer < 0 ? prime - 1 : 1, prime);
  }
  constexpr u32 kLimbs = Natural::kLimbs;
  const LimbResidues<kLimbs> sums{prime.low_limbs<kLimbs>(), 0};
  const auto a = value(of[0]).low_limbs<kLimbs>(), b = value(of[1]).low_limbs<kLimbs>();
  return Natural::of((node.op == "add" ? sums.add(a, b) : sums.subtract(a, b)).limb);
}

bool Field::can_keep(const StorageInfo& stored, bool is_read) const {
  if (type->bytes > 8) return &stored == type;
  if (stored.kind != Kind::kInteger || stored.bytes > 8) return false;
  return is_read || prime.bit_width() <= 8 * stored.bytes - (stored.is_signed && stored.bytes < 8);
}

std::string Field::includes() const {
  return text("#include \"residue_numbers.cuh\"\n",
              type->bytes > 8 ? text("#include \"field_", named->name, ".cuh\"\n") : "", "\n");
}

std::string Field::cuda_type() const {
  const Natural square = power_mod(2, 16 * type->bytes, prime);
  std::string limbs;
  for (u32 limb = 0; limb < prime.limb_count(); ++limb)
    limbs += text(", ", square.limb(limb), "ul");
  if (type->bytes > 8) return text("Residue<WideField<field_", named->name, limbs, ">>");
  return text("Residue<WordField<", type->word, ", ", prime, "ul, ", word_inverse(prime.limb(0)),
              "ul", limbs, ">>");
}

}  // namespace cubutterfly::pipelines
