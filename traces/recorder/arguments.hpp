// Fills in a call as traces/semantics.hpp describes it. Arguments may be junk wherever MPI calls them insignificant,
// and a query about a bad handle aborts the job. So only significant ones are read, and the library is asked only about
// handles that it is known to have made.
#pragma once

#include "traces/recorder/state.hpp"

namespace mpirewind::recorder {

// Before the call. False if it is not to be recorded.
bool read_arguments(Invocation& call);
// After it succeeded; or after it was rejected or, being a poll, found nothing.
void read_results(Invocation& call);
void read_failure(Invocation& call, bool may_have_freed);
ErrorClass error_class_of(const Invocation& call, int code);

// point_to_point.cpp
// Has the library fill in our own statuses, for a program that ignores them.
void lend_statuses(Invocation& call);
// Whether the call has the same requests as last time. If not, none is left claimed.
bool reclaim_requests(Invocation& call);
void read_send(Invocation& call);
void read_receive(Invocation& call);
void read_message(Invocation& call);
void read_received(Invocation& call);
void read_requests(Invocation& call);
void read_completions(Invocation& call);
void settle_requests(Invocation& call, bool may_have_freed);
void bind_request(Invocation& call);

// partitions.cpp
void read_partitioned(Invocation& call);
void read_marked(Invocation& call);

// collectives.cpp
// The parameters of one half, and where they are logged.
struct CollectiveHalf {
  LoggedSide CallFields::*side;
  Role count, counts, displacements, type, types;
  CallList count_list, type_list;
};
inline constexpr CollectiveHalf sending{&CallFields::send,        Role::send_count,    Role::send_counts,
                                        Role::send_displacements, Role::send_type,     Role::send_types,
                                        CallList::send_counts,    CallList::send_types};
inline constexpr CollectiveHalf receiving{&CallFields::receive,        Role::receive_count,    Role::receive_counts,
                                          Role::receive_displacements, Role::receive_type,     Role::receive_types,
                                          CallList::receive_counts,    CallList::receive_types};
std::int64_t displacement_at(const Invocation& call, const CollectiveHalf& half, std::size_t member);
void read_collective(Invocation& call);

// communicators.cpp
CommInfo ask_about_comm(Word comm);
Handle find_comm(Word value, Object kind);
// The call's communicator. One that is null or unknown has no members.
CommInfo& comm_of(const Invocation& call);
// The members of the call's group, as ranks of its communicator or window.
void read_group(Invocation& call, CallList into);
// The groups of a call that takes no communicator, as ranks of the world.
void read_groups(Invocation& call);
// The world's, from the first session.
CommInfo ask_about_job(Word session);
void read_bridge(Invocation& call);
void read_made_comm(Invocation& call, Object kind);

// agreements.cpp
// The arguments of a collective that its members must pass alike, or that must fit those of the others.
void read_agreements(Invocation& call);

// windows.cpp
// False if the call is not to be recorded.
bool read_window_call(Invocation& call);
void read_window_memory(Invocation& call);
void follow_windows(const Invocation& call);

// datatypes.cpp
void list_predefined_types();
// Null if the type is not known.
TypeInfo* find_type_info(Word value);
LoggedTypeId find_type(Invocation& call, Word value);
// 0 for any other type.
std::int64_t size_of_predefined(Word value);
void read_made_type(Invocation& call);
void read_lent_types(Invocation& call);

// type_layouts.cpp
void read_layout(const Invocation& call, TypeInfo& made);

// traffic.cpp
// `source` and `tag` are those of the message that the call received, if it did.
void count_traffic(const CallFields& fixed, Rank source, Tag tag);
void count_request(const RequestInfo& request, const Status& status);
// Begins an era or writes a restart point, whichever is due.
void repeat_what_is_open();

// dynamic.cpp
void read_dynamic(Invocation& call);
void read_parent(Invocation& call);
Word port_value(const std::string& name);

// sessions.cpp
// Of the session, groups, communicator, window or file that were passed: null for the World Model, none if unknown.
Handle session_behind(const Invocation& call);
void open_session(Invocation& call);
void close_session(Invocation& call);
Origin& attached_buffer_of(const Invocation& call);

}  // namespace mpirewind::recorder
