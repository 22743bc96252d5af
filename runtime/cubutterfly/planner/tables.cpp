// Computes the constants that the kernels read, and notes in each phase where they lie.

#include <map>
#include <tuple>

#include "number_theory.h"
#include "planner/axes.h"
#include "planner/fields.h"

namespace cubutterfly {
namespace {

constexpr u64 kTableAlignment = 128;
// Past these many entries, the twiddles between passes are kept as two smaller factors.
constexpr u64 kMostFactors = 1 << 17;
constexpr u64 kMostResidueFactors = 1 << 20;

u64 start_table(std::vector<std::byte>& bytes) {
  bytes.resize(round_up(bytes.size(), kTableAlignment));
  return bytes.size();
}

// The rounds that compute, without those that only stage.
std::span<Round> computing_rounds(Pass& pass) {
  std::span rounds(pass.phase.rounds, pass.phase.round_count);
  if (pass.length == 1) return rounds;
  if (rounds.front().radix == 1) rounds = rounds.subspan(1);
  return rounds.back().radix == 1 ? rounds.first(rounds.size() - 1) : rounds;
}

// Says how the caller's spectra are stored. A turn that has a table of its own overrides the steps.
void describe_spectra(const Design& design, Pass& pass) {
  const Workload& workload = design.workload;
  const bool halved = workload.op->real_signal;
  const auto bins = static_cast<u32>(pass.axis.length / design.elements);
  pass.phase.spectrum = {.prefix_step = 1,
                         .element_step = design.cyclic() ? pass.prefixes : 1,
                         .length = workload.spectra == 1 ? 0
                                   : halved              ? bins / 2 + 1
                                                         : bins,
                         .mirror = halved ? bins : 0};
}

// The tables of one pass of an FFT or an NTT.
template <class Field>
class CyclicTables {
  using Element = typename Field::Element;
  using Root = typename Field::Root;
  static constexpr bool kModular = std::is_same_v<Field, PrimeField>;

 public:
  // `own` is the axis's root; `inner` is that of the size that the butterflies span.
  CyclicTables(const Design& design, const Field& field, Root own, Root inner,
               std::vector<std::byte>& bytes)
      : design_(design), field_(field), own_(field, own), inner_(field, inner), bytes_(bytes) {}

  void fill(Pass& pass) {
    const std::span<Round> rounds = computing_rounds(pass);
    for (Round& round : rounds) {
      round.table = twiddles(round.radix, round.done, round.inverse);
      if (round.turn) round.turn_table = twiddles(round.radix, 1, true);
    }
    if (pass.factors_before) rounds.front().before = factors(pass, rounds.front(), pass.inverse);
    if (pass.factors_after) rounds.back().after = factors(pass, rounds.back(), true);
    if (pass.axis.method == Method::kBluestein) {
      bluestein(pass);
    } else if (pass.axis.method == Method::kRader) {
      rader(pass, rounds.front(), rounds.back());
    } else {
      if (pass.turns) describe_spectra(design_, pass);
      if (design_.workload.op->negacyclic) twist(pass);
    }
  }

 private:
  template <class Entry>
  u64 table(u64 count, Entry entry) {
    const u64 offset = start_table(bytes_);
    for (u64 i = 0; i < count; ++i) field_.append_factor(bytes_, entry(i));
    return offset;
  }

  u64 twiddles(u32 radix, u32 done, bool inverse) {
    if (radix == 1 || (!kModular && done == 1)) return kNoTable;
    // The FFT's kernels invert by themselves, so both directions share a table.
    const auto [known, added] = twiddles_.try_emplace({radix, done, kModular && inverse});
    if (!added) return known->second;
    if constexpr (kModular) {
      known->second = start_table(bytes_);
      for (u64 half = done; half < u64{done} * radix; half *= 2) {
        for (u64 k = 0; k < half; ++k) {
          field_.append_twiddle(bytes_, inner_.at(k * (inner_.order() / (2 * half)), inverse));
        }
      }
    } else {
      const u64 unit = inner_.order() / done / radix;
      known->second = table(u64{power_rows(radix)} * done, [&](u64 i) {
        return inner_.at(power_of_row(radix, static_cast<u32>(i / done)) * (i % done) * unit);
      });
    }
    return known->second;
  }

