// Writes a recipe for each table that the kernels read, and notes in each phase where it lies.

#include <map>
#include <numeric>

#include "number_theory.h"
#include "planner/table_builder.h"

namespace cubutterfly {
namespace {

// Past these many entries, the twiddles between passes are kept as two smaller factors.
constexpr u64 kMostFactors = 1 << 17;
constexpr u64 kMostResidueFactors = 1 << 20;

std::vector<u32> twiddle_powers(u32 radix) {
  std::vector<u32> powers;
  for (u32 row = 0; row < twiddle_rows(radix); ++row) powers.push_back(twiddle_power(radix, row));
  return powers;
}

// w^(exponents[row] * column * step), where `recipe` gives w.
template <class Field, class Recipe>
Recipe grid(TableBuilder<Field>& builder, Recipe recipe, const std::vector<u32>& exponents,
            u64 columns, u64 step = 1) {
  recipe.pattern = table::Pattern::kGrid;
  recipe.source = builder.seed(exponents);
  recipe.rows = static_cast<u32>(exponents.size());
  recipe.columns = static_cast<u32>(columns);
  recipe.count = recipe.rows * recipe.columns;
  recipe.step = static_cast<u32>(step);
  return recipe;
}

template <class Field>
table::Recipe<Field> inverted_if(bool inverse, table::Recipe<Field> recipe) {
  recipe.inverse = inverse;
  return recipe;
}

template <class Field>
table::Recipe<Field> scaled_by(typename Field::Element scale, table::Recipe<Field> recipe) {
  recipe.scaled = true;
  recipe.scale = scale;
  return recipe;
}

// What the tables of one axis are powers of.
struct Bases {
  RootOfUnity own, inner;  // the axis's root, and that of the size that the butterflies span
  Natural twist = 0;       // 0 if there is none
  table::Form factors = table::Form::kFactor, twiddles = table::Form::kFactor;
  std::vector<Natural> copies{1};   // a table of twiddles is repeated, times each of these
  bool has_cheap_twiddles = false;  // a product with one costs far less than with a factor
};

// The tables of one pass of an FFT or an NTT.
template <class Field>
class CyclicTables {
  using Element = typename Field::Element;
  using Recipe = typename TableBuilder<Field>::Recipe;
  static constexpr bool kModular = Field::kModular;

 public:
  CyclicTables(const Design& design, const Field& field, const Bases& bases,
               TableBuilder<Field>& builder)
      : design_(design),
        field_(field),
        builder_(builder),
        bases_(bases),
        own_(factors_of(bases.own)),
        inner_(bases.inner == bases.own ? own_ : factors_of(bases.inner)) {}

  void fill(Pass& pass) {
    const std::span<Round> rounds = pass.computing_rounds();
    for (Round& round : rounds) {
      if constexpr (kModular) {
        if (is_twisted(pass, round)) round.cosets = static_cast<u32>(cosets());
        round.table = stage_twiddles(pass, round);
        if (round.turn) {
          round.turn_table = stage_twiddles(pass, {.radix = round.radix, .inverse = true});
        }
      } else {
        round.table = twiddles(round.radix, round.done);
      }
    }
    if (pass.factors_before && kModular) {
      rounds.front().before = factors(pass, rounds.front(), 0);
    } else if (pass.factors_before) {
      carry_factors(pass, rounds);
    }
    if (pass.factors_after && !pass.closes) rounds.back().after = factors(pass, rounds.back(), 1);
    if constexpr (kModular) {
      if (pass.factors_after && pass.closes)
        rounds.back().after = closing_factors(pass, rounds.back());
    }
    if (pass.axis.method == Method::kBluestein) {
      bluestein(pass);
    } else if (pass.axis.method == Method::kRader) {
      rader(pass, rounds.front(), rounds.back());
    } else {
      if (pass.turns) describe_spectra(design_, pass);
      if constexpr (kModular) {
        if (pass.turns) describe_products(pass);
      }
    }
  }

 private:
  Recipe factors_of(RootOfUnity root) {
    Recipe recipe = builder_.powers_of(field_, root);
    recipe.form = bases_.factors;
    return recipe;
  }

  // The FFT's kernels invert by themselves, so both directions share a table.
  u64 twiddles(u32 radix, u32 done) {
    if (radix == 1 || done == 1) return kNoTable;
    const auto [known, added] = twiddles_.try_emplace({radix, done});
    if (!added) return known->second;
    const u64 step = inner_.root.order / done / radix;
    return known->second = builder_.add(grid(builder_, inner_, twiddle_powers(radix), done, step));
  }

