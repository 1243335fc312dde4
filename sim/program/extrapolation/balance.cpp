#include "sim/program/extrapolation/balance.hpp"

namespace mpirewind::laws {

void Balance::book(const Key& key, std::int64_t amount, const Call& call) {
  Account& account = accounts_[key];
  account.sum += amount;
  account.last = {call.function, call.site};
  if (account.sum == 0) accounts_.erase(key);
}

// The first member stands against all the others.
void Balance::book_member(const HeldHandles::Group& group, Rank root, const Call& call) {
  book({group.name, call.function, raw(root), 0, Tag::none}, group.own.rank == 0 ? group.own.size - 1 : -1, call);
}

void Balance::add(const Call& call, const HeldHandles& held) {
  const Action action = semantics(call.function).action;
  if (call.outcome != Outcome::returned) return;
  const HeldHandles::Group& group = held.group_of(call.comm);
  const auto book_message = [&](std::int64_t from, std::int64_t to, Tag tag, std::int64_t amount) {
    book({group.name, Function::Send, wildcards_ ? 0 : from, to, wildcards_ ? Tag::none : tag}, amount, call);
  };
  const bool both = action == Action::send_receive;
  if ((both || action == Action::send) && call.send.peer != Rank::null)
    book_message(group.own.rank, raw(call.send.peer), call.send.tag, 1);
  if ((both || action == Action::receive || action == Action::matched_probe) && call.receive.peer != Rank::null)
    book_message(raw(call.receive.peer), group.own.rank, call.receive.tag, -1);
  if (action == Action::collective || action == Action::derive_comm) book_member(group, call.root, call);
}

void Balance::add_maker(const Call& call, const HeldHandles& held) {
  if (semantics(call.function).makes == Object::communicator && raw(call.made) >= 0)
    book_member(held.group_of(call.made), Rank::any, call);
}

std::vector<std::pair<Function, SiteId>> Balance::odd_calls() const {
  std::vector<std::pair<Function, SiteId>> calls;
  calls.reserve(accounts_.size());
  for (const auto& [key, account] : accounts_) calls.push_back(account.last);
  return calls;
}

}  // namespace mpirewind::laws
