// Writes a recipe for each table that an NTT's kernels read, and notes in each phase where it lies.

#include <map>

#include "number_theory.h"
#include "planner/cyclic_tables.h"

namespace cubutterfly {
namespace {

using table::Form;

// How an arithmetic wants its tables.
struct Forms {
  Form factors = Form::kFactor, twiddles = Form::kFactor;
  bool has_cheap_twiddles = false;  // a product with one costs far less than with a factor
  std::vector<Natural> copies{1};   // a table of twiddles is repeated, times each of these
};

Forms forms_of(Arithmetic arithmetic, u32 bytes, const Natural& prime) {
  switch (arithmetic) {
    case Arithmetic::kFourSpareBits:
      return {.twiddles = Form::kSplitTwiddle, .has_cheap_twiddles = true};
    case Arithmetic::kTwoSpareBits:
    case Arithmetic::kOneSpareBit:
      return {.twiddles = Form::kLazyTwiddle};
    case Arithmetic::kMontgomery:
      return {.twiddles = Form::kTwiddle};
    case Arithmetic::kDoubles:
      return {.factors = Form::kPlainFactor, .twiddles = Form::kDoubleTwiddle};
    case Arithmetic::kGoldilocks:
      return {};
    case Arithmetic::kLimbs:
      break;
  }
  // Limb k's copy is 2^(64 k + 96), and the table's form adds the Montgomery radix.
  std::vector<Natural> copies{power_mod(invert_mod(2, prime), 8 * bytes - 96, prime)};
  while (copies.size() < bytes / 8) {
    copies.push_back(multiply_mod(copies.back(), power_mod(2, 64, prime), prime));
  }
  return {.has_cheap_twiddles = true, .copies = std::move(copies)};
}

// Those of one axis, for the workload's prime of that `index`.
template <class Field>
class ResidueTables : CyclicTables<Field> {
  using Base = CyclicTables<Field>;
  using Base::builder_, Base::design_, Base::field_, Base::inner_, Base::own_;
  using typename Base::Recipe;

 public:
  ResidueTables(const Design& design, const Axis& axis, const Field& field,
                TableBuilder<Field>& builder, size_t index, const Forms& forms)
      : Base(design, field, builder, {axis.length * cosets_of(design), axis.given->roots[index]},
             {axis.size,
              axis.method == Method::kBluestein
                  ? default_root(axis.size, field.modulus)
                  : power_mod(axis.given->roots[index], cosets_of(design), field.modulus)},
             forms.factors),
        forms_(forms),
        twist_(axis.given->twists.empty() ? 0 : axis.given->twists[index]) {}

  void fill(Pass& pass) {
    const std::span<Round> rounds = pass.computing_rounds();
    for (Round& round : rounds) {
      if (is_twisted(pass, round)) round.cosets = cosets_of(design_);
      round.table = stage_twiddles(pass, round);
      if (round.turn) {
        round.turn_table = stage_twiddles(pass, {.radix = round.radix, .inverse = true});
      }
    }
    if (pass.factors_before) rounds.front().before = factors(pass, rounds.front(), 0);
    if (Round& last = rounds.back(); pass.factors_after) {
      last.after = pass.closes ? closing_factors(pass, last) : factors(pass, last, 1);
    }
    if (pass.axis.method == Method::kBluestein) {
      this->bluestein(pass, design_.workload.inverse ? pass.axis.length : 1);
      if (twist_ != 0) twist_chirp(pass);
    } else if (pass.turns) {
      describe_spectra(design_, pass);
      describe_products(pass);
    }
  }

 private:
  static u32 cosets_of(const Design& design) { return std::max<u32>(design.workload.cosets, 1); }

  // A twist is one factor for each digit of a position. The first digit's goes into its twiddles,
  // and the others' into the factors between passes. Those are too large to have for each coset.
  bool has_twist(const Pass& pass) const {
    return twist_ != 0 && pass.axis.method == Method::kDirect;
  }
  bool is_twisted(const Pass& pass, const Round& round) const {
    return has_twist(pass) && !round.inverse && (pass.opens || cosets_of(design_) > 1);
  }