  Factors factors(const Pass& pass, const Round& round, bool inverse) {
    Factors factors;
    // A modular product costs far more than a load, so residues get whole tables where they can.
    factors.every_element = kModular && u64{pass.length} * pass.prefixes <= kMostResidueFactors;
    factors.rows_adjacent = round.columns == 1;
    const u64 rows =
        factors.every_element ? pass.length : round.butterflies + power_rows(round.radix);
    const u64 unit = inner_.order() / pass.length / pass.prefixes;
    const auto part = [&](u64 columns, u64 weight) {
      return table(rows * columns, [&](u64 i) {
        const u64 row = factors.rows_adjacent ? i % rows : i / columns;
        const u64 column = factors.rows_adjacent ? i / rows : i % columns;
        const u64 element =
            factors.every_element || row < round.butterflies
                ? row
                : u64{power_of_row(round.radix, static_cast<u32>(row - round.butterflies))} *
                      round.butterflies;
        return inner_.at(element * column * weight * unit, inverse);
      });
    };
    factors.columns = pass.prefixes;
    if (!factors.every_element && rows * pass.prefixes > kMostFactors) {
      factors.columns = 1u << std::bit_width(pass.prefixes) / 2;
      factors.coarse_columns = static_cast<u32>(divide_up(pass.prefixes, factors.columns));
      factors.coarse_table = part(factors.coarse_columns, factors.columns);
    }
    factors.table = part(factors.columns, 1);
    return factors;
  }

  // The transform of `kernel`, times `scale`, in the order that the turn reads it.
  void spectrum(Pass& pass, std::vector<Element> kernel, Element scale) {
    const std::vector<Element> bins = host_transform(field_, inner_, std::move(kernel));
    pass.phase.spectrum.prefix_step = pass.length;
    pass.phase.spectrum.element_step = 1;
    pass.phase.spectrum.table = table(bins.size(), [&](u64 i) {
      return field_.multiply(bins[i / pass.length + i % pass.length * pass.prefixes], scale);
    });
  }

  // j k = T(j + 1) + T(k) - T(k - j) with T(n) = n (n - 1) / 2, which needs no square root of w.
  void bluestein(Pass& pass) {
    const u64 length = pass.axis.length, size = pass.axis.size;
    const bool inverse = pass.axis.inverse;
    const auto triangle = [](u64 n) { return n * (n - 1) / 2; };
    if (pass.opens) {
      chirp_ = table(length + 1, [&](u64 n) { return own_.at(triangle(n), inverse); });
      pass.phase.input.chirp = chirp_ + design_.value_bytes();
      if (pass.axis.filtered) describe_spectra(design_, pass);
    }
    if (pass.closes) pass.phase.output.chirp = chirp_;
    if (!pass.turns) return;
    std::vector<Element> kernel(size);
    for (u64 d = 0; d < length; ++d) {
      kernel[d] = own_.at(triangle(d), !inverse);
      if (d > 0) kernel[size - d] = own_.at(triangle(d + 1), !inverse);
    }
    spectrum(pass, std::move(kernel),
             field_.reciprocal(kModular && design_.workload.inverse ? size * length : size));
  }

  // With a generator g, X[g^-m] - x[0] is the cyclic convolution of x[g^q] with w^(g^-t).
  void rader(Pass& pass, Round& first, Round& last) {
    const u64 prime = pass.axis.length, size = pass.axis.size;
    const u64 generator = default_root(size, prime);
    const auto powers_of = [&](u64 base) {
      std::vector<u32> powers{1};
      while (powers.size() < size) powers.push_back(static_cast<u32>(powers.back() * base % prime));
      return powers;
    };
    const auto permutation = [&](const std::vector<u32>& indices) {
      const u64 offset = start_table(bytes_);
      for (const u32 index : indices) append_bytes(bytes_, index);
      return offset;
    };
    const std::vector<u32> backwards = powers_of(invert_mod(generator, prime));
    first.gather = permutation(powers_of(generator));
    last.scatter = permutation(backwards);
    std::vector<Element> kernel;
    for (const u32 exponent : backwards) kernel.push_back(own_.at(exponent, pass.axis.inverse));
    spectrum(pass, std::move(kernel), field_.reciprocal(size));
  }

  // A negacyclic transform is a cyclic one of x[j] w^j.
  void twist(Pass& pass) {
    const Workload& workload = design_.workload;
    const u64 length = pass.axis.length;
    if (pass.opens && !workload.inverse) {
      pass.phase.input.chirp = table(length, [&](u64 j) { return own_.at(j); });
    }
    if (pass.closes && (workload.inverse || workload.spectra != 0)) {
      const Element scale = field_.reciprocal(workload.inverse ? length : 1);
      pass.phase.output.chirp =
          table(length, [&](u64 j) { return field_.multiply(own_.at(j, true), scale); });
    }
  }

