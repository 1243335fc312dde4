// What `rerun` says beside the job, a line each.
#pragma once

#include <string>

#include "traces/log/plan.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

class RewindWords {
 public:
  RewindWords(const Trace& recorded, bool along_witness)
      : recorded_(recorded), plan_(along_witness ? "the witness" : "the recording") {}

  std::string departure(const Notice& notice) const;
  std::string other_polls(const Notice& notice) const;
  std::string end_of_record(const Notice& notice) const;
  std::string gave_up(Duration quiet) const;
  std::string repeats(const std::string& fault) const;
  std::string struck(const Notice& notice) const;
  std::string ended_early(const Trace& rerun) const;
  static std::string timed_out(Duration quiet);

  std::string stopped(EventRef stop, const Notice& notice) const;
  static std::string which_thread(const Notice& notice);
  static std::string how_to_attach(const Notice& notice, bool is_here);
  std::string never_stopped(EventRef stop) const;

 private:
  std::string call_at(EventRef event) const;

  const Trace& recorded_;
  std::string plan_;
};

}  // namespace mpirewind
