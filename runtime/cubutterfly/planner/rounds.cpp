#include "planner/rounds.h"

#include <bit>
#include <numeric>

namespace cubutterfly {
namespace {

using Rounds = std::vector<Round>;

// Stockham's rounds: each takes the top digit of what is left, and writes it above those done.
// They run along one axis of a lane of `length` values, whose faster axes have `below`.
Rounds cyclic_rounds(const std::vector<u32>& radices, u32 length, bool inverse, u32 below = 1) {
  const u32 span = std::accumulate(radices.begin(), radices.end(), below, std::multiplies{});
  Rounds rounds;
  u32 done = 1;
  for (const u32 radix : radices) {
    rounds.push_back({.radix = radix,
                      .butterflies = length / radix,
                      .read_span = span / radix,
                      .write_span = done * below,
                      .done = done,
                      .below = below,
                      .inverse = inverse});
    done *= radix;
  }
  return rounds;
}

// In a lane that is a row, runs of half a line were measured to cost less than a staging round.
constexpr u32 kLeastRowRunBytes = kLineBytes / 2;
constexpr u32 kLanesOfWideRows = 4;  // that neighbouring threads take, and that share twiddles

// The same rounds in place. A short row's largest radix goes to its bit-reversed end, which
// lengthens the runs at the other.
Rounds reversing_rounds(const Design& design, std::vector<u32> radices, const Pass& pass) {
  const bool descends = pass.order == Order::kToReversed;
  const u32 run_bytes = pass.length / radices.front() * design.value_bytes();
  if (descends && pass.spacing(1) == 1 && run_bytes < kLeastRowRunBytes) {
    std::ranges::reverse(radices);
  }
  Rounds rounds = cyclic_rounds(radices, pass.length, pass.inverse);
  for (Round& round : rounds) {
    round.order = pass.order;
    round.read_span = round.write_span = descends ? round.butterflies / round.done : round.done;
  }
  return rounds;
}

// The slowest axis's butterflies have the longest runs, so they go to the ends in global memory.
Rounds joined_rounds(const Design& design, const Pass& pass) {
  Rounds rounds;
  u32 below = pass.length;
  size_t slowest = 0;
  for (const u32 part : pass.axis.given->parts) {
    below /= part;
    std::ranges::copy(
        cyclic_rounds(design.algebra.radices(design, part).list, pass.length, pass.inverse, below),
        std::back_inserter(rounds));
    if (slowest == 0) slowest = rounds.size();
  }
  const bool reads = pass.phase.input.format != Format::kHandoff;
  if (pass.phase.output.format != Format::kHandoff && (slowest > 1 || !reads)) {
    std::rotate(rounds.begin() + slowest - 1, rounds.begin() + slowest, rounds.end());
  }
  return rounds;
}

// Each digit in place, from the top down.
Rounds bitwise_rounds(const std::vector<u32>& radices, const Pass& pass, bool inverse) {
  const u32 length = pass.length;
  Rounds rounds;
  u32 span = length;
  for (const u32 radix : radices) {
    span /= radix;
    rounds.push_back({.radix = radix,
                      .butterflies = length / radix,
                      .read_span = span,
                      .write_span = span,
                      .inverse = inverse});
  }
  rounds.front().by_matrix = pass.paley > 1 && std::has_single_bit(pass.paley);
  return rounds;
}

// Whether a pipeline can reduce the results of that round where they are, if it comes last.
bool leaves_pieces(const Design& design, const Pass& pass, const Round& round) {
  const u32 size = round.radix * design.elements;
  return design.workload.unit_lanes() != 0 && !design.algebra.has_roots && !pass.turns &&
         round.write_span == 1 && std::has_single_bit(size) &&
         (design.workload.ends->piece_sizes & size) != 0;
}

// Whether a thread can take a butterfly of the last round together with that of its mirror images.
bool pairs_images(const Design& design, const Pass& pass, const Rounds& rounds) {
  return pass.to.programmed && pass.ends_mirrored() && pass.axis.method == Method::kDirect &&
         pass.opens && rounds.size() > 1 && rounds.back().butterflies % 2 == 0 &&
         2 * rounds.back().radix <= design.thread_values() * 5 / 4;
}

Rounds computing_rounds(const Design& design, const Pass& pass) {
  if (!pass.axis.given->parts.empty()) return joined_rounds(design, pass);
  std::vector<u32> radices = design.algebra.radices(design, pass.length / pass.paley).list;
  if (pass.paley > 1) radices.insert(radices.begin(), pass.paley);
  if (radices.empty()) radices = {1};
  if (pass.order != Order::kSorted) return reversing_rounds(design, radices, pass);
  if (pass.phase.folded) {
    // Only an even radix can untangle.
    std::iter_swap(std::ranges::min_element(radices.rbegin(), radices.rend(), {},
                                            [](u32 radix) { return radix % 2; }),
                   radices.rbegin());
  }
  Rounds rounds, back;
  if (design.algebra.has_roots) {
    rounds = cyclic_rounds(radices, pass.length, pass.inverse);
    // The inverse starts with the last radix, so the turn needs no exchange.
    if (pass.turns) back = cyclic_rounds({radices.rbegin(), radices.rend()}, pass.length, true);
  } else {
    // Large radices go to the low digits, which lengthens the runs of the others.
    std::reverse(radices.begin() + (pass.paley > 1), radices.end());
    rounds = bitwise_rounds(radices, pass, pass.inverse);
    rounds.back().inner = pass.axis.elements > 1 && pass.phase.input.step == 1;
    if (pass.turns) {
      back = bitwise_rounds(radices, pass, true);
      std::ranges::reverse(back);
    } else if (pass.phase.output.format != Format::kHandoff &&
               !leaves_pieces(design, pass, rounds.back())) {
      std::reverse(rounds.begin() + 1, rounds.end());
    }
  }
  if (pass.turns) {
    rounds.back().turn = true;
    rounds.back().write_span = back.front().write_span;
    rounds.insert(rounds.end(), back.begin() + 1, back.end());
  }
  return rounds;
}

u32 columns_for(const Contiguity& contiguity, u32 lanes) {
  return contiguity.columns < lanes && lanes % contiguity.columns == 0
             ? static_cast<u32>(contiguity.columns)
             : lanes;
}

u64 run_with_span(const Contiguity& contiguity, u32 lanes, u32 span) {
  if (contiguity.columns > lanes) return lanes;
  return contiguity.columns * (contiguity.follows ? span : 1);
}

// Whether a staging round's items, in their order, are consecutive values in memory.
bool is_dense(const Design& design, const Pass& pass, int end, u32 columns) {
  const View& view = pass.view(end);
  const Access& access = pass.access(end);
  // A conversion needs each lane's own prime.
  const bool by_lane =
      design.workload.primes.size() > 1 && view.type->bytes != design.number_bytes();
  if (access.limit != 0 || (access.reversed_bits != 0 && !access.reversed_rows) ||
      access.format == Format::kHandoff || view.format == Format::kMirrored ||
      view.format == Format::kSplit || view.bins != 0 || view.programmed || pass.columns != 0 ||
      pass.phase.overlap.columns != 0 || by_lane) {
    return false;
  }
  std::vector<std::pair<u64, i64>> counts_and_strides;
  for (const Dimension& d : pass.dimensions) {
    counts_and_strides.emplace_back(d.count, pass.distance(d, end));
  }
  if (columns > 1 && columns != pass.dimensions.front().count) return false;
  counts_and_strides.emplace(counts_and_strides.begin() + (columns > 1), pass.lane_length(end),
                             pass.spacing(end));
  i64 expected = design.elements;
  for (const auto& [count, stride] : counts_and_strides) {
    if (stride != expected) return false;
    expected *= static_cast<i64>(count);
  }
  return true;
}

// Whether a warp can move the runs of a bit-reversed end, as whole and aligned vectors.
bool suits_warps(const Design& design, const Pass& pass, const Round& round, int end) {
  const u32 bytes = design.value_bytes();
  const auto is_aligned = [&](const Dimension& dimension) {
    return pass.distance(dimension, end) * bytes % kVectorBytes == 0;
  };
  return pass.spacing(end) == 1 && design.value_bytes(pass.view(end)) == bytes &&
         !pass.view(end).programmed && round.butterflies > 1 &&
         round.radix * bytes >= kVectorBytes && pass.phase.lanes * round.butterflies % kWarp == 0 &&
         std::ranges::all_of(pass.dimensions, is_aligned);
}

}  // namespace

Contiguity contiguity_of(const Design& design, const Pass& pass, int end) {
  const Dimension& nearest = pass.dimensions.front();
  if (pass.crossed) return {nearest.count * pass.dimensions[1].count, false};
  const u64 along = nearness(pass.spacing(end)), across = nearness(pass.distance(nearest, end));
  if (pass.dimensions.size() == 1 || along <= across) return {1, along <= 4 * design.elements};
  u64 columns = nearest.count, reach = across * columns;
  // The second numbers of split pairs fill the next row.
  const View& view = pass.view(end);
  if (reach == magnitude(view.strides[pass.axis.index])) reach *= view.split_parts();
  for (const Dimension& next : std::span(pass.dimensions).subspan(1, pass.dimensions.size() - 2)) {
    if (columns >= kWarp || reach >= along || magnitude(pass.distance(next, end)) != reach) break;
    columns *= next.count;
    reach *= next.count;
  }
  return {columns, along == reach};
}

bool plan_rounds(const Design& design, Pass& pass) {
  Phase& phase = pass.phase;
  Rounds rounds = computing_rounds(design, pass);
  const bool rader = pass.axis.method == Method::kRader;
  const bool is_wide = design.value_bytes() >= kVectorBytes;

  // An end whose butterflies would touch memory in short runs gets a round that only moves values.
  std::array<bool, 2> staged{};
  std::array<u32, 2> columns{};
  for (const int end : kEnds) {
    const Round& round = end == 0 ? rounds.front() : rounds.back();
    const Contiguity contiguity = contiguity_of(design, pass, end);
    const u32 span = rader ? 1 : end == 0 ? round.read_span : round.write_span;
    const u64 run = run_with_span(contiguity, phase.lanes, span);
    Access& access = pass.access(end);
    const bool global = access.format != Format::kHandoff;
    bool short_runs = round.radix > 1 && !phase.folded && contiguity.follows &&
                      contiguity.columns <= phase.lanes && run < design.run_values();
    if (short_runs && pass.order == (end == 0 ? Order::kFromReversed : Order::kToReversed)) {
      // Wide values are whole vectors already, and their arithmetic hides the rest.
      access.by_warp =
          global && !is_wide && contiguity.columns == 1 && suits_warps(design, pass, round, end);
      short_runs = !is_wide && !access.by_warp;
    } else if (pass.order != Order::kSorted && run * design.value_bytes() >= kLeastRowRunBytes) {
      short_runs = false;
    }
    const bool plain = access.limit == 0 && pass.view(end).format == Format::kPlain;
    staged[end] = (end == 1 && pass.ends_mirrored()) || (global && short_runs) ||
                  access.reversed_rows ||
                  (rader && (!plain || (global && contiguity.columns == 1)));
    columns[end] = global ? columns_for(contiguity, phase.lanes) : 0;
  }
  // Neighbours along such a row each need another twiddle, and wide ones would fill L1's bandwidth.
  if (is_wide && pass.order == Order::kFromReversed && !staged[0] && !staged[1]) {
    std::ranges::replace(columns, 1u, std::gcd(phase.lanes, kLanesOfWideRows));
  }
  phase.output.in_pieces = columns[1] == 1 && leaves_pieces(design, pass, rounds.back());
  if (phase.output.in_pieces || pairs_images(design, pass, rounds)) staged[1] = false;
  // A handoff is read across the lanes, and written as the round before it suggests.
  if (columns[0] == 0) columns[0] = phase.lanes;
  const u32 inside = staged[0] ? phase.lanes : columns[0];
  if (columns[1] == 0) columns[1] = staged[1] ? 1 : inside;
  for (Round& round : rounds) round.columns = inside;
  if (!staged[1] && (rounds.size() > 1 || staged[0] || columns[1] > 1))
    rounds.back().columns = columns[1];

  for (const int end : kEnds) {
    if (!staged[end]) continue;
    Round staging{.butterflies = pass.lane_length(end), .columns = columns[end]};
    if (pass.access(end).reversed_rows) staging.reversed_bits = std::countr_zero(pass.length);
    staging.read_span = staging.write_span = staging.butterflies;
    rounds.insert(end == 0 ? rounds.begin() : rounds.end(), staging);
    pass.access(end).dense = is_dense(design, pass, end, columns[end]);
  }
  if (rounds.size() > kMaxRounds) return false;
  phase.round_count = static_cast<u32>(rounds.size());
  std::ranges::copy(rounds, phase.rounds);
  return true;
}

}  // namespace cubutterfly
