#include "sim/program/loops/statements.hpp"

namespace mpirewind {

StatementId Statements::of(const Call& call) {
  if (call.site == SiteId::none) return look_up(call);
  by_site_.resize(trace_->sites.size(), StatementId::none);
  StatementId& known = by_site_[index(call.site)];
  if (known == StatementId::none || function_of(known) != call.function) known = look_up(call);
  return known;
}

StatementId Statements::look_up(const Call& call) {
  const Key key = call.site == SiteId::none
                      ? Key{call.function, call.site, call.send.peer, call.receive.peer, call.root}
                      : Key{call.function, first_site_like(call.site), Rank::none, Rank::none, Rank::none};
  const auto [entry, added] = statements_.try_emplace(key, as<StatementId>(functions_.size()));
  if (added) functions_.push_back(call.function);
  return entry->second;
}

SiteId Statements::first_site_like(SiteId site) {
  Stack lines = trace_->sites[site];
  for (Frame& frame : lines) {
    if (frame.line != 0) frame.offset = 0;
  }
  return sites_.try_emplace(std::move(lines), site).first->second;
}

}  // namespace mpirewind