  u64 cosets() const { return std::max<u64>(design_.workload.cosets, 1); }

  // A twist is one factor for each digit of a position. The first digit's goes into its twiddles,
  // and the others' into the factors between passes. Those are too large to have for each coset.
  bool has_twist(const Pass& pass) const {
    return bases_.twist != 0 && pass.axis.method == Method::kDirect;
  }
  bool is_twisted(const Pass& pass, const Round& round) const {
    return has_twist(pass) && !round.inverse && (pass.opens || cosets() > 1);
  }

  // For each stage, a twiddle for each bin that is known by then. In coset c, a pair whose
  // positions lie d apart has the further factor (twist w^c)^d.
  u64 stage_twiddles(const Pass& pass, const Round& round) {
    if (round.radix == 1) return kNoTable;
    Recipe recipe = inverted_if(round.inverse, round.cosets > 1 ? own_ : inner_);
    recipe.pattern = table::Pattern::kStage;
    recipe.form = bases_.twiddles;
    recipe.rows = std::max(round.cosets, 1u);
    recipe.columns = round.done;
    recipe.reversed = round.order == Order::kToReversed && round.done > 2;
    const u32 twisted_after = round.cosets != 0 ? pass.prefixes : 0;
    const auto [known, added] = twiddles_.try_emplace(
        {round.radix, round.done, round.inverse, recipe.reversed, twisted_after});
    if (!added) return known->second;
    known->second = builder_.start_table();
    for (const Natural& copy : bases_.copies) {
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
            power_mod(bases_.twist, distance >> pass.axis.given->in_pairs, field_.modulus);
        builder_.extend(
            scaled_by(field_.element(multiply_mod(twist, copy, field_.modulus)), recipe));
      }
    }
    return known->second;
  }

  // Rows of w^(exponent * prefix), where w has the order `span` times the prefixes.
  Factors factor_table(const Pass& pass, const Round& round, Recipe recipe,
                       const std::vector<u32>& exponents, u64 span, bool every_element = false,
                       const std::vector<table::RowTwist>& twists = {}) {
    Factors factors{.columns = pass.prefixes,
                    .every_element = every_element,
                    .rows_adjacent = round.columns == 1};
    recipe.rows_adjacent = factors.rows_adjacent;
    recipe.reversed = pass.order == Order::kToReversed;
    const u64 unit = inner_.root.order / span / pass.prefixes;
    const auto part = [&](u32 columns, u32 weight, bool takes_constants) {
      std::vector<table::RowTwist> own;
      for (const auto [constant, slope] : twists) {
        own.push_back({takes_constants ? constant : 0, slope * weight});
      }
      if (!own.empty()) recipe.row_twists = builder_.seed(own);
      return builder_.add(grid(builder_, recipe, exponents, columns, weight * unit));
    };
    u32 fine_weight = 1;
    if (exponents.size() * pass.prefixes > (every_element ? kMostResidueFactors : kMostFactors)) {
      factors.columns = 1u << std::bit_width(pass.prefixes) / 2;
      factors.coarse_columns = static_cast<u32>(divide_up(pass.prefixes, factors.columns));
      factors.coarse_table =
          part(factors.coarse_columns, recipe.reversed ? 1 : factors.columns, false);
      if (recipe.reversed) fine_weight = factors.coarse_columns;
    }
    factors.table = part(factors.columns, fine_weight, true);
    return factors;
  }

