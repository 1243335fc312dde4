#include "traces/recorder/journal.hpp"

#include <cstdlib>

namespace mpirewind::recorder {
namespace {

constexpr std::uint64_t checkpoint_interval = 256;
constexpr std::size_t remembered_max = 16384;

// A killed run has no exact counts. These few tell the polls of a loop from those that the thread walked past.
bool deserves_tally(std::uint64_t failures) {
  return failures == 2 || failures == 1U << 6U || failures == 1U << 12U || failures == 1U << 18U;
}

// The program may change its working folder, and the trace is read from yet another.
std::string absolute_path(const char* path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(path[0] == '/' ? nullptr : realpath(path, nullptr), std::free);
  return resolved ? resolved.get() : path;
}

std::string content_of(const LoggedType& type) {
  return type.layout.empty() ? encoded(type) : encoded(type) + encoded(type.layout);
}

// `status` reads up to two intervals of every log, so a wide job's are shorter.
std::uint64_t least_restart_interval(std::int32_t job_size) {
  constexpr std::uint64_t of_all_logs = 1 << 19;
  return std::clamp<std::uint64_t>(of_all_logs / std::max(job_size, 1), 1 << 10, 16 << 10);
}

}  // namespace

Journal::Journal(std::unique_ptr<LogFile> file, Ticks origin, std::int32_t job_size)
    : file_(std::move(file)),
      origin_(origin),
      last_end_(origin),
      restart_interval_min_(least_restart_interval(job_size)) {
  plan_restart();
}

Encoder Journal::begin_record(OtherRecord kind) {
  record_.clear();
  Encoder encoder(record_);
  encoder.put(record_start(kind));
  return encoder;
}

void Journal::checkpoint() {
  begin_record(OtherRecord::checkpoint);
  record_ += bytes_of(file_->sum()).substr(0, checkpoint_size);
  file_->append(record_);
  next_checkpoint_ = file_->used() + checkpoint_interval;
}

void Journal::define(std::uint32_t number) {
  Dictionary::Entry& entry = dictionary_[number];
  record_.clear();
  Encoder encoder(record_);
  encoder.put(std::uint64_t{number} << 2U | raw(RecordKind::definition));
  encoder.put(entry.call, last_at_site_[entry.call.fixed.site]);
  file_->append(record_);
  if (std::exchange(entry.era, era_) == 0) return;
  restart_cost_ += record_.size();
  plan_restart();
}

void Journal::write_place(OtherRecord kind, const std::string& content) {
  const std::uint64_t offset = file_->used();
  begin_record(kind).put(file_->part().last_place);
  file_->append(record_ + content);
  publish(file_->part().last_place, offset + 1);
}

std::uint64_t Journal::number_of(const LoadedModule& module) {
  const auto [entry, added] =
      modules_.try_emplace({absolute_path(module.path), std::string(module.build_id)}, modules_.size());
  if (added) write_place(OtherRecord::module, places_.emplace_back(OtherRecord::module, encoded(entry->first)).second);
  return entry->second;
}

std::uint32_t Journal::define(CallSite& site) {
  LoggedSite logged{.function = std::string(name_of(site.function).substr(std::string_view("MPI_").size()))};
  logged.script = site.script;
  for (const Word address : site.addresses) {
    const LoadedModule module = module_at(address);
    logged.frames.emplace_back(number_of(module), address - module.bias);
  }
  write_place(OtherRecord::site, places_.emplace_back(OtherRecord::site, encoded(logged)).second);
  last_at_site_.emplace_back();
  passes_.emplace_back();
  return site.number = last_at_site_.size() - 1;
}

void Journal::note(const LoggedSettings& answers) {
  write_place(OtherRecord::answers, places_.emplace_back(OtherRecord::answers, encoded(answers)).second);
}

void Journal::note(const LoggedInjection& injection) {
  write_place(OtherRecord::injection, places_.emplace_back(OtherRecord::injection, encoded(injection)).second);
}

void Journal::write_type(LoggedTypeId number, const LoggedType& type, const std::string& content) {
  begin_record(type.layout.empty() ? OtherRecord::type : OtherRecord::laid_out_type).put(std::uint64_t{number});
  file_->append(record_ + content);
}

LoggedTypeId Journal::number_of(const LoggedType& type) {
  if (types_.size() == remembered_max) types_.clear();
  const auto [entry, added] = types_.try_emplace(content_of(type), next_type_);
  if (added) write_type(next_type_++, type, entry->first);
  return entry->second;
}

bool Journal::is_new_list(std::int64_t name) {
  if (lists_.size() == remembered_max) lists_.clear();
  return lists_.insert(name).second;
}

void Journal::add_to_run(std::uint32_t number, Ticks start, Ticks end, PollRun& run, ThreadSlot& slot) {
  if (run.failures.size() == dictionary_size) end_run(run, slot);
  if (run.serial == 0) run.serial = ++runs_;
  Dictionary::Entry& entry = dictionary_[number];
  entry.run = run.serial;
  entry.position = run.failures.size();
  run.polls.push_back(number);
  run.failures.push_back(0);
  event(RecordKind::failed, number, start, end);
}

void Journal::tally(std::uint64_t thread, std::uint64_t position, std::uint64_t failures) {
  if (!deserves_tally(failures)) return;
  Encoder encoder = begin_record(OtherRecord::tally);
  for (const std::uint64_t field : {thread, position, failures}) encoder.put(field);
  file_->append(record_);
}

// The thread's next call ends a run too, which is all that a reader needs if no poll was repeated.
void Journal::end_run(PollRun& run, ThreadSlot& slot) {
  if (slot.attempts > run.failures.size() || run.failures.size() == dictionary_size) {
    Encoder encoder = begin_record(OtherRecord::run_end);
    encoder.put(std::uint64_t{slot.thread});
    encoder.put(static_cast<std::int64_t>(slot.last_attempt - last_end_));
    encoder.put(std::uint64_t{slot.worked});
    encoder.put(run.failures);
    file_->append(record_);
  }
  run.serial = 0;
  run.polls.clear();
  run.failures.clear();
  publish(slot.attempts, std::uint64_t{0});
  slot.worked = 0;
}

// Restart points take a small share of the log, and of the time. One repeats at most what has been written since the
// one before, so none is made where that might not fit.
void Journal::plan_restart() {
  constexpr std::uint64_t cost_ratio = 16;
  const std::uint64_t interval = std::max(restart_interval_min_, cost_ratio * restart_cost_);
  next_repetition_ = restart_.size() + 4 * interval <= era_size_ ? restart_.size() + interval : era_size_;
}

bool Journal::can_repeat(const PollRun& run) {
  return std::ranges::all_of(run.polls, [&](std::uint64_t number) { return is_in_run(number, run); });
}

void Journal::forget_definitions() {
  ++era_;
  begin_generation();
  types_.clear();
  lists_.clear();
  std::ranges::fill(last_at_site_, CallFields{});
  // Half of what is left stays for calls, however much is open.
  kept_size_max_ = (file_->used() + era_size_) / 2;
}

// Readers start at the one before, so that they find some calls.
void Journal::begin_restart() {
  file_->publish_restart(std::exchange(restart_, Commit::of(file_->used(), file_->sum())));
  forget_definitions();
  Encoder encoder = begin_record(OtherRecord::restart);
  encoder.put(file_->part().last_place);
  encoder.put(last_end_ - origin_);
  file_->append(record_);
}

void Journal::begin_era() {
  file_->turn_part();
  restart_ = {};
  forget_definitions();
  last_end_ = origin_;
  next_checkpoint_ = 0;
  for (const auto& [kind, content] : places_) write_place(kind, content);
}

void Journal::keep(LoggedTypeId number, const LoggedType& type) { write_type(number, type, content_of(type)); }

void Journal::write_origin(const Origin& origin) {
  if (origin.start == 0) return;
  Encoder encoder = begin_record(OtherRecord::kept);
  encoder.put(origin.start - origin_);
  encoder.put(origin.call, last_at_site_[origin.call.fixed.site]);
  file_->append(record_);
}

void Journal::keep(const Origin& origin) {
  if (file_->used() <= kept_size_max_) write_origin(origin);
}

void Journal::keep(const Origin& origin, Handle comm, const Traffic& traffic) {
  const std::string counts = encoded(traffic);
  if (file_->used() + counts.size() > kept_size_max_) return;
  begin_record(OtherRecord::traffic).put(std::uint64_t{index(comm)});
  file_->append(record_ + counts);
  write_origin(origin);
}

void Journal::end_repetition(const std::vector<std::uint64_t>& polls, std::size_t handles) {
  for (std::uint32_t number = 0; number < dictionary_.size(); ++number) {
    if (dictionary_[number].pins > 0) define(number);
  }
  for (const std::uint64_t number : polls) define(number);
  Encoder encoder = begin_record(OtherRecord::totals);
  encoder.put(last_end_ - origin_);
  encoder.put(polls);
  encoder.put(passes_);
  if (!polls.empty() || file_->used() + record_.size() <= kept_size_max_) file_->append(record_);
  restart_cost_ = file_->used() - restart_.size() + handles + dictionary_.size();
  plan_restart();
}

void Journal::open_era() {
  file_->open_era();
  if (era_is_full()) file_->lose(Loss::oversized);
}

}  // namespace mpirewind::recorder