  // For each stage, a twiddle for each bin that is known by then. In coset c, a pair whose
  // positions lie d apart has the further factor (twist w^c)^d.
  u64 stage_twiddles(const Pass& pass, const Round& round) {
    if (round.radix == 1) return kNoTable;
    Recipe recipe = inverted_if(round.inverse, round.cosets > 1 ? own_ : inner_);
    recipe.pattern = table::Pattern::kStage;
    recipe.form = forms_.twiddles;
    recipe.rows = std::max(round.cosets, 1u);
    recipe.columns = round.done;
    recipe.reversed = round.order == Order::kToReversed && round.done > 2;
    const u32 twisted_after = round.cosets != 0 ? pass.prefixes : 0;
    const auto [known, added] = twiddles_.try_emplace(
        {round.radix, round.done, round.inverse, recipe.reversed, twisted_after});
    if (!added) return known->second;
    known->second = builder_.start_table();
    for (const Natural& copy : forms_.copies) {
      for (u32 half = round.done; half < u64{round.done} * round.radix; half *= 2) {
        const u64 distance = round.cosets != 0 ? pass.axis.size / pass.prefixes / half / 2 : 0;
        std::vector<u32> of_cosets;
        for (u32 c = 0; c < recipe.rows; ++c) {
          const u32 coset = pass.axis.given->reversed[1] ? table::reversal(c, recipe.rows) : c;
          of_cosets.push_back(static_cast<u32>(coset * distance));
        }
        recipe.source = builder_.seed(of_cosets);
        recipe.count = half * recipe.rows;
        recipe.step = recipe.root.order / half / 2;
        const Natural twist =
            power_mod(twist_, distance >> pass.axis.given->in_pairs, field_.modulus);
        builder_.extend(
            scaled_by(field_.element(multiply_mod(twist, copy, field_.modulus)), recipe));
      }
    }
    return known->second;
  }

  // Those at a pass's input (0) or its output (1).
  Factors factors(const Pass& pass, const Round& round, int end) {
    // A modular product costs far more than a load, so residues get whole tables where they can,
    // and those of 64 bits or more a row an element even where they cannot.
    const bool every_element =
        design_.number_bytes() >= 8 || u64{pass.length} * pass.prefixes <= kMostResidueFactors;
    const std::vector<u32> elements = this->factor_rows(round, every_element);
    const bool inverse = end == 1 || pass.inverse;
    Recipe recipe = inverted_if(inverse, inner_);
    std::vector<table::RowTwist> twists;
    // A convolution's passes each undo their own digit's twist. Others leave all the digits but the
    // last to the factors of the last pass, whose prefix they are.
    const bool by_prefix = end == 0 && pass.inverse;
    if (has_twist(pass) && cosets_of(design_) == 1 && (!by_prefix || pass.closes)) {
      recipe = twisted(pass.axis, recipe, inverse);
      const bool in_pairs = pass.axis.given->in_pairs;
      const auto weight = static_cast<u32>(pass.axis.size / pass.prefixes / pass.length);
      const auto slope = static_cast<u32>(result_weight(pass) / pass.prefixes >> in_pairs);
      for (const u32 element : elements) {
        // A row of powers only ever multiplies a butterfly's own row, which has the prefix's share.
        const bool is_own = every_element || twists.size() < round.butterflies;
        twists.push_back(by_prefix ? table::RowTwist{.slope = is_own ? slope : 0}
                                   : table::RowTwist{.constant = element * weight >> in_pairs});
      }
    }
    return this->factor_table(pass, round, recipe, elements, pass.length, every_element, twists);
  }

  // The positions of the signal between two results of a lane, in an inverse pass.
  u64 result_weight(const Pass& pass) const {
    return design_.workload.spectra != 0 ? pass.phase.output.step : pass.prefixes;
  }

  // Undoes the last digit's twist, and divides by the length unless a turn has.
  Factors closing_factors(const Pass& pass, const Round& round) {
    std::vector<table::RowTwist> twists;
    for (u32 row = 0; row < pass.length; ++row) {
      const u32 place = row % round.butterflies * round.radix + row / round.butterflies;
      const u32 element =
          round.order == Order::kToReversed ? table::reversal(place, pass.length) : row;
      twists.push_back(
          {static_cast<u32>(element * result_weight(pass) >> pass.axis.given->in_pairs)});
    }
    Recipe recipe =
        grid(builder_, twisted(pass.axis, inner_, true), std::vector<u32>(pass.length), 1);
    recipe.row_twists = builder_.seed(twists);
    const Factors factors{.table = builder_.start_table(),
                          .columns = 1,
                          .every_element = true,
                          .as_twiddles = forms_.has_cheap_twiddles};
    if (factors.as_twiddles) recipe.form = forms_.twiddles;
    const auto share = field_.reciprocal(design_.workload.inverse ? pass.axis.length : 1);
    for (const Natural& copy : forms_.copies) {
      builder_.extend(scaled_by(field_.multiply(share, field_.element(copy)), recipe));
    }
    return factors;
  }

