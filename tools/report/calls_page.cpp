#include "tools/report/calls_page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "traces/function.hpp"

namespace mpirewind {
namespace {

constexpr std::string_view calls_introduction = R"(# Modelled MPI calls

`mpirewind help --as calls` prints this page from the table that also drives the recorder and the simulator.

The names are those of the C binding, without `MPI_`. The Fortran bindings and MPI 4's large-count forms share their
rows. A function that is not listed, such as `MPI_Type_size`, waits for no other process and is not recorded.

A few are recorded only where they tell something: `Comm_rank` and `Comm_size` after `Finalize`, `Comm_get_attr` and
`Attr_get` the first time that they give `MPI_TAG_UB`, and `Win_sync` once after each lock or unlock.
)";

constexpr std::string_view calls_conclusion = R"(
A persistent collective is initialised in order with the other collectives of its communicator, and that may wait for all
members. Its starts pair up in any order. `Parrived` waits for the whole message, which is all that MPI promises.
A buffered send goes into its communicator's buffer, or else its session's, or else the process's. `Session_finalize` may
wait for the members of each of the session's communicators that was not disconnected. That is not checked for those from
`Intercomm_create`, a spawn or a port, nor in a trace that lacks calls or also makes communicators from groups of the
World Model.

## Known by name only

A trace of another tool may hold other functions, and one of version 1 lacks the arguments of those that MPI 4 added. A
report lists them as `unsupported`, and its verdict is never `pass`.
)";

std::string_view send_wait(SendMode mode) {
  switch (mode) {
    case SendMode::buffered: return "Nothing; the message takes room in the attached buffer until it has left";
    case SendMode::synchronous: return "The matching receive";
    default: return "The matching receive, unless the library buffers the message";
  }
}

std::string_view collective_wait(Pattern pattern) {
  if (pattern == Pattern::barrier) return "All members";
  if (pattern == Pattern::loose) return "All members or none, as the library likes";
  return is_neighbourhood(pattern) ? "The neighbours whose data it needs, and others if the library's algorithm does"
                                   : "The members whose data it needs, and others if the library's algorithm does";
}

std::string_view wait_of(const Semantics& meaning) {
  switch (meaning.action) {
    case Action::init: return "Nothing";
    case Action::finalize: return "The whole job";
    case Action::abort: return "Nothing; it ends the job";
    case Action::send: return send_wait(meaning.mode);
    case Action::receive: return "A matching message";
    case Action::send_receive: return "Both its send and its receive";
    case Action::probe: return "A matching message, which it leaves for a receive";
    case Action::matched_probe: return "A matching message, which no other receive can then take";
    case Action::matched_receive: return "The data of the probed message";
    case Action::start: return "Nothing; it starts persistent requests";
    case Action::partitioned_send: return "All its partitions to be marked ready, and then as a send does";
    case Action::partitioned_receive: return "The message of the partitioned send that was made in the same turn";
    case Action::generalised: return "Its own process to call `Grequest_complete`";
    case Action::mark_ready: return "Nothing; it lets a request go ahead";
    case Action::complete:
    case Action::inspect:
      return meaning.quantifier == Quantifier::all ? "All of its requests" : "Any one of its requests";
    case Action::cancel: return "Nothing; the request ends as it did in the recording";
    case Action::attach_buffer: return "Nothing";
    case Action::detach_buffer: return "The messages in that buffer to leave";
    case Action::collective: return collective_wait(meaning.pattern);
    case Action::derive_comm:
    case Action::merge_comm: return "All members";
    case Action::group_comm: return "The members of its group";
    case Action::spawn: return "All members; it then starts a job";
    case Action::bridge_comms:
    case Action::accept:
    case Action::connect:
    case Action::join: return "All members, and the other side";
    case Action::window_start:
    case Action::window_complete: return "The targets to post, in one of these two calls";
    case Action::window_wait: return "The origins to complete";
    case Action::window_lock:
    case Action::window_unlock: return "Conflicting locks to be released, in the lock or the unlock";
    case Action::acquire:
    case Action::release: return "Nothing; the handle is counted for leaks and ceilings";
    case Action::get_parent:
    case Action::window_post:
    case Action::window_access:
    case Action::local: return "Nothing";
    case Action::unmodelled: break;
  }
  return "";
}

std::string names_in_form(const std::vector<Function>& functions, std::initializer_list<Form> forms) {
  std::vector<std::string_view> names;
  for (const Function function : functions) {
    if (std::ranges::count(forms, semantics(function).form) > 0) names.push_back(name_of(function).substr(4));
  }
  return names.empty() ? "" : fmt::format("`{}`", fmt::join(names, "`, `"));
}

}  // namespace

std::string calls_page() {
  std::vector<std::pair<std::string_view, std::vector<Function>>> groups;
  for (std::size_t row = 0; row < function_count; ++row) {
    const auto function = as<Function>(row);
    const std::string_view wait = wait_of(semantics(function));
    if (wait.empty()) continue;
    auto group = std::ranges::find_if(groups, [&](const auto& known) { return known.first == wait; });
    if (group == groups.end()) group = groups.insert(group, {wait, {}});
    group->second.push_back(function);
  }
  std::string page(calls_introduction);
  page +=
      "\n## Modelled\n\nA call that returns a request does its waiting in the Wait or Test call. A poll waits for "
      "nothing, "
      "but a loop of\nfailed polls is one wait.\n\n"
      "| Waits for | Blocking | Returns a request | Polls |\n| --- | --- | --- | --- |\n";
  for (const auto& [wait, functions] : groups) {
    page += fmt::format("| {} | {} | {} | {} |\n", wait, names_in_form(functions, {Form::blocking}),
                        names_in_form(functions, {Form::immediate, Form::persistent}),
                        names_in_form(functions, {Form::poll}));
  }
  return page + std::string(calls_conclusion);
}

}  // namespace mpirewind