  // Those at a pass's input (0) or its output (1).
  Factors factors(const Pass& pass, const Round& round, int end) {
    // A modular product costs far more than a load, so residues get whole tables where they can,
    // and those of 64 bits or more a row an element even where they cannot.
    const bool every_element =
        kModular &&
        (design_.number_bytes() >= 8 || u64{pass.length} * pass.prefixes <= kMostResidueFactors);
    const u32 butterflies = round.butterflies;
    std::vector<u32> elements(every_element ? pass.length : butterflies);
    std::iota(elements.begin(), elements.end(), 0);
    for (u32& element : elements) {
      if (round.order != Order::kFromReversed) break;
      element += table::reversal(element % butterflies, butterflies) - element % butterflies;
    }
    const size_t own_rows = elements.size();
    for (u32 row = 0; !every_element && row < power_rows(round.radix); ++row) {
      elements.push_back(power_of_row(round.radix, row) * butterflies);
    }
    const bool inverse = end == 1 || pass.inverse;
    Recipe recipe = inverted_if(inverse, inner_);
    std::vector<table::RowTwist> twists;
    if constexpr (kModular) {
      // A convolution's passes each undo their own digit's twist. Sorted ones leave all the digits
      // but the last to the factors of the last pass, whose prefix they are.
      const bool by_prefix = end == 0 && pass.inverse;
      if (has_twist(pass) && cosets() == 1 && (!by_prefix || pass.closes)) {
        recipe = twisted(pass.axis, recipe, inverse);
        const u64 weight = by_prefix ? result_weight(pass) / pass.prefixes
                                     : pass.axis.size / pass.prefixes / pass.length;
        for (const u32 element : elements) {
          const u64 exponent = by_prefix ? (twists.size() < own_rows) * weight : element * weight;
          const auto share = static_cast<u32>(exponent >> pass.axis.given->in_pairs);
          twists.push_back(by_prefix ? table::RowTwist{.slope = share} : table::RowTwist{share});
        }
      }
    }
    return factor_table(pass, round, recipe, elements, pass.length, every_element, twists);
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
                          .as_twiddles = bases_.has_cheap_twiddles};
    if (factors.as_twiddles) recipe.form = bases_.twiddles;
    const Element share = field_.reciprocal(design_.workload.inverse ? pass.axis.length : 1);
    for (const Natural& copy : bases_.copies) {
      builder_.extend(scaled_by(field_.multiply(share, field_.element(copy)), recipe));
    }
    return factors;
  }

  // The rounds go on from those of the passes before, as if all were one transform's.
  void carry_factors(const Pass& pass, std::span<Round> rounds) {
    for (Round& round : rounds) {
      round.carried = factor_table(pass, round, inner_, twiddle_powers(round.radix),
                                   u64{round.done} * round.radix);
      if (round.turn) break;
    }
  }

  // The transform of `kernel`, times `scale`, in the order that the turn reads it.
  void spectrum(Pass& pass, const Recipe& kernel, Element scale) {
    Recipe bins = scaled_by(scale, inner_);
    bins.rows = pass.prefixes;
    bins.columns = pass.length;
    pass.phase.spectrum.prefix_step = pass.length;
    pass.phase.spectrum.element_step = 1;
    pass.phase.spectrum.table = builder_.add_transform(kernel, bins);
  }

  // j k = T(j + 1) + T(k) - T(k - j) with T(n) = n (n - 1) / 2, which needs no square root of w.
  void bluestein(Pass& pass) {
    const u64 length = pass.axis.length, size = pass.axis.size;
    if (pass.opens) {
      Recipe chirp = inverted_if(pass.axis.inverse, own_);
      chirp.pattern = table::Pattern::kChirp;
      chirp.count = static_cast<u32>(length + 1);
      chirp_ = builder_.add(chirp);
      pass.phase.input.chirp = chirp_ + design_.value_bytes();
      if constexpr (kModular) {
        if (bases_.twist != 0) twist_chirp(pass, chirp);
      }
    }
    if (pass.closes) pass.phase.output.chirp = chirp_;
    if (!pass.turns) return;
    Recipe kernel = inverted_if(!pass.axis.inverse, own_);
    kernel.pattern = table::Pattern::kWrappedChirp;
    kernel.count = static_cast<u32>(size);
    kernel.columns = std::min(pass.axis.output_limit, static_cast<u32>(length));
    kernel.rows = pass.axis.input_limit;
    spectrum(pass, kernel,
             field_.reciprocal(kModular && design_.workload.inverse ? size * length : size));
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
    spectrum(pass, kernel, field_.reciprocal(size));
  }

  // The entries also take the powers of the twist, or of its inverse.
  Recipe twisted(const Axis& axis, Recipe recipe, bool inverse) {
    const Natural base = inverse ? invert_mod(bases_.twist, field_.modulus) : bases_.twist;
    recipe.twist = builder_.powers_of(field_, {axis.length + 1, base}).root;
    return recipe;
  }

