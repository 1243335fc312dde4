#include "tests/traces/otf2_script.hpp"

#include <otf2/otf2.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <sstream>

namespace mpirewind {
namespace {

class ScriptWriter {
 public:
  ScriptWriter(OTF2_EvtWriter* writer, std::vector<std::string>& regions) : writer_(writer), regions_(&regions) {}

  std::uint64_t write(const std::string& script) {
    std::istringstream statements(script);
    for (std::string statement; std::getline(statements, statement, ';');) {
      std::istringstream words(statement);
      std::string name;
      words >> name;
      const char sign = name.front();
      const std::uint32_t region = region_named(sign == '+' || sign == '-' ? name.substr(1) : name);
      if (sign != '-') OTF2_EvtWriter_Enter(writer_, nullptr, tick_++, region);
      for (std::string word; words >> word; words.clear())
        write_record(word, {std::istream_iterator<std::uint32_t>(words), {}});
      if (sign != '+') OTF2_EvtWriter_Leave(writer_, nullptr, tick_++, region);
    }
    return tick_;
  }

 private:
  std::uint32_t region_named(const std::string& name) {
    if (std::ranges::count(*regions_, name) == 0) regions_->push_back(name);
    return static_cast<std::uint32_t>(std::ranges::find(*regions_, name) - regions_->begin());
  }

  void write_record(const std::string& word, const std::vector<std::uint32_t>& n) {
    const std::uint64_t tick = tick_++;
    if (word == "send") OTF2_EvtWriter_MpiSend(writer_, nullptr, tick, n[0], n[1], n[2], n[3]);
    if (word == "recv") OTF2_EvtWriter_MpiRecv(writer_, nullptr, tick, n[0], n[1], n[2], n[3]);
    if (word == "isend") OTF2_EvtWriter_MpiIsend(writer_, nullptr, tick, n[0], n[1], n[2], n[3], n[4]);
    if (word == "irecv") OTF2_EvtWriter_MpiIrecv(writer_, nullptr, tick, n[0], n[1], n[2], n[3], n[4]);
    if (word == "posted") OTF2_EvtWriter_MpiIrecvRequest(writer_, nullptr, tick, n[0]);
    if (word == "sent") OTF2_EvtWriter_MpiIsendComplete(writer_, nullptr, tick, n[0]);
    if (word == "tested") OTF2_EvtWriter_MpiRequestTest(writer_, nullptr, tick, n[0]);
    if (word == "cancelled") OTF2_EvtWriter_MpiRequestCancelled(writer_, nullptr, tick, n[0]);
    if (word == "off") OTF2_EvtWriter_MeasurementOnOff(writer_, nullptr, tick, OTF2_MEASUREMENT_OFF);
    if (word == "on") OTF2_EvtWriter_MeasurementOnOff(writer_, nullptr, tick, OTF2_MEASUREMENT_ON);
    if (word == "coll") {
      OTF2_EvtWriter_MpiCollectiveEnd(writer_, nullptr, tick, static_cast<OTF2_CollectiveOp>(n[0]), n[1], n[2], n[3],
                                      n[4]);
    }
  }

  OTF2_EvtWriter* writer_;
  std::vector<std::string>* regions_;
  std::uint64_t tick_ = 0;
};

void write_otf2_definitions(OTF2_GlobalDefWriter* out, const std::vector<std::string>& regions,
                            const std::vector<std::uint64_t>& events) {
  OTF2_GlobalDefWriter_WriteClockProperties(out, 1'000'000, 0, 0, OTF2_UNDEFINED_TIMESTAMP);
  std::uint32_t strings = 0;
  const auto text = [&](const std::string& value) {
    OTF2_GlobalDefWriter_WriteString(out, strings, value.c_str());
    return strings++;
  };
  const std::uint32_t none = text("");
  OTF2_GlobalDefWriter_WriteSystemTreeNode(out, 0, text("node7"), none, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
  for (std::uint32_t region = 0; region < regions.size(); ++region) {
    OTF2_GlobalDefWriter_WriteRegion(out, region, text(regions[region]), none, none, OTF2_REGION_ROLE_FUNCTION,
                                     OTF2_PARADIGM_USER, OTF2_REGION_FLAG_NONE, none, 0, 0);
  }
  const auto size = static_cast<std::uint32_t>(events.size());
  for (std::uint32_t rank = 0; rank < size; ++rank) {
    OTF2_GlobalDefWriter_WriteLocationGroup(out, rank, none, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0,
                                            OTF2_UNDEFINED_LOCATION_GROUP);
    OTF2_GlobalDefWriter_WriteLocation(out, rank, none, OTF2_LOCATION_TYPE_CPU_THREAD, events[rank], rank);
  }
  std::vector<std::uint64_t> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  const auto group = [&](std::uint32_t id, OTF2_GroupType type, std::uint32_t members) {
    OTF2_GlobalDefWriter_WriteGroup(out, id, none, type, OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE, members,
                                    ranks.data());
  };
  group(0, OTF2_GROUP_TYPE_COMM_LOCATIONS, size);
  group(1, OTF2_GROUP_TYPE_COMM_GROUP, size);
  OTF2_GlobalDefWriter_WriteComm(out, 0, text("MPI_COMM_WORLD"), 1, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
  if (size < 3) return;
  std::ranges::reverse(ranks);
  group(2, OTF2_GROUP_TYPE_COMM_GROUP, 2);
  OTF2_GlobalDefWriter_WriteComm(out, 1, none, 2, 0, OTF2_COMM_FLAG_NONE);
}

}  // namespace

std::filesystem::path write_otf2(const std::filesystem::path& folder, const std::vector<std::string>& scripts,
                                 const std::string& creator) {
  remove_all(folder);
  OTF2_Archive* const archive = OTF2_Archive_Open(folder.c_str(), "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                                                  OTF2_CHUNK_SIZE_MIN, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
  const OTF2_FlushCallbacks flushing{[](auto...) -> OTF2_FlushType { return OTF2_FLUSH; }, nullptr};
  OTF2_Archive_SetFlushCallbacks(archive, &flushing, nullptr);
  OTF2_Archive_SetSerialCollectiveCallbacks(archive);
  OTF2_Archive_SetCreator(archive, creator.c_str());
  OTF2_Archive_OpenEvtFiles(archive);
  OTF2_Archive_OpenDefFiles(archive);
  std::vector<std::string> regions;
  std::vector<std::uint64_t> events;
  for (const std::string& script : scripts) {
    OTF2_Archive_CloseDefWriter(archive, OTF2_Archive_GetDefWriter(archive, events.size()));
    OTF2_EvtWriter* const writer = OTF2_Archive_GetEvtWriter(archive, events.size());
    events.push_back(ScriptWriter(writer, regions).write(script));
    OTF2_Archive_CloseEvtWriter(archive, writer);
  }
  OTF2_Archive_CloseDefFiles(archive);
  OTF2_Archive_CloseEvtFiles(archive);
  write_otf2_definitions(OTF2_Archive_GetGlobalDefWriter(archive), regions, events);
  OTF2_Archive_Close(archive);
  return folder / "traces.otf2";
}

}  // namespace mpirewind
