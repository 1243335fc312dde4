// The force plan of a rerun. It rests on no address, so the program may have been rebuilt. Its steps wait for their
// answers without a limit, and the processes tell in a Notice where they leave it.
//
// As recorded, it lists every call of every thread, and how many polls fail before each. While all threads keep to
// their lists, the run is a beginning of the recorded one, in which each answer did come.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "traces/force_plan.hpp"
#include "traces/log/plan.hpp"

namespace mpirewind {

// Why no program can be kept to this trace's calls, if that is so.
std::optional<std::string> why_not_rerunnable(const Trace& trace);

// Whether the thread ended by itself, and was not cut off with its job or process.
bool is_whole(const Trace& trace, ThreadId thread);

// The time without a finished call after which a wait for an answer is taken to be in vain.
Duration patience_for_rerun(const Trace& trace);

// The step that holds a thread for a debugger before this call.
ForceStep stop_before(const Trace& trace, EventRef event);

// These give the recorder's file. Of the steps that come with recorded calls, only those that `expect` have results.
std::string compile_rerun_as_recorded(const Trace& trace, const ForcePlan& answers,
                                      const std::optional<ForceStep>& stop, std::vector<PlannedFault> faults = {});
std::string compile_rerun_along(const Trace& trace, std::string_view plan_text, const std::optional<ForceStep>& stop,
                                std::vector<PlannedFault> faults);

// Nothing until some process of a rerun has told of this.
std::optional<Notice> read_notice(const std::filesystem::path& folder, Topic topic);

// The recorded call at which a notice was given. Its position is past the last if the thread has none there, and it has
// no thread if the trace has none such.
EventRef recorded_call_at(const Trace& trace, const Notice& notice);

}  // namespace mpirewind