  // The entries also take the powers of the twist, or of its inverse.
  Recipe twisted(const Axis& axis, Recipe recipe, bool inverse) {
    const Natural base = inverse ? invert_mod(twist_, field_.modulus) : twist_;
    recipe.twist = builder_.powers_of(field_, {axis.length + 1, base}).root;
    return recipe;
  }

  // The chirp on the signal's side takes the twist in.
  void twist_chirp(Pass& pass) {
    const Axis& axis = pass.axis;
    if (!(axis.inverse ? pass.closes : pass.opens)) return;
    const Recipe chirp = twisted(axis, this->chirp_of(axis), axis.inverse);
    if (axis.inverse) {
      pass.phase.output.chirp = builder_.add(chirp);
    } else {
      const auto back = field_.element(invert_mod(twist_, field_.modulus));
      pass.phase.input.chirp = builder_.add(scaled_by(back, chirp)) + design_.value_bytes();
    }
  }

  // How a modular convolution's turn reads and applies the caller's spectra.
  void describe_products(Pass& pass) {
    const Workload& workload = design_.workload;
    Spectrum& spectrum = pass.phase.spectrum;
    const bool in_pairs = pass.axis.given->in_pairs;
    const u64 bins = pass.axis.length >> in_pairs;
    if (workload.bit_reversed) spectrum.reversed_bits = std::countr_zero(bins);
    if (in_pairs) {
      spectrum.product = Product::kPairs;
      spectrum.pair_table = builder_.add(grid(builder_, own_, {1}, bins + 1));
    }
    switch (workload.elementwise) {
      // clang-format off
      case CUBUTTERFLY_ELEMENTWISE_NONE: break;
      case CUBUTTERFLY_ELEMENTWISE_MULTIPLY: spectrum.product = Product::kTimes; break;
      case CUBUTTERFLY_ELEMENTWISE_ADD: spectrum.product = Product::kPlus; break;
      case CUBUTTERFLY_ELEMENTWISE_SUBTRACT: spectrum.product = Product::kMinus; break;
        // clang-format on
    }
  }

  const Forms forms_;
  const Natural twist_;  // 0 if there is none
  std::map<std::array<u32, 5>, u64> twiddles_;
};

template <class Field>
Tables modular_tables(Design& design) {
  const Workload& workload = design.workload;
  const Arithmetic arithmetic = arithmetic_of(design);
  // A product of pairs also doubles its result.
  const u64 turn_divisor = workload.axes[0].length << workload.axes[0].in_pairs;
  TableBuilder<Field> builder;
  Tables tables;
  for (size_t index = 0; index < workload.primes.size(); ++index) {
    const Field field(workload.primes[index]);
    const auto share = field.reciprocal(turn_divisor);
    builder.start_section();
    if constexpr (std::is_integral_v<typename Field::Element>) {
      const u64 prime = field.prime;
      tables.prime = {.value = prime,
                      .inverse = word_inverse(prime),
                      .turn_scale = field.element(share),
                      .one = field.element(1),
                      .radix = field.element(field.element(1)),
                      .twice = 2 * prime,
                      .thrice = 3 * prime};
      if (arithmetic == Arithmetic::kDoubles) {
        tables.prime.turn_scale = share;
        tables.prime.reciprocal = 1 / static_cast<double>(prime);
      }
      builder.add_copy(std::vector{tables.prime});
    } else {
      builder.add_copy(std::vector{field.element(Natural::of(share.limb))});
    }
    fill_axes<ResidueTables<Field>>(
        design, field, builder, index,
        forms_of(arithmetic, design.number_bytes(), workload.primes[index]));
    tables.stride = builder.start_table();
  }
  std::move(builder).finish(tables);
  return tables;
}

}  // namespace

Tables build_residue_tables(Design& design) {
  if (design.number_bytes() == 4) return modular_tables<PrimeField<WordElements<u32>>>(design);
  if (design.number_bytes() == 8) return modular_tables<PrimeField<WordElements<u64>>>(design);
  return with_limb_count(design.number_bytes() / 8, [&]<u32 Count>() {
    return modular_tables<PrimeField<LimbElements<Count>>>(design);
  });
}

}  // namespace cubutterfly