  // The chirp on the signal's side takes the twist in. The input's starts at its second entry.
  void twist_chirp(Pass& pass, Recipe chirp) {
    chirp = twisted(pass.axis, chirp, pass.axis.inverse);
    if (pass.axis.inverse) {
      chirp_ = builder_.add(chirp);
    } else {
      const Element back = field_.element(invert_mod(bases_.twist, field_.modulus));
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

  const Design& design_;
  const Field& field_;
  TableBuilder<Field>& builder_;
  const Bases bases_;
  const Recipe own_, inner_;
  std::map<std::array<u32, 5>, u64> twiddles_;
  u64 chirp_ = kNoTable;
};

template <class Field>
void fill_cyclic(Design& design, const Field& field, TableBuilder<Field>& builder, auto bases_of) {
  std::optional<CyclicTables<Field>> tables;
  for (Pass* pass : design.passes()) {
    if (pass->opens) tables.emplace(design, field, bases_of(pass->axis), builder);
    if (pass->phase.input.filtered) describe_spectra(design, *pass);
    tables->fill(*pass);
  }
}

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
  fill_cyclic(design, field, builder, [](const Axis& axis) {
    return Bases{{axis.length * axis.fold}, {axis.size * axis.fold}};
  });
  for (Pass* pass : design.passes()) {
    if (pass->phase.mirror.pairs != 0) fill_mirror(field, pass->phase.mirror, builder);
  }
  Tables tables;
  std::move(builder).finish(tables);
  return tables;
}

Bases modular_bases(const Design& design, const Axis& axis, size_t index, Arithmetic arithmetic) {
  const Natural &prime = design.workload.primes[index], &root = axis.given->roots[index];
  const u64 cosets = std::max<u64>(design.workload.cosets, 1);
  Bases bases{{axis.length * cosets, root}, {axis.length, power_mod(root, cosets, prime)}};
  if (axis.method == Method::kBluestein) bases.inner = {axis.size, default_root(axis.size, prime)};
  if (!axis.given->twists.empty()) bases.twist = axis.given->twists[index];
  bases.has_cheap_twiddles =
      arithmetic == Arithmetic::kFourSpareBits || arithmetic == Arithmetic::kLimbs;
  if (arithmetic == Arithmetic::kDoubles) {
    bases.factors = table::Form::kPlainFactor;
    bases.twiddles = table::Form::kDoubleTwiddle;
  } else if (arithmetic == Arithmetic::kFourSpareBits) {
    bases.twiddles = table::Form::kSplitTwiddle;
  } else if (arithmetic == Arithmetic::kLimbs) {
    // Limb k's copy is 2^(64 k + 96), and the table's form adds the Montgomery radix.
    const u32 limbs = design.number_bytes() / 8;
    bases.copies = {power_mod(invert_mod(2, prime), 64 * limbs - 96, prime)};
    while (bases.copies.size() < limbs) {
      bases.copies.push_back(multiply_mod(bases.copies.back(), power_mod(2, 64, prime), prime));
    }
  } else if (arithmetic == Arithmetic::kMontgomery) {
    bases.twiddles = table::Form::kTwiddle;
  } else if (arithmetic == Arithmetic::kTwoSpareBits || arithmetic == Arithmetic::kOneSpareBit) {
    bases.twiddles = table::Form::kLazyTwiddle;
  }
  return bases;
}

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
                      .thrice = 3 * prime,
                      .clearing = static_cast<u32>(-word_inverse(prime))};
      if (arithmetic == Arithmetic::kDoubles) {
        tables.prime.turn_scale = share;
        tables.prime.reciprocal = 1 / static_cast<double>(prime);
      }
      builder.add_copy(std::vector{tables.prime});
    } else {
      builder.add_copy(std::vector{field.element(Natural::of(share.limb))});
    }
    fill_cyclic(design, field, builder,
                [&](const Axis& axis) { return modular_bases(design, axis, index, arithmetic); });
    tables.stride = builder.start_table();
  }
  std::move(builder).finish(tables);
  return tables;
}

}  // namespace

void describe_spectra(const Design& design, Pass& pass) {
  const Workload& workload = design.workload;
  const bool halved = workload.real_signal && workload.spectra != 0;
  const auto bins = static_cast<u32>(pass.axis.length / design.elements);
  pass.phase.spectrum = {.prefix_step = 1,
                         .element_step = design.algebra.has_roots ? pass.prefixes : 1,
                         .length = workload.spectra == 1 ? 0
                                   : halved              ? bins / 2 + 1
                                                         : bins,
                         .mirror = halved ? bins : 0,
                         .stride = static_cast<u32>(workload.bin_stride),
                         .programmed = workload.ends != nullptr,
                         .axis = pass.axis.given->number};
}

Tables build_fourier_tables(Design& design) {
  return design.number_bytes() == 8 ? complex_tables<ComplexField<table::DoubleDouble>>(design)
                                    : complex_tables<ComplexField<double>>(design);
}

Tables build_residue_tables(Design& design) {
  if (design.number_bytes() == 4) return modular_tables<PrimeField<WordElements<u32>>>(design);
  if (design.number_bytes() == 8) return modular_tables<PrimeField<WordElements<u64>>>(design);
  return with_limb_count(design.number_bytes() / 8, [&]<u32 Count>() {
    return modular_tables<PrimeField<LimbElements<Count>>>(design);
  });
}

}  // namespace cubutterfly
