#include "bridge/counters.h"

#include <cstdint>

namespace ane::bridge {
namespace {

enum Format { kCounter = 1, kStateHistogram = 2 };

struct Subscription {
  Id handle, channels;
};

struct IOReport {
  Library library{"/usr/lib/libIOReport.dylib"};
  Id (*copy_channels)(Id group, Id subgroup, uint64_t, uint64_t,
                      uint64_t) = library["IOReportCopyChannelsInGroup"];
  Id (*subscribe)(void*, Id wanted, Id* subscribed, uint64_t,
                  Id) = library["IOReportCreateSubscription"];
  Id (*sample)(Id subscription, Id channels, Id) = library["IOReportCreateSamples"];
  Id (*delta)(Id before, Id after, Id) = library["IOReportCreateSamplesDelta"];
  int (*format)(Id) = library["IOReportChannelGetFormat"];
  Id (*name)(Id) = library["IOReportChannelGetChannelName"];
  Id (*subgroup)(Id) = library["IOReportChannelGetSubGroup"];
  long (*counter)(Id, int) = library["IOReportSimpleGetIntegerValue"];
  int (*state_count)(Id) = library["IOReportStateGetCount"];
  uint64_t (*residency)(Id, int state) = library["IOReportStateGetResidency"];

  std::vector<Subscription> subscriptions;  // kept for the life of the process

  IOReport() {
    for (const char* group : {"Energy Model", "SoC Stats", "PMP"}) {
      const Created channels(copy_channels(ns_string(group), nil, 0, 0, 0));
      if (!channels) continue;
      const Retained wanted(send(channels.get(), "mutableCopy"));
      Subscription made{};
      made.handle = subscribe(nullptr, wanted.get(), &made.channels, 0, nil);
      if (made.handle != nil && made.channels != nil) subscriptions.push_back(made);
    }
  }

  Created sample_of(Subscription subscription) const {
    return Created(sample(subscription.handle, subscription.channels, nil));
  }
};

// Null if the library or one of its symbols is missing.
const IOReport* io_report() {
  static const IOReport* const loaded = []() -> IOReport* {
    try {
      return new IOReport;
    } catch (const Error& error) {
      log(LIBANE_LOG_INFO, cat("no performance counters: ", error.what()));
      return nullptr;
    }
  }();
  return loaded;
}

// State 0 is idle, and a higher state is a higher bandwidth.
void read_bandwidth(const IOReport& report, Id channel, libane_perf_stats_t& stats) {
  double total = 0, weighted = 0;
  for (int state = 0; state < report.state_count(channel); ++state) {
    const auto time = static_cast<double>(report.residency(channel, state));
    total += time;
    weighted += state * time;
    if (time > 0) stats.peak_bw_state = state;
  }
  if (total == 0) return;
  stats.ane_bw_utilization = static_cast<float>(1 - report.residency(channel, 0) / total);
  stats.avg_bw_state = static_cast<float>(weighted / total);
  stats.available = 1;
}

void read_channel(const IOReport& report, Id channel, libane_perf_stats_t& stats) {
  const std::string name = text_of(report.name(channel));
  const int format = report.format(channel);
  if (format == kCounter && name == "ANE") stats.ane_energy_units = report.counter(channel, 0);
  if (format != kStateHistogram) return;
  if (name == "ANE0 RD+WR" && text_of(report.subgroup(channel)) == "DCS BW") {
    read_bandwidth(report, channel, stats);
  } else if (name.find("THROTTLE") != std::string::npos) {
    for (int state = 1; state < report.state_count(channel); ++state) {
      stats.throttle_ns += static_cast<long>(report.residency(channel, state));
    }
  }
}

}  // namespace

Meter::Meter() {
  const IOReport* report = io_report();
  if (report == nullptr) return;
  for (Subscription each : report->subscriptions) before_.push_back(report->sample_of(each));
}

libane_perf_stats_t Meter::read() const {
  libane_perf_stats_t stats{};
  for (size_t index = 0; index < before_.size(); ++index) {
    const IOReport& report = *io_report();
    const Created after = report.sample_of(report.subscriptions[index]);
    if (!before_[index] || !after) continue;
    const Created delta(report.delta(before_[index].get(), after.get(), nil));
    const Id channels =
        delta ? send(delta.get(), "objectForKey:", ns_string("IOReportChannels")) : nil;
    const size_t count = channels == nil ? 0 : send<size_t>(channels, "count");
    for (size_t at = 0; at < count; ++at) {
      read_channel(report, send(channels, "objectAtIndex:", at), stats);
    }
  }
  return stats.available ? stats : libane_perf_stats_t{};
}

}  // namespace ane::bridge
