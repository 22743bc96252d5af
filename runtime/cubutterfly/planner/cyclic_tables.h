// The tables that an FFT and an NTT have alike: the factors between passes, and Bluestein's.
#pragma once

#include <numeric>
#include <optional>

#include "planner/table_builder.h"

namespace cubutterfly {

// Past these many entries, the twiddles between passes are kept as two smaller factors.
constexpr u64 kMostFactors = 1 << 17;
constexpr u64 kMostResidueFactors = 1 << 20;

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

// Those of one axis.
template <class Field>
class CyclicTables {
 protected:
  using Element = typename Field::Element;
  using Recipe = typename TableBuilder<Field>::Recipe;

  // `own` is the axis's root, and `inner` that of the size that the butterflies span.
  CyclicTables(const Design& design, const Field& field, TableBuilder<Field>& builder,
               RootOfUnity own, RootOfUnity inner, table::Form form = table::Form::kFactor)
      : design_(design),
        field_(field),
        builder_(builder),
        own_(powers_of(own, form)),
        inner_(inner == own ? own_ : powers_of(inner, form)) {}

  // The element of a lane that each row of a round's factors is for, as `apply_factors` reads them.
  static std::vector<u32> factor_rows(const Round& round, bool every_element) {
    const u32 butterflies = round.butterflies;
    std::vector<u32> elements(every_element ? butterflies * round.radix : butterflies);
    std::iota(elements.begin(), elements.end(), 0);
    if (round.order == Order::kFromReversed) {
      for (u32& element : elements) {
        element += table::reversal(element % butterflies, butterflies) - element % butterflies;
      }
    }
    for (u32 row = 0; !every_element && row < power_rows(round.radix); ++row) {
      elements.push_back(power_of_row(round.radix, row) * butterflies);
    }
    return elements;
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
    const u64 step_of_root = inner_.root.order / span / pass.prefixes;
    const auto part = [&](u32 columns, u32 weight, bool takes_constants) {
      std::vector<table::RowTwist> own;
      for (const auto [constant, slope] : twists) {
        own.push_back({takes_constants ? constant : 0, slope * weight});
      }
      if (!own.empty()) recipe.row_twists = builder_.seed(own);
      return builder_.add(grid(builder_, recipe, exponents, columns, weight * step_of_root));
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

  // The transform of `kernel`, times `scale`, in the order that the turn reads it.
  void spectrum(Pass& pass, const Recipe& kernel, Element scale) {
    Recipe bins = scaled_by(scale, inner_);
    bins.rows = pass.prefixes;
    bins.columns = pass.length;
    pass.phase.spectrum.prefix_step = pass.length;
    pass.phase.spectrum.element_step = 1;
    pass.phase.spectrum.table = builder_.add_transform(kernel, bins);
  }

  // The input's factors start at its second entry.
  Recipe chirp_of(const Axis& axis) const {
    Recipe chirp = inverted_if(axis.inverse, own_);
    chirp.pattern = table::Pattern::kChirp;
    chirp.count = static_cast<u32>(axis.length + 1);
    return chirp;
  }

  // j k = T(j + 1) + T(k) - T(k - j) with T(n) = n (n - 1) / 2, which needs no square root of w.
  void bluestein(Pass& pass, u64 divisor = 1) {
    const u64 length = pass.axis.length, size = pass.axis.size;
    if (pass.opens) {
      chirp_ = builder_.add(chirp_of(pass.axis));
      pass.phase.input.chirp = chirp_ + design_.value_bytes();
    }
    if (pass.closes) pass.phase.output.chirp = chirp_;
    if (!pass.turns) return;
    Recipe kernel = inverted_if(!pass.axis.inverse, own_);
    kernel.pattern = table::Pattern::kWrappedChirp;
    kernel.count = static_cast<u32>(size);
    kernel.columns = std::min(pass.axis.output_limit, static_cast<u32>(length));
    kernel.rows = pass.axis.input_limit;
    spectrum(pass, kernel, field_.reciprocal(size * divisor));
  }

  const Design& design_;
  const Field& field_;
  TableBuilder<Field>& builder_;
  const Recipe own_, inner_;

 private:
  Recipe powers_of(RootOfUnity root, table::Form form) {
    Recipe recipe = builder_.powers_of(field_, root);
    recipe.form = form;
    return recipe;
  }

  u64 chirp_ = kNoTable;
};

// `arguments` follow the axis in the constructor of `AxisTables`.
template <class AxisTables>
void fill_axes(Design& design, auto&&... arguments) {
  std::optional<AxisTables> tables;
  for (Pass* pass : design.passes()) {
    if (pass->opens) tables.emplace(design, pass->axis, arguments...);
    if (pass->phase.input.filtered) describe_spectra(design, *pass);
    tables->fill(*pass);
  }
}

}  // namespace cubutterfly
