// Turns calls into the records of a log, as traces/log/format.hpp lays them out.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "traces/recorder/call_sites.hpp"
#include "traces/recorder/dictionary.hpp"
#include "traces/recorder/log_file.hpp"
#include "traces/recorder/work_meter.hpp"

namespace mpirewind::recorder {

// A thread's present run of failed polls.
struct PollRun {
  std::uint64_t serial = 0;             // 0 if there is none
  std::vector<std::uint64_t> polls;     // the distinct ones, by their numbers in the dictionary
  std::vector<std::uint64_t> failures;  // of each
  Ticks start = 0;
  Effort effort_before;
};

// The call that made something which may outlive its era.
struct Origin {
  LoggedCall call;
  Ticks start = 0;  // 0 if no call did
};

class Journal {
 public:
  Journal(std::unique_ptr<LogFile> file, Ticks origin, std::int32_t job_size);

  LogFile& file() { return *file_; }
  const Dictionary& dictionary() const { return dictionary_; }

  std::uint32_t number_of(CallSite& site) { return site.number != CallSite::unlogged ? site.number : define(site); }
  LoggedTypeId number_of(const LoggedType& type);
  // Whether the next call has to spell out the long list of this name.
  bool is_new_list(std::int64_t name);
  void note(const LoggedSettings& answers);
  void note(const LoggedInjection& injection);

  // The call's number in the dictionary, which it keeps until unpin(). `previous` is the number of the call before.
  std::uint32_t pin(const LoggedCall& call, std::uint32_t previous) {
    const std::uint32_t number = dictionary_.intern(call, previous);
    if (dictionary_[number].era != era_) define(number);
    ++dictionary_[number].pins;
    return number;
  }
  // While it lasts, a call's arguments mean the same, and its number stays defined without a pin.
  std::uint64_t generation() const { return generation_ + dictionary_.evictions(); }
  void begin_generation() { ++generation_; }
  void pin_again(std::uint32_t number) { ++dictionary_[number].pins; }
  void unpin(std::uint32_t number) { --dictionary_[number].pins; }

  [[gnu::always_inline]] void finished(std::uint32_t number, Ticks start, Ticks end) {
    event(RecordKind::finished, number, start, end);
    publish(file_->header().progress, end);
    passes_[dictionary_[number].call.fixed.site].add(end - origin_);
  }
  std::uint32_t& instants(std::uint32_t number) { return dictionary_[number].instants; }
  bool is_in_run(std::uint32_t number, const PollRun& run) { return dictionary_[number].run == run.serial; }
  void failed(std::uint32_t number, Ticks start, Ticks end, PollRun& run, ThreadSlot& slot) {
    if (run.serial == 0 || !is_in_run(number, run)) add_to_run(number, start, end, run, slot);
    const std::uint32_t position = dictionary_[number].position;
    const std::uint64_t failures = ++run.failures[position];
    if (is_power_of_two(failures)) tally(slot.thread, position, failures);
    slot.last_attempt = end;
    ++slot.attempts;
  }
  // For an untimed attempt of a poll that is in the run. False, with nothing counted, if failed() may have more to do.
  bool failed_again(std::uint32_t number, PollRun& run, ThreadSlot& slot) {
    if (!is_in_run(number, run)) return false;
    std::uint64_t& failures = run.failures[dictionary_[number].position];
    if (is_power_of_two(failures + 1)) return false;
    ++failures;
    ++slot.attempts;
    return true;
  }
  void end_run(PollRun& run, ThreadSlot& slot);

  // When it must: begin_era() or begin_restart(), keep() for the live types and origins, and end_repetition(). Before
  // an era every run must be ended, and open_era() comes last.
  bool must_repeat_what_is_open() const { return file_->used() > next_repetition_; }
  bool era_is_full() const { return file_->used() > era_size_; }
  bool can_repeat(const PollRun& run);
  void begin_era();
  void begin_restart();
  void keep(LoggedTypeId number, const LoggedType& type);
  void keep(const Origin& origin);
  void keep(const Origin& origin, Handle comm, const Traffic& traffic);
  // `polls` are those of the open runs, and `handles` is how many were looked through.
  void end_repetition(const std::vector<std::uint64_t>& polls, std::size_t handles);
  void open_era();

 private:
  // std::has_single_bit() is a call on a processor that may lack POPCNT.
  static bool is_power_of_two(std::uint64_t count) { return (count & (count - 1)) == 0; }

  [[gnu::always_inline]] void event(RecordKind kind, std::uint32_t number, Ticks start, Ticks end) {
    const Ticks advance = end > last_end_ ? end - last_end_ : 0;  // another thread may have got here first
    last_end_ += advance;
    const std::array<std::uint64_t, 3> numbers{number << 2U | raw(kind), advance, last_end_ - start};
    char* const out = file_->reserve(numbers.size() * number_size_max);
    if ((numbers[0] | numbers[1] | numbers[2]) < 0x80) {
      file_->commit_three(
          {static_cast<char>(numbers[0]), static_cast<char>(numbers[1]), static_cast<char>(numbers[2])});
    } else {
      file_->commit(put_number(put_number(put_number(out, numbers[0]), numbers[1]), numbers[2]));
    }
    if (file_->used() >= next_checkpoint_) checkpoint();
  }

  Encoder begin_record(OtherRecord kind);
  void checkpoint();
  void forget_definitions();
  void plan_restart();
  void add_to_run(std::uint32_t number, Ticks start, Ticks end, PollRun& run, ThreadSlot& slot);
  void tally(std::uint64_t thread, std::uint64_t position, std::uint64_t failures);
  void define(std::uint32_t number);
  std::uint32_t define(CallSite& site);
  std::uint64_t number_of(const LoadedModule& module);
  void write_place(OtherRecord kind, const std::string& content);
  void write_origin(const Origin& origin);
  void write_type(LoggedTypeId number, const LoggedType& type, const std::string& content);

  std::unique_ptr<LogFile> file_;
  Dictionary dictionary_;
  std::string record_;
  Ticks origin_;
  Ticks last_end_;
  std::uint64_t restart_interval_min_;
  std::uint32_t era_ = 1;
  // The rest of a part is left for the call that fills it, and for the ends of the runs.
  std::uint64_t era_size_ = file_->header().part_capacity / 8 * 7;
  std::uint64_t next_checkpoint_ = 0;
  std::uint64_t next_repetition_ = 0;
  Commit restart_;                   // the latest of this era
  std::uint64_t restart_cost_ = 0;   // in bytes, with the definitions that it has made necessary
  std::uint64_t kept_size_max_ = 0;  // where the repetition must end
  std::uint64_t runs_ = 0;
  std::uint64_t generation_ = 1;

  std::vector<std::pair<OtherRecord, std::string>> places_;  // modules, sites and notes, repeated in each era
  std::map<LoggedModule, std::uint64_t> modules_;
  std::vector<CallFields> last_at_site_;
  std::vector<LoggedPasses> passes_;                     // of each site
  std::unordered_map<std::string, LoggedTypeId> types_;  // those defined lately
  std::unordered_set<std::int64_t> lists_;               // likewise, by name
  LoggedTypeId next_type_ = first_logged_type;
};

}  // namespace mpirewind::recorder
