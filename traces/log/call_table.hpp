// Turns the calls of one log into the trace's: its sites, types and lists get their places in the trace's tables.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "traces/log/source_lines.hpp"

namespace mpirewind {

// The stacks of all logs. Most processes have the same ones.
class SiteTable {
 public:
  SiteTable(Trace& trace, SourceLines& lines) : trace_(trace), lines_(lines) {}

  SourceLines::Module& module(const LoggedModule& identity) { return lines_.module(identity); }
  SiteId site_at(const std::vector<SourceLines::Address>& addresses, std::string_view callee);
  SiteId site_of(const LoggedStack& stack, const std::vector<LoggedModule>& modules) {
    return trace_.sites.intern(lines_.stack_of(stack, modules));
  }
  // `inner` is the native code that the script has called, if any.
  SiteId site_in_script(SiteId inner, const Stack& script) {
    lines_.read_sources(script);
    Stack stack = trace_.sites[inner];
    stack.insert(stack.end(), script.begin(), script.end());
    return trace_.sites.intern(stack);
  }
  LoopExit exit_of_loop_around(const Event& poll) {
    return lines_.exit_of_loop_around(trace_.sites[poll.call.site], poll.timing.repeats);
  }

 private:
  Trace& trace_;
  SourceLines& lines_;
  std::map<std::vector<SourceLines::Address>, SiteId> known_;
};

// Throws Undecodable for a record that makes no sense.
class CallTable {
 public:
  struct Site {
    Function function = Function::Other;
    SiteId stack = SiteId::none;
    TextId name = TextId::none;  // of a function that a later release has added
  };

  CallTable(Trace& trace, SiteTable& sites) : trace_(trace), all_sites_(sites) {}

  // Each era numbers its modules and sites anew.
  void begin_era();
  void add(const LoggedModule& module) { modules_.push_back(&all_sites_.module(module)); }
  void add(const LoggedSite& site);
  void add(std::uint64_t number, const LoggedType& type);

  Call call_of(const LoggedCall& logged);
  const std::vector<Site>& sites() const { return sites_; }

 private:
  TypeId type_of(std::int64_t number);
  Side side_of(const LoggedSide& side);
  ListId named_list(const List& named);
  void set_list(Call& call, CallList which, List values);

  Trace& trace_;
  SiteTable& all_sites_;
  std::vector<SourceLines::Module*> modules_;
  std::vector<Site> sites_;
  std::unordered_map<std::uint64_t, TypeId> types_;
  std::unordered_map<std::int64_t, ListId> long_lists_;  // by name
};

}  // namespace mpirewind
