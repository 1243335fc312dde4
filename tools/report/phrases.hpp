// The wording that all report formats share. It holds names as the trace gave them: each format escapes in its own way.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/report/groups.hpp"
#include "tools/report/report.hpp"
#include "tools/report/subject.hpp"

namespace mpirewind {

struct LabelledLine {
  std::string label;  // such as "try"
  std::string text;
  bool command = false;  // the text is to be pasted into a shell
};

// The frames other than the site's shown one, from the inside out, without the C library's start-up code.
std::vector<LabelledLine> phrase_stack(const Site& site, bool whole);
// Such as "halo.c:41 in exchange()", or through a library "KSPSolve, from heat.c:69 in main()".
std::string phrase_place(const Stack& stack);
// What the process does: its call with the arguments, as far as they are known.
std::string phrase_activity(const Site& site);
// The call alone, if the arguments differ.
std::string phrase_activity(const SiteGroup& group);

std::string phrase_evidence(const Finding& finding);
std::string phrase_blame(const Finding& finding);
std::string_view phrase_general_advice(Kind kind);
// "hangs from" or "fails from".
std::string_view phrase_threshold_verb(const Finding& finding);
// "Open MPI 4.1 shared memory (recorded here)".
std::string phrase_threshold_path(const Threshold& threshold);
// Such as "1 B" or "2,049 B to 4,096 B".
std::string phrase_sizes(const Island& island);
std::string phrase_amount(const Growth& growth, std::uint64_t amount);
// The finding's growth and first failing cycle, followed by its notes.
std::vector<LabelledLine> phrase_facts(const Finding& finding);
// The command that stops its culprit before the decisive call, or nothing.
std::string phrase_rerun(const Finding& finding);
// What to try next. Never empty.
std::vector<LabelledLine> phrase_next_steps(const Finding& finding, const Subject& subject);

// "1 error, 2 warnings", or why there is no verdict.
std::string phrase_tally(const Report& report);
// What was read, replayed, searched and suppressed, and the report's doubts and notes.
std::vector<LabelledLine> phrase_scope(const Report& report);

// Printable text that a shell reads back as this word.
std::string shell_word(std::string_view word);

}  // namespace mpirewind