  const Design& design_;
  const Field& field_;
  const Powers<Field> own_, inner_;
  std::vector<std::byte>& bytes_;
  std::map<std::tuple<u32, u32, bool>, u64> twiddles_;
  u64 chirp_ = kNoTable;
};

// `roots` gives an axis's own root and its inner one.
template <class Field, class Roots>
void fill_cyclic(Design& design, const Field& field, std::vector<std::byte>& bytes, Roots roots) {
  std::optional<CyclicTables<Field>> tables;
  for (KernelDesign& kernel : design.kernels) {
    for (Pass& pass : kernel.passes) {
      if (pass.opens) {
        const auto [own, inner] = roots(pass.axis);
        tables.emplace(design, field, own, inner, bytes);
      }
      tables->fill(pass);
    }
  }
}

// Bin k's factor is -i w^k / 2, or for the inverse i w^-k, where w has the signal's order.
template <class Field>
void fill_mirror(const Field& field, Mirror& mirror, std::vector<std::byte>& bytes) {
  const Powers<Field> powers(field, {u64{mirror.pairs} * 2});
  const auto table = [&](u64 last, u64 step, typename Field::Element times) {
    const u64 offset = start_table(bytes);
    for (u64 k = 0; k <= last; k += step) {
      field.append_factor(bytes, field.multiply(powers.at(k, mirror.inverse), times));
    }
    return offset;
  };
  mirror.table = table(std::min(mirror.pairs, kFineMirrors), 1, {0, mirror.inverse ? 1 : -0.5});
  if (mirror.pairs > kFineMirrors) mirror.coarse_table = table(mirror.pairs, kFineMirrors, {1, 0});
}

template <class Field>
void fill_complex(Design& design, const Field& field, std::vector<std::byte>& bytes) {
  using Root = typename Field::Root;
  fill_cyclic(design, field, bytes,
              [](const Axis& axis) { return std::pair{Root{axis.length}, Root{axis.size}}; });
  for (KernelDesign& kernel : design.kernels) {
    for (Pass& pass : kernel.passes) {
      if (pass.phase.mirror.pairs != 0) fill_mirror(field, pass.phase.mirror, bytes);
    }
  }
}

Prime fill_modular(Design& design, const Modulus& modulus, std::vector<std::byte>& bytes) {
  const Workload& workload = design.workload;
  const PrimeField field{modulus.prime, 8 * workload.storage->bytes, design.lazy()};
  const Prime prime{
      .value = modulus.prime,
      .inverse = field.word_inverse(),
      .turn_scale = field.montgomery(field.montgomery(field.reciprocal(workload.lengths[0]))),
      .unused = 0};
  append_bytes(bytes, prime);
  fill_cyclic(design, field, bytes, [&](const Axis& axis) {
    const u64 root = modulus.roots[axis.index];
    PrimeField::Root own{axis.length, root}, inner = own;
    if (workload.op->negacyclic) own.order *= 2, inner.value = field.multiply(root, root);
    if (axis.method == Method::kBluestein) {
      inner = {axis.size, default_root(axis.size, modulus.prime)};
    }
    return std::pair{own, inner};
  });
  return prime;
}

// A round's matrices: those of the bits inside a vector if it does them, then those of its digit.
u64 append_matrices(const Design& design, const Pass& pass, const Round& round, bool inverse,
                    std::vector<std::byte>& bytes) {
  const Workload& workload = design.workload;
  const auto& lists = inverse ? workload.inverse_matrices : workload.matrices;
  std::vector<cubutterflyMatrix2x2_t> matrices = lists[pass.axis.index];
  if (merges_axes(workload)) matrices.insert(matrices.begin(), lists[1].begin(), lists[1].end());
  const u64 offset = start_table(bytes);
  const auto append_bits = [&](u64 lowest_weight, u64 radix) {
    for (const auto& m :
         std::span(matrices).subspan(std::countr_zero(lowest_weight), std::countr_zero(radix))) {
      for (const double entry : {m.m00, m.m01, m.m10, m.m11}) {
        workload.storage->bytes == 8 ? append_bytes(bytes, entry)
                                     : append_bytes(bytes, static_cast<float>(entry));
      }
    }
  };
  if (round.inner) append_bits(1, design.elements);
  append_bits(u64{design.elements} * pass.phase.input.step * round.read_span, round.radix);
  return offset;
}

void fill_bitwise(const Design& design, Pass& pass, std::vector<std::byte>& bytes) {
  if (pass.turns) describe_spectra(design, pass);
  if (design.workload.op->coefficient != Coefficient::kMatrix) return;
  for (Round& round : computing_rounds(pass)) {
    round.table = append_matrices(design, pass, round, round.inverse, bytes);
    if (round.turn) round.turn_table = append_matrices(design, pass, round, true, bytes);
  }
}

}  // namespace

Tables build_tables(Design& design) {
  Tables tables;
  if (design.modular()) {
    for (const Modulus& modulus : design.workload.moduli) {
      std::vector<std::byte> bytes;
      tables.prime = fill_modular(design, modulus, bytes);
      tables.stride = start_table(bytes);
      tables.bytes.insert(tables.bytes.end(), bytes.begin(), bytes.end());
    }
  } else if (design.cyclic() && design.value_bytes() == 16) {
    fill_complex(design, ComplexField<double, long double>{}, tables.bytes);
  } else if (design.cyclic()) {
    fill_complex(design, ComplexField<float, double>{}, tables.bytes);
  } else {
    for (KernelDesign& kernel : design.kernels) {
      for (Pass& pass : kernel.passes) fill_bitwise(design, pass, tables.bytes);
    }
  }
  return tables;
}

}  // namespace cubutterfly
