// The calls that a program makes into a library that stands between it and MPI. A trace shows one only by the MPI calls
// under it, so a call that makes none is not seen, and calls in a row from one line look like one.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/program/loops/statements.hpp"

namespace mpirewind {

class LibraryCalls {
 public:
  // `library` is as dependency_of() names that of a LibraryCall's entry.
  LibraryCalls(const Trace& trace, const std::string& library);

  // Which of its thread's calls into the library this MPI call lies under, counted from 0.
  std::optional<std::size_t> number_of(EventRef event) const;
  // Whether the thread has made the same calls from the same lines as that of `event`, up to the one that this is
  // under.
  bool agrees_up_to(EventRef event, ThreadId thread) const;
  // Whether both lie under calls from one line, which each thread has passed equally often.
  bool is_same_call(EventRef one, EventRef other) const;
  // How many its thread has begun by this MPI call.
  std::size_t begun_by(EventRef event) const;
  // Whether the function that `event` lies under is ever seen to do both halves of an exchange, or a collective. One
  // that only sends, say, leaves it to the program to call its counterpart.
  bool does_both_halves(EventRef event) const;
  // Whether the call that `event` lies under also calls MPI_Init or MPI_Finalize.
  bool begins_or_ends_mpi(EventRef event) const;
  // Whether the thread's call of this number may stand for several, as its line is in a loop that shows nothing else.
  bool may_repeat_unseen(ThreadId thread, std::size_t number) const;

 private:
  enum class CallerId : std::uint32_t { none = UINT32_MAX };  // a function, and the lines through which it is called

  struct Made {
    CallerId caller = CallerId::none;
    Position begin = 0;
    Position end = 0;
  };

  struct Habits {
    bool sends = false;
    bool receives = false;
  };

  const Made& made_at(EventRef event) const { return calls_[index(event.thread)][number_of(event).value()]; }
  const std::string& function_at(EventRef event) const { return functions_[index(made_at(event).caller)]; }

  const Trace* trace_;
  std::vector<std::vector<Made>> calls_;  // by thread
  std::vector<std::string> functions_;    // by caller
  std::map<std::string, Habits> habits_;  // by function
};

}  // namespace mpirewind
