// libIOReport. A simulator has nothing to measure, so there are no channels unless a test sets
// `io_report`; then each dispatch adds fixed, made-up amounts.

#include "objects.h"

namespace standin {
namespace {

enum Format { kCounter = 1, kStateHistogram = 2 };

struct Source {
  const char *group, *subgroup, *name;
  Format format;
  std::vector<int64_t> per_dispatch;
};

const std::vector<Source>& sources() {
  static const auto* const all = new std::vector<Source>{
      {"Energy Model", "", "ANE", kCounter, {7}},
      {"Energy Model", "", "GPU", kCounter, {1000}},
      {"SoC Stats", "Events", "ANE_THROTTLE_SW", kStateHistogram, {90, 3, 2}},
      {"SoC Stats", "Events", "ANE_THROTTLE_HW", kStateHistogram, {90, 6}},
      {"PMP", "DCS BW", "ANE0 RD+WR", kStateHistogram, {10, 20, 0, 10, 0}},
      {"PMP", "AF BW", "ANE0 RD+WR", kStateHistogram, {0, 0, 0, 0, 99}},
  };
  return *all;
}

struct Channel : Object {
  Channel(const Source& source, int64_t dispatches)
      : Object(&Class::named("IOReportChannel")), source(source), dispatches(dispatches) {}

  const Source& source;
  const int64_t dispatches;
  String name{source.name}, subgroup{source.subgroup};
};

Array& channels_of(Object* sample) {
  return as<Array>(as<Dictionary>(sample).find("IOReportChannels"));
}

Object* sample(const std::string& group, int64_t dispatches) {
  Array* channels = make<Array>();
  for (const Source& source : sources()) {
    if (source.group == group) channels->items.emplace_back(make<Channel>(source, dispatches));
  }
  auto* result = new Dictionary;
  result->entries.emplace("IOReportChannels", channels);
  return result;
}

const Channel& first_channel(Object* of) { return as<Channel>(channels_of(of).items.at(0).get()); }

}  // namespace

EXPORT Object* IOReportCopyChannelsInGroup(Object* group, Object*, uint64_t, uint64_t, uint64_t) {
  return value("io_report") ? sample(as<String>(group).text, 0) : nullptr;
}

// A process subscribes once and keeps the subscription, so it is not counted as a leak.
EXPORT Object* IOReportCreateSubscription(void*, Object* wanted, Object** subscribed, uint64_t,
                                          Object*) {
  *subscribed = new Dictionary(false);
  return new String(first_channel(wanted).source.group, false);
}

EXPORT Object* IOReportCreateSamples(Object* subscription, Object* subscribed, Object*) {
  as<Dictionary>(subscribed);
  return sample(as<String>(subscription).text, value("dispatches"));
}

EXPORT Object* IOReportCreateSamplesDelta(Object* before, Object* after, Object*) {
  const Channel &start = first_channel(before), &end = first_channel(after);
  return sample(end.source.group, end.dispatches - start.dispatches);
}

EXPORT int IOReportChannelGetFormat(Object* of) { return as<Channel>(of).source.format; }

EXPORT Object* IOReportChannelGetChannelName(Object* of) { return &as<Channel>(of).name; }

EXPORT Object* IOReportChannelGetSubGroup(Object* of) { return &as<Channel>(of).subgroup; }

EXPORT int IOReportStateGetCount(Object* of) { return as<Channel>(of).source.per_dispatch.size(); }

EXPORT uint64_t IOReportStateGetResidency(Object* of, int state) {
  return as<Channel>(of).dispatches * as<Channel>(of).source.per_dispatch.at(state);
}

EXPORT long IOReportSimpleGetIntegerValue(Object* of, int) {
  return IOReportStateGetResidency(of, 0);
}

}  // namespace standin
