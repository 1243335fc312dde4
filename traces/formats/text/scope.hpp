// What the meaning of a line depends on: the declarations and the calls before it. The writer keeps a Scope too, and
// reads back each line that it is about to write, so that a default can never lose anything.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "traces/formats/text/expression.hpp"
#include "traces/formats/text/handles.hpp"
#include "traces/trace.hpp"

namespace mpirewind::text_format {

// A call as one process makes it, and the names that it gives to what it makes.
struct Reading {
  Event event;
  std::string made_name;
  std::string request_name;
  std::optional<std::int64_t> own_rank;  // in the communicator made
};

struct ProcessScope {
  HeldHandles handles;
  Duration clock{};
  ThreadId last_thread = ThreadId::none;
  // If its latest call was a bare Waitany or Testany of very many requests: those, and the place of the one returned.
  ListId drained = ListId::none;
  std::uint32_t drained_to = 0;
};

class Scope {
 public:
  // The trace has all its jobs, and receives the lists, texts, types and sites that lines mention.
  explicit Scope(Trace& trace) : trace_(&trace), processes_(trace.processes.size()) {}

  // Makes `thread` the one whose line is being read.
  void enter(ThreadId thread);
  // Takes note of a call of that thread.
  void commit(const Reading& reading);

  Trace& trace() { return *trace_; }
  ProcessScope& process() { return processes_[index(process_)]; }
  const HeldHandles& handles() const { return processes_[index(process_)].handles; }
  bool has_threads() const { return (*trace_)[process_].threads.size() > 1; }
  Variables& variables() { return variables_; }
  Membership membership(Handle comm) const;

  // When a call starts unless it says otherwise. Calls of different threads never tie, so lines give their order.
  Duration next_start() const;
  // The job that a spawn starts unless it says otherwise, or -1.
  std::int64_t next_job() const;
  // Pairs the nth accept on a port with the nth connect to it.
  std::int64_t next_link(const Call& call) const;

  void declare_type(const std::string& name, TypeId type);
  TypeId type_named(std::string_view name);
  void declare_frame(const std::string& site, Frame frame);
  // A declared site, or else one frame written as file:line:function.
  Stack stack_named(std::string_view name) const;
  ListId intern(const List& list);

 private:
  using LinkEnd = std::tuple<TextId, Action, ProcessId>;

  LinkEnd link_end(const Call& call) const;
  Membership membership_made(const Call& call) const;
  void note_requests(const Call& call);
  void note_peers(const Call& call);

  Trace* trace_;
  std::vector<ProcessScope> processes_;
  ThreadId thread_ = ThreadId::none;
  ProcessId process_ = ProcessId::none;
  Variables variables_;
  std::map<std::string, TypeId, std::less<>> types_;
  std::map<std::string, Stack, std::less<>> sites_;
  std::uint64_t list_entries_ = 0;
  std::int64_t last_job_ = 0;
  std::map<LinkEnd, std::uint64_t> link_counts_;
  std::map<std::pair<TextId, std::uint64_t>, std::int64_t> links_;
};

// The kind of object in a call's `made` and `handle` fields.
Object made_object(const Semantics& meaning);
Object handle_object(const Semantics& meaning);
bool makes_handle(const Semantics& meaning);
bool makes_request(const Semantics& meaning);
bool takes_requests(const Semantics& meaning);

}  // namespace mpirewind::text_format
