#include <string_view>
#include <variant>

#include "tools/report/wording/sentences.hpp"

namespace mpirewind {
namespace {

class FaultSentences : public Sentences {
 public:
  using Sentences::Sentences;

  void operator()(const ProcessStruck& struck) const {
    const std::string_view call = name_of(trace.call(struck.call).function);
    const char* where = struck.inside ? "in" : "before";
    basis("it follows from the injected fault {}, which struck at {}", diagnosis.fault, format_duration(struck.time));
    if (struck.fault == FaultKind::error) {
      summary("{} fails on {}, and the trace does not show what the program does then", call, culprits());
      note(
          "MPI's default handler would end the job; if the error is returned, the others wait as shown for {} to go on",
          culprits());
      return advise("see what the real program does: mpirewind check --fault {} -- LAUNCHER ARGS...", diagnosis.fault);
    }
    if (struck.fault == FaultKind::node_loss) {
      summary("{} is lost, and with it {}, so the job aborts", struck.node, culprits());
    } else if (struck.fault == FaultKind::crash) {
      summary("{} crashes {} {}, so the job aborts", culprits(), where, call);
    } else if (diagnosis.kind == Kind::crash) {
      summary("{} fails on {}, so the job aborts", call, culprits());
      note("MPI's default handler ends the job; the trace holds no path for handling the error");
    } else {
      summary("{} stops for good {} {}, so the job hangs", culprits(), where, call);
      return advise("add for=TIME to the fault to see how late a passing pause makes the job");
    }
    note("the others get as far as shown, and wait there until the launcher ends them");
    advise("MPI lets no job outlive one of its processes, so only a checkpoint saves the work");
  }

  void operator()(const CleanAbort& abort) const {
    const Ending& ending = trace[diagnosis.calls.front().process].ending;
    basis("it follows from the injected fault {}", diagnosis.fault);
    advise("an abort is a sound answer to a fault; only recovery or a checkpoint would save the work");
    switch (abort.death) {
      case Death::vanishing: return summary("{} was killed in {}, and the job aborted", culprits(), function());
      case Death::abort_call:
        return summary("{} called MPI_Abort with code {} after the fault", culprits(), first_call().value);
      case Death::rejection: return summary("{} was made to fail on {}, and the job aborted", function(), culprits());
      case Death::signal: return summary("{} called abort() after the fault, and the job ended", culprits());
      default: return summary("{} exited with status {} after the fault, and the job ended", culprits(), ending.code);
    }
  }

  void operator()(const MessageHeldUp& message) const {
    summary("a message of {} from {} to {} {}, so the job hangs", format_bytes(message.size), who(message.from),
            who(message.to), fate_under(message.fault));
    basis("it follows from the injected fault {}", diagnosis.fault);
    note("it belongs to {} and goes over {}; the calls are in order, so this is no deadlock", at(message.send),
         name_of(message.transport));
    if (message.only_shared_memory)
      return advise("use another transport: --ranks-per-node 1 shows the run without shared memory");
    if (message.fault == FaultKind::lose_message)
      return advise("MPI never sends a message again, so only a time limit ends such a job");
    advise("add for=TIME to the fault to see how late a passing outage makes the job");
  }

 private:
  static std::string_view fate_under(FaultKind fault) {
    switch (fault) {
      case FaultKind::lose_message: return "is lost";
      case FaultKind::stuck_transfer: return "is stuck";
      case FaultKind::partition: return "cannot cross the partition";
      case FaultKind::pause: return "needs a process that has stopped";
      default: return "meets a link that is down";
    }
  }
};

}  // namespace

void word(const FaultCause& cause, const Diagnosis& diagnosis, Finding& finding) {
  std::visit(FaultSentences(diagnosis, finding), cause);
}

}  // namespace mpirewind
