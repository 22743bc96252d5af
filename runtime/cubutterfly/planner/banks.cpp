// Chooses each exchange's layout in shared memory, by counting the bank conflicts of candidates.

#include <functional>

#include "planner/design.h"
#include "planner/table_recipes.cuh"

namespace cubutterfly {
namespace {

constexpr u32 kSampledGroups = 6;

// The lane and the element that each of the first threads touches.
using Pattern = std::vector<std::pair<u32, u32>>;

Pattern pattern_of(const Phase& phase, const Round& round, u32 span, u32 banks) {
  Pattern pattern;
  const u32 items =
      std::min({phase.lanes * round.butterflies, phase.threads, kSampledGroups * banks});
  for (u32 item = 0; item < items; ++item) {
    const Place place = place_of(item, phase.lanes, round.columns, round.butterflies);
    const u32 element = first_element(place.butterfly, round.butterflies, round.radix, span);
    const u32 reversal = table::reversal(element, 1u << round.reversed_bits);
    pattern.emplace_back(place.lane, round.reversed_bits != 0 ? reversal : element);
  }
  return pattern;
}

Pattern handoff_pattern(const Phase& reader, u32 banks) {
  const Handoff& from = reader.handoff;
  Pattern pattern = pattern_of(reader, reader.rounds[0], reader.rounds[0].read_span, banks);
  for (auto& [lane, element] : pattern) {
    if (reader.folded) lane = folded_bin(lane, element, from.length), element /= 2;
    const Source first = handed_from(from, lane);
    lane = (first.lane + element * from.columns) % from.lanes;
    element = first.element;
  }
  return pattern;
}

u32 conflicts(const Pattern& pattern, Layout layout, u32 banks) {
  u32 total = 0;
  for (size_t start = 0; start < pattern.size(); start += banks) {
    std::array<u32, 32> hits{};
    u32 most = 1;
    for (size_t i = start; i < std::min(pattern.size(), start + banks); ++i) {
      const u32 address = pattern[i].first * layout.pitch + padded(layout, pattern[i].second);
      most = std::max(most, ++hits[address & (banks - 1)]);
    }
    total += most - 1;
  }
  return total;
}

// Whether padding at this period moves every thread's butterfly alike.
bool keeps_offsets(u32 period, u32 span, u32 radix) {
  return radix == 1 || span % period == 0 || period % (span * radix) == 0 ||
         (period % span == 0 && span * radix % period == 0);
}

struct Exchange {
  Pattern written, read;
  u32 lanes, length;
  std::vector<Layout> paddings;  // without their pitch
  u32 together = 1;              // the values that must stay together
};

std::vector<Layout> paddings_between(const Round& writer, const Round* reader, u32 length,
                                     u32 banks) {
  std::vector<Layout> paddings;
  for (const Round* round : {&writer, reader}) {
    if (round == nullptr) continue;
    const u32 span = round == &writer ? writer.write_span : reader->read_span;
    // Neighbours in a reversal differ in their top bits.
    const u32 reach =
        round->reversed_bits != 0 ? std::max(1u, length / banks) : span * round->radix;
    for (const u32 period : {std::max(reach, banks), reach}) {
      if (period >= length || !keeps_offsets(period, writer.write_span, writer.radix)) continue;
      if (reader != nullptr && !keeps_offsets(period, reader->read_span, reader->radix)) continue;
      for (const u32 pad : {(span + banks - period % banks) % banks, 1u, 2u, 4u}) {
        if (pad > 0 && 2 * pad <= period) paddings.push_back({.period = period, .pad = pad});
      }
    }
  }
  return paddings;
}

// The first candidate, `preferred`, wins ties. It is ignored while its pitch is 0.
Layout best_layout(const Exchange& exchange, Layout preferred, u32 banks, u32 most_values) {
  Layout best{.pitch = exchange.length};
  u32 fewest = ~0u;
  const auto consider = [&](Layout layout) {
    if (fewest == 0 || u64{layout.pitch} * exchange.lanes > most_values) return;
    if (layout.pitch % exchange.together != 0) return;
    const u32 count =
        conflicts(exchange.written, layout, banks) + conflicts(exchange.read, layout, banks);
    if (count < fewest) best = layout, fewest = count;
  };
  for (Layout layout : exchange.paddings) {
    if (preferred.pitch != 0 && layout.period == preferred.period && layout.pad == preferred.pad) {
      consider(preferred);
    }
  }
  for (Layout layout : exchange.paddings) {
    const u32 tight = padded(layout, exchange.length - 1) + 1;
    for (layout.pitch = tight; layout.pitch < tight + (exchange.lanes > 1 ? banks : 1);
         layout.pitch += exchange.together) {
      consider(layout);
    }
  }
  return best;
}

// A warp's runs move as vectors, which meet no conflict if one of padding follows each line or run.
void keep_vectors(Exchange& exchange, Pattern& of_runs, u32 run, u32 value_bytes) {
  of_runs.clear();
  exchange.together = kVectorBytes / value_bytes;
  exchange.paddings = {
      {.period = std::max(run, kBankBytes / value_bytes), .pad = exchange.together}};
}

// The lanes take turns, so that other blocks read neighbouring ones in one access.
Layout interleaved_layout(const Exchange& exchange, u32 columns, u32 banks, u32 most_values) {
  const Layout tight{.pitch = 1, .period = 1, .pad = exchange.lanes - 1};
  const Layout wider{.pitch = 1,
                     .period = 1,
                     .pad = tight.pad + (columns + banks - exchange.lanes % banks) % banks};
  return u64{wider.pad + 1} * exchange.length <= most_values ? wider : tight;
}

}  // namespace

void pad_shared_memory(const Design& design, KernelDesign& kernel) {
  const u32 value_bytes = design.value_bytes();
  const Device& device = design.device;
  u32 aside_values = 0;
  for (const Pass& pass : kernel.passes) {
    if (pass.axis.method == Method::kRader) aside_values = std::max(aside_values, pass.phase.lanes);
  }
  const u32 budget = std::min(device.shared_bytes_per_block,
                              device.shared_bytes_per_multiprocessor / kernel.resident);
  const u32 most_values =
      std::max((budget - kReservedSharedBytes - kTicketBytes) / value_bytes, aside_values) -
      aside_values;

  u32 values = 0;
  for (size_t p = 0; p < kernel.passes.size(); ++p) {
    const Pass& pass = kernel.passes[p];
    Phase& phase = kernel.passes[p].phase;
    const u32 exchanges = phase.round_count - (phase.output.format != Format::kHandoff);
    for (u32 r = 0; r < exchanges; ++r) {
      Round& writer = phase.rounds[r];
      const Round* reader = r + 1 < phase.round_count ? &phase.rounds[r + 1] : nullptr;
      const u32 banks = std::bit_floor(
          kBankBytes / std::max(4u, reader == nullptr ? design.value_bytes(pass.to) : value_bytes));
      Exchange exchange{.written = pattern_of(phase, writer, writer.write_span, banks),
                        .read = reader != nullptr
                                    ? pattern_of(phase, *reader, reader->read_span, banks)
                                    : handoff_pattern(kernel.passes[p + 1].phase, banks),
                        .lanes = phase.lanes,
                        .length = pass.lane_length(),
                        .paddings = {Layout{}}};
      if (pass.pairs_images() && r + 2 == phase.round_count) {
        Round halved = *reader;
        halved.butterflies /= 2;
        exchange.read = pattern_of(phase, halved, halved.read_span, banks);
      }
      const bool permuted = pass.axis.method == Method::kRader &&
                            (writer.radix == 1 || reader == nullptr || reader->radix == 1);
      if (!permuted) {
        std::ranges::copy(paddings_between(writer, reader, exchange.length, banks),
                          std::back_inserter(exchange.paddings));
      }
      if (r == 0 && phase.input.by_warp) {
        keep_vectors(exchange, exchange.written, writer.radix, value_bytes);
      } else if (r + 1 == exchanges && phase.output.by_warp) {
        keep_vectors(exchange, exchange.read, reader->radix, value_bytes);
      }
      // Keeping the layout lets a round that writes where it read skip a barrier.
      const Layout before = r > 0 ? phase.rounds[r - 1].written : Layout{};
      const bool interleaved = reader == nullptr && pass.band && pass.band->interleaved;
      writer.written = interleaved
                           ? interleaved_layout(exchange, pass.band->columns, banks, most_values)
                           : best_layout(exchange, before, banks, most_values);
      if (reader == nullptr) kernel.passes[p + 1].phase.handoff.layout = writer.written;
      values = std::max(
          {values, phase.lanes * writer.written.pitch, padded(writer.written, exchange.length)});
    }
  }
  // A single round exchanges nothing, but a place of 0 would mean that nothing is set aside.
  if (aside_values != 0) values = std::max(values, 1u);
  for (Pass& pass : kernel.passes) {
    if (pass.axis.method == Method::kRader) pass.phase.aside = values;
  }
  kernel.shared_bytes =
      static_cast<u32>(round_up((values + aside_values) * value_bytes, kVectorBytes));
  if (kernel.units != 0) {
    kernel.shared_bytes =
        std::max<u32>(kernel.shared_bytes, kernel.units * design.workload.ends->unit_bytes);
  }
  if (kernel.grid == Grid::kTrail) kernel.shared_bytes += kTicketBytes;
}

}  // namespace cubutterfly
