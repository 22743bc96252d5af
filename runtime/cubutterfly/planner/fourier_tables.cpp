// Writes a recipe for each table that an FFT's kernels read, and notes in each phase where it lies.

#include <map>

#include "number_theory.h"
#include "planner/cyclic_tables.h"

namespace cubutterfly {
namespace {

std::vector<u32> twiddle_powers(u32 radix) {
  std::vector<u32> powers;
  for (u32 row = 0; row < twiddle_rows(radix); ++row) powers.push_back(twiddle_power(radix, row));
  return powers;
}

// Those of one axis.
template <class Field>
class FourierTables : CyclicTables<Field> {
  using Base = CyclicTables<Field>;
  using Base::builder_, Base::design_, Base::field_, Base::inner_, Base::own_;
  using typename Base::Recipe;

 public:
  FourierTables(const Design& design, const Axis& axis, const Field& field,
                TableBuilder<Field>& builder)
      : Base(design, field, builder, {axis.length * axis.fold}, {axis.size * axis.fold}) {}

  void fill(Pass& pass) {
    const std::span<Round> rounds = pass.computing_rounds();
    for (Round& round : rounds) round.table = twiddles(round.radix, round.done);
    if (pass.factors_before) carry_factors(pass, rounds);
    if (Round& last = rounds.back(); pass.factors_after) {
      last.after = this->factor_table(pass, last, inverted_if(true, inner_),
                                      this->factor_rows(last, false), pass.length);
    }
    if (pass.axis.method == Method::kBluestein) {
      this->bluestein(pass);
    } else if (pass.axis.method == Method::kRader) {
      rader(pass, rounds.front(), rounds.back());
    } else if (pass.turns) {
      describe_spectra(design_, pass);
    }
  }

 private:
  // The kernels invert by themselves, so both directions share a table.
  u64 twiddles(u32 radix, u32 done) {
    if (radix == 1 || done == 1) return kNoTable;
    const auto [known, added] = twiddles_.try_emplace({radix, done});
    if (!added) return known->second;
    const u64 step = inner_.root.order / done / radix;
    return known->second = builder_.add(grid(builder_, inner_, twiddle_powers(radix), done, step));
  }

  // The rounds go on from those of the passes before, as if all were one transform's.
  void carry_factors(const Pass& pass, std::span<Round> rounds) {
    for (Round& round : rounds) {
      round.carried = this->factor_table(pass, round, inner_, twiddle_powers(round.radix),
                                         u64{round.done} * round.radix);
      if (round.turn) break;
    }
  }

  // With a generator g, X[g^-m] - x[0] is the cyclic convolution of x[g^q] with w^(g^-t).
  void rader(Pass& pass, Round& first, Round& last) {
    const u64 prime = pass.axis.length, size = pass.axis.size;
    const u64 generator = default_root(size, prime).limb(0);
    std::vector<u32> powers{1};
    while (powers.size() < size) {
      powers.push_back(static_cast<u32>(powers.back() * generator % prime));
    }
    first.gather = builder_.add_copy(powers);
    std::reverse(powers.begin() + 1, powers.end());
    last.scatter = builder_.add_copy(powers);
    Recipe kernel = inverted_if(pass.axis.inverse, own_);
    kernel.pattern = table::Pattern::kListed;
    kernel.count = static_cast<u32>(size);
    kernel.source = builder_.seed(powers);
    this->spectrum(pass, kernel, field_.reciprocal(size));
  }

  std::map<std::array<u32, 2>, u64> twiddles_;
};

// Bin k's factor is -i w^k / 2, or for the inverse i w^-k, where w has the signal's order.
template <class Field>
void fill_mirror(const Field& field, Mirror& mirror, TableBuilder<Field>& builder) {
  const auto powers =
      inverted_if(mirror.inverse, builder.powers_of(field, {u64{mirror.pairs} * 2}));
  const auto fine = scaled_by(field.element(0, mirror.inverse ? 1 : -0.5), powers);
  mirror.table = builder.add(grid(builder, fine, {1}, std::min(mirror.pairs, kFineMirrors) + 1));
  if (mirror.pairs <= kFineMirrors) return;
  mirror.coarse_table =
      builder.add(grid(builder, powers, {1}, mirror.pairs / kFineMirrors + 1, kFineMirrors));
}

template <class Field>
Tables complex_tables(Design& design) {
  const Field field;
  TableBuilder<Field> builder;
  fill_axes<FourierTables<Field>>(design, field, builder);
  for (Pass* pass : design.passes()) {
    for (Mirror* mirror : {&pass->phase.mirror, &pass->phase.handoff.mirror}) {
      if (mirror->pairs != 0) fill_mirror(field, *mirror, builder);
    }
  }
  Tables tables;
  std::move(builder).finish(tables);
  return tables;
}

}  // namespace

Tables build_fourier_tables(Design& design) {
  return design.number_bytes() == 8 ? complex_tables<ComplexField<table::DoubleDouble>>(design)
                                    : complex_tables<ComplexField<double>>(design);
}

}  // namespace cubutterfly
