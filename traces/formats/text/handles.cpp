#include "traces/formats/text/handles.hpp"

#include <array>
#include <cctype>

#include "traces/error.hpp"
#include "traces/limits.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind::text_format {
namespace {

std::optional<Handle> reserved_handle(std::string_view word) {
  using enum Handle;
  constexpr auto reserved = std::to_array<std::pair<std::string_view, Handle>>({{"world", world},
                                                                                {"self", self},
                                                                                {"null", null},
                                                                                {"unknown", unknown},
                                                                                {"none", none},
                                                                                {"MPI_COMM_WORLD", world},
                                                                                {"MPI_COMM_SELF", self},
                                                                                {"MPI_COMM_NULL", null},
                                                                                {"MPI_REQUEST_NULL", null}});
  for (const auto& [name, handle] : reserved) {
    if (equals_ignoring_case(name, word)) return handle;
  }
  return std::nullopt;
}

Handle first_number(Object range) { return as<Handle>(range == Object::communicator ? raw(Handle::self) + 1 : 0); }

}  // namespace

Object range_of(Object object) {
  if (object == Object::window || object == Object::file) return Object::communicator;
  return object == Object::none ? Object::request : object;
}

bool is_handle_name(std::string_view word) {
  return !word.empty() && word.front() != '-' && std::isdigit(static_cast<unsigned char>(word.front())) == 0 &&
         !reserved_handle(word);
}

Handle HeldHandles::resolve(std::string_view word, Object object) const {
  if (!is_handle_name(word)) {
    if (const auto reserved = reserved_handle(word)) return *reserved;
    const auto number = parse_integer(word);
    if (!number || *number < 0) throw InputError(in_quotes(word) + " is not a handle");
    trace_limits::handle.check(static_cast<std::uint64_t>(*number));
    return as<Handle>(*number);
  }
  if (const auto found = names_.find({range_of(object), lower_case(word)}); found != names_.end()) return found->second;
  std::vector<std::string_view> known;
  for (const auto& [name, handle] : names_) {
    if (name.first == range_of(object)) known.emplace_back(name.second);
  }
  throw InputError("no earlier call of this process made " + in_quotes(word) + did_you_mean(word, known));
}

bool HeldHandles::knows(std::string_view name, Object object) const {
  return names_.contains({range_of(object), lower_case(name)});
}

Handle HeldHandles::unused(Object object) const {
  const Key first{range_of(object), first_number(range_of(object))};
  return held_.contains(first) ? spare_.lower_bound(first)->second : first.second;
}

Handle HeldHandles::never_used(Object object) const {
  const auto end = spare_.upper_bound({range_of(object), as<Handle>(INT32_MAX)});
  const bool has_any = end != spare_.begin() && std::prev(end)->first == range_of(object);
  return has_any ? std::prev(end)->second : first_number(range_of(object));
}

const Held* HeldHandles::find(Handle handle, Object object) const {
  const auto found = held_.find({range_of(object), handle});
  return found == held_.end() ? nullptr : &found->second;
}

std::vector<Handle> HeldHandles::select(Object object, std::size_t most, bool newest, bool (*fits)(const Held&)) const {
  std::vector<Handle> handles;
  auto first = by_age_.lower_bound({object, 0});
  auto last = by_age_.upper_bound({object, UINT64_MAX});
  while (first != last && handles.size() < most) {
    const Handle handle = newest ? (--last)->second : (first++)->second;
    if (fits == nullptr || fits(*find(handle, object))) handles.push_back(handle);
  }
  return handles;
}

void HeldHandles::hold(Handle handle, Held held) {
  const Object range = range_of(held.object);
  const bool real = handle >= first_number(range);
  if (real) release(handle, range);
  held.name = lower_case(held.name);
  if (!held.name.empty()) names_[{range, held.name}] = handle;
  if (!real) return;
  held.age = ++made_;
  by_age_[{held.object, held.age}] = handle;
  held_[{range, handle}] = std::move(held);
  spare_.erase({range, handle});
  if (const Key after{range, as<Handle>(raw(handle) + 1)}; !held_.contains(after)) spare_.insert(after);
}

void HeldHandles::release(Handle handle, Object object) {
  const auto found = held_.find({range_of(object), handle});
  if (found == held_.end()) return;
  const auto name = names_.find({range_of(object), found->second.name});
  if (name != names_.end() && name->second == handle) name->second = Handle::null;
  by_age_.erase({found->second.object, found->second.age});
  spare_.insert(found->first);
  held_.erase(found);
}

void HeldHandles::activate(Handle request) {
  if (const auto found = held_.find({Object::request, request}); found != held_.end()) found->second.active = true;
}

void HeldHandles::complete(Handle request) {
  const auto found = held_.find({Object::request, request});
  if (found != held_.end() && found->second.persistent) {
    found->second.active = false;
  } else {
    release(request, Object::request);
  }
}

}  // namespace mpirewind::text_format
