#include "traces/formats/otf2/archive.hpp"

#include <otf2/otf2.h>

#include <array>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <span>

#include "traces/error.hpp"
#include "traces/files.hpp"
#include "traces/limits.hpp"

namespace mpirewind::otf2_format {
namespace {

namespace fs = std::filesystem;

// The library prints each error unless it is given someone to tell.
OTF2_ErrorCode keep_quiet(void* /*user*/, const char* /*file*/, std::uint64_t /*line*/, const char* /*function*/,
                          OTF2_ErrorCode error, const char* /*format*/, va_list /*arguments*/) {
  return error;
}

// What the library's callbacks work on. An exception must not pass through its C frames.
template <typename Target>
struct Guarded {
  Target* target = nullptr;
  std::exception_ptr failure;

  template <typename Work>
  static OTF2_CallbackCode run(void* self, const Work& work) {
    auto& guarded = *static_cast<Guarded*>(self);
    try {
      work(*guarded.target);
      return OTF2_CALLBACK_SUCCESS;
    } catch (...) {
      guarded.failure = std::current_exception();
      return OTF2_CALLBACK_INTERRUPT;
    }
  }

  void rethrow() const {
    if (failure) std::rethrow_exception(failure);
  }
};

template <typename Entry>
OTF2_CallbackCode define(void* self, std::map<Ref, Entry> Definitions::*table, Ref ref, Entry entry) {
  return Guarded<Definitions>::run(self, [&](Definitions& all) { (all.*table)[ref] = entry; });
}

OTF2_CallbackCode define_group(void* self, Ref ref, Ref /*name*/, OTF2_GroupType type, OTF2_Paradigm paradigm,
                               OTF2_GroupFlag flags, std::uint32_t size, const std::uint64_t* members) {
  return Guarded<Definitions>::run(self, [&](Definitions& all) {
    if (paradigm != OTF2_PARADIGM_MPI) return;
    trace_limits::processes.check(size);
    const std::span listed(members, size);
    if (type == OTF2_GROUP_TYPE_COMM_LOCATIONS) all.ranks.assign(listed.begin(), listed.end());
    if (type != OTF2_GROUP_TYPE_COMM_GROUP && type != OTF2_GROUP_TYPE_COMM_SELF) return;
    all.groups[ref] = {{listed.begin(), listed.end()},
                       type == OTF2_GROUP_TYPE_COMM_SELF,
                       (flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS) != 0};
  });
}

void set_callbacks(OTF2_GlobalDefReaderCallbacks* on) {
  using D = Definitions;
  OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(on, [](void* self, auto rate, auto first, auto, auto) {
    return Guarded<D>::run(self, [&](D& all) {
      all.ticks_a_second = rate;
      all.first_tick = first;
    });
  });
  OTF2_GlobalDefReaderCallbacks_SetStringCallback(on, [](void* self, Ref ref, const char* text) {
    return Guarded<D>::run(self, [&](D& all) { all.strings[ref] = text; });
  });
  OTF2_GlobalDefReaderCallbacks_SetRegionCallback(
      on, [](void* self, Ref ref, Ref name, auto, auto, auto, auto, auto, Ref file, auto, auto) {
        return define(self, &D::regions, ref, {name, file});
      });
  OTF2_GlobalDefReaderCallbacks_SetSourceCodeLocationCallback(on, [](void* self, Ref ref, Ref file, auto line) {
    return define(self, &D::source_lines, ref, {file, line});
  });
  OTF2_GlobalDefReaderCallbacks_SetCallingContextCallback(
      on, [](void* self, Ref ref, Ref region, Ref line, Ref caller) {
        return define(self, &D::contexts, ref, {region, line, caller});
      });
  OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback(
      on, [](void* self, Ref ref, Ref name, auto, auto) { return define(self, &D::node_names, ref, name); });
  OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(on, [](void* self, Ref ref, auto, auto, Ref node, auto) {
    return define(self, &D::nodes_of_processes, ref, node);
  });
  OTF2_GlobalDefReaderCallbacks_SetLocationCallback(
      on, [](void* self, auto ref, auto, auto type, auto events, Ref process) {
        return Guarded<D>::run(self, [&](D& all) {
          if (type == OTF2_LOCATION_TYPE_CPU_THREAD) all.locations[ref] = {process, events};
          trace_limits::threads.check(all.locations.size());
        });
      });
  OTF2_GlobalDefReaderCallbacks_SetGroupCallback(on, define_group);
  OTF2_GlobalDefReaderCallbacks_SetCommCallback(on, [](void* self, Ref ref, Ref name, Ref group, auto, auto) {
    return define(self, &D::comms, ref, {name, group});
  });
}

std::optional<Function> operation_of(OTF2_CollectiveOp operation) {
  using enum Function;
  constexpr std::array functions{
      Barrier,   Bcast,     Gather,    Gatherv, Scatter,        Scatterv, Allgather, Allgatherv,          Alltoall,
      Alltoallv, Alltoallw, Allreduce, Reduce,  Reduce_scatter, Scan,     Exscan,    Reduce_scatter_block};
  static_assert(functions.size() == OTF2_COLLECTIVE_OP_CREATE_HANDLE);
  return operation < functions.size() ? std::optional(functions.at(operation)) : std::nullopt;
}

using Visit = const std::function<void(const Record&)>;

// Gives a callback for events whose own fields `fill` copies into a record.
template <RecordKind kind, auto fill, typename... Fields>
OTF2_CallbackCode on_event(OTF2_LocationRef /*location*/, OTF2_TimeStamp tick, std::uint64_t /*position*/, void* self,
                           OTF2_AttributeList* /*attributes*/, Fields... fields) {
  Record record{.kind = kind, .tick = tick};
  fill(record, fields...);
  return Guarded<Visit>::run(self, [&](Visit& visit) { visit(record); });
}

void fill_region(Record& record, Ref region) { record.region = region; }
void fill_context(Record& record, Ref context) { record.context = context; }
void fill_unwound(Record& record, Ref context, std::uint32_t /*distance*/) { record.context = context; }
void fill_request(Record& record, std::uint64_t request) { record.request = request; }

void fill_message(Record& record, std::uint32_t peer, Ref comm, std::uint32_t tag, std::uint64_t size) {
  record.peer = peer;
  record.comm = comm;
  record.tag = tag;
  record.sent = record.received = {size};
}

void fill_transfer(Record& record, std::uint32_t peer, Ref comm, std::uint32_t tag, std::uint64_t size,
                   std::uint64_t request) {
  fill_message(record, peer, comm, tag, size);
  record.request = request;
}

void fill_collective(Record& record, OTF2_CollectiveOp operation, Ref comm, std::uint32_t root, std::uint64_t sent,
                     std::uint64_t received) {
  record.operation = operation_of(operation);
  record.comm = comm;
  record.peer = root;
  record.sent = {sent};
  record.received = {received};
}

void fill_nonblocking(Record& record, OTF2_CollectiveOp operation, Ref comm, std::uint32_t root, std::uint64_t sent,
                      std::uint64_t received, std::uint64_t request) {
  fill_collective(record, operation, comm, root, sent, received);
  record.request = request;
}

void fill_switch(Record& record, OTF2_MeasurementMode mode) {
  if (mode == OTF2_MEASUREMENT_ON) record.kind = RecordKind::measurement_on;
}

void set_callbacks(OTF2_EvtReaderCallbacks* on) {
  using enum RecordKind;
  OTF2_EvtReaderCallbacks_SetEnterCallback(on, on_event<enter, fill_region>);
  OTF2_EvtReaderCallbacks_SetLeaveCallback(on, on_event<leave, fill_region>);
  OTF2_EvtReaderCallbacks_SetCallingContextEnterCallback(on, on_event<enter, fill_unwound>);
  OTF2_EvtReaderCallbacks_SetCallingContextLeaveCallback(on, on_event<leave, fill_context>);
  OTF2_EvtReaderCallbacks_SetMpiSendCallback(on, on_event<send, fill_message>);
  OTF2_EvtReaderCallbacks_SetMpiRecvCallback(on, on_event<receive, fill_message>);
  OTF2_EvtReaderCallbacks_SetMpiCollectiveEndCallback(on, on_event<collective, fill_collective>);
  OTF2_EvtReaderCallbacks_SetMpiIsendCallback(on, on_event<send_started, fill_transfer>);
  OTF2_EvtReaderCallbacks_SetMpiIrecvRequestCallback(on, on_event<receive_started, fill_request>);
  OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveRequestCallback(on, on_event<collective_started, fill_request>);
  OTF2_EvtReaderCallbacks_SetMpiIsendCompleteCallback(on, on_event<send_completed, fill_request>);
  OTF2_EvtReaderCallbacks_SetMpiIrecvCallback(on, on_event<receive_completed, fill_transfer>);
  OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveCompleteCallback(on,
                                                                   on_event<collective_completed, fill_nonblocking>);
  OTF2_EvtReaderCallbacks_SetMpiRequestTestCallback(on, on_event<tested, fill_request>);
  OTF2_EvtReaderCallbacks_SetMpiRequestCancelledCallback(on, on_event<cancelled, fill_request>);
  OTF2_EvtReaderCallbacks_SetMeasurementOnOffCallback(on, on_event<measurement_off, fill_switch>);
}

// The library reads on past the end of a file that was cut short, through whatever its memory held before. So a file
// counts only if it has its end mark, and then for at most one record a byte.
std::uint64_t records_max(const fs::path& file) {
  constexpr std::array<char, 2> end_mark{2, 1};
  std::array<char, 2> ending{};
  if (std::error_code absent; !is_regular_file(file, absent)) return 0;
  note_input(file);
  std::ifstream in(file, std::ios::binary);
  in.seekg(-std::ssize(ending), std::ios::end).read(ending.data(), ending.size());
  return in && ending == end_mark ? static_cast<std::uint64_t>(in.tellg()) : 0;
}

}  // namespace

const std::string& Definitions::text(Ref string) const {
  static const std::string none;
  const auto found = strings.find(string);
  return found == strings.end() ? none : found->second;
}

Archive::Archive(const fs::path& anchor)
    : folder_(fs::path(anchor).replace_extension()),
      reader_(nullptr, [](OTF2_Reader* reader) { OTF2_Reader_Close(reader); }) {
  if (anchor.extension() != ".otf2") throw InputError("an OTF2 anchor file must keep its name, which ends in .otf2");
  OTF2_Error_RegisterCallback(keep_quiet, nullptr);
  reader_.reset(OTF2_Reader_Open(anchor.c_str()));
  if (!reader_) throw InputError("this OTF2 anchor file is damaged, or from an OTF2 newer than " OTF2_VERSION);
  OTF2_Reader_SetSerialCollectiveCallbacks(reader_.get());
  char* creator = nullptr;
  OTF2_Reader_GetCreator(reader_.get(), &creator);
  const std::unique_ptr<char, void (*)(void*)> owned(creator, std::free);
  definitions_.creator = owned ? creator : "";
  read_definitions();
  for (const auto& [location, about] : definitions_.locations) OTF2_Reader_SelectLocation(reader_.get(), location);
  OTF2_Reader_OpenDefFiles(reader_.get());
  OTF2_Reader_OpenEvtFiles(reader_.get());
}

void Archive::read_definitions() {
  const fs::path file = fs::path(folder_).concat(".def");
  std::error_code absent;
  OTF2_GlobalDefReader* const reader =
      is_regular_file(file, absent) ? OTF2_Reader_GetGlobalDefReader(reader_.get()) : nullptr;
  if (reader == nullptr) throw InputError("its definitions, " + file.filename().string() + ", are missing or damaged");
  const std::unique_ptr<OTF2_GlobalDefReaderCallbacks, void (*)(OTF2_GlobalDefReaderCallbacks*)> callbacks(
      OTF2_GlobalDefReaderCallbacks_New(), OTF2_GlobalDefReaderCallbacks_Delete);
  set_callbacks(callbacks.get());
  Guarded<Definitions> guarded{&definitions_};
  OTF2_Reader_RegisterGlobalDefCallbacks(reader_.get(), reader, callbacks.get(), &guarded);
  std::uint64_t read = 0;
  const OTF2_ErrorCode status = OTF2_Reader_ReadGlobalDefinitions(reader_.get(), reader, records_max(file), &read);
  guarded.rethrow();
  std::uint64_t written = 0;
  OTF2_Reader_GetNumberOfGlobalDefinitions(reader_.get(), &written);
  if (status != OTF2_SUCCESS || read == records_max(file) || read != written)
    throw InputError("its definitions, " + file.filename().string() + ", are cut short or damaged");
  OTF2_Reader_CloseGlobalDefReader(reader_.get(), reader);
}

// They map the numbers in a thread's events to those of the archive. A thread need not have any.
bool Archive::read_local_definitions(LocationRef location) {
  const fs::path file = folder_ / (std::to_string(location) + ".def");
  const std::uint64_t most = records_max(file);
  if (most == 0) return !exists(file) && !definitions_.from_score_p();
  OTF2_DefReader* const reader = OTF2_Reader_GetDefReader(reader_.get(), location);
  if (reader == nullptr) return false;
  std::uint64_t read = 0;
  const OTF2_ErrorCode status = OTF2_Reader_ReadLocalDefinitions(reader_.get(), reader, most, &read);
  OTF2_Reader_CloseDefReader(reader_.get(), reader);
  return status == OTF2_SUCCESS && read < most;
}

bool Archive::read_events(LocationRef location, const std::function<void(const Record&)>& visit) {
  const auto defined = definitions_.locations.find(location);
  const std::uint64_t most = records_max(folder_ / (std::to_string(location) + ".evt"));
  if (defined == definitions_.locations.end() || most == 0 || !read_local_definitions(location)) return false;
  OTF2_EvtReader* const reader = OTF2_Reader_GetEvtReader(reader_.get(), location);
  if (reader == nullptr) return false;
  const std::unique_ptr<OTF2_EvtReaderCallbacks, void (*)(OTF2_EvtReaderCallbacks*)> callbacks(
      OTF2_EvtReaderCallbacks_New(), OTF2_EvtReaderCallbacks_Delete);
  set_callbacks(callbacks.get());
  Guarded<Visit> guarded{&visit};
  OTF2_Reader_RegisterEvtCallbacks(reader_.get(), reader, callbacks.get(), &guarded);
  std::uint64_t read = 0;
  const OTF2_ErrorCode status = OTF2_Reader_ReadLocalEvents(reader_.get(), reader, most, &read);
  OTF2_Reader_CloseEvtReader(reader_.get(), reader);
  guarded.rethrow();
  // EZTrace states too few events, so only a shortfall says anything.
  return status == OTF2_SUCCESS && read < most && read >= defined->second.events;
}

}  // namespace mpirewind::otf2_format
