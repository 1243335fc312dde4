#include "models/resources.hpp"

#include <gmock/gmock.h>

#include "models/library.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Resources, AWindowCostsACommunicatorIdUnderMpich) {
  const Supply ids = load_library("mpich-4.0").resources[Resource::communicators];
  Holdings held;
  held[Holding::communicator] = 3;
  held[Holding::window] = 2;
  held[Holding::request] = 100;
  EXPECT_EQ(ids.use(held), 5);
  EXPECT_EQ(ids.ceiling, 2046);
  EXPECT_THAT(ids.source, HasSubstr("measured"));
}

TEST(Resources, PortableHasNoCeilingAndNoDefect) {
  const Library portable = load_library("portable");
  for (std::size_t resource = 0; resource < resource_count; ++resource) {
    EXPECT_FALSE(portable.resources[as<Resource>(resource)].ceiling);
  }
  EXPECT_TRUE(portable.defects.empty());
}

TEST(Resources, EveryBuiltInCeilingAndDefectHasASource) {
  for (const std::string_view name : built_in_libraries()) {
    const Library library = load_library(std::string(name));
    for (std::size_t resource = 0; resource < resource_count; ++resource) {
      const Supply& supply = library.resources[as<Resource>(resource)];
      EXPECT_EQ(supply.ceiling.has_value(), !supply.source.empty()) << name;
    }
    for (const KnownDefect& defect : library.defects) {
      EXPECT_FALSE(defect.source.empty() || defect.versions.empty() || defect.workaround.empty()) << defect.name;
    }
  }
}

TEST(Resources, LimitsAreReadAsPeopleTypeThem) {
  ResourceModel model = load_library("mpich-4.0").resources;
  model.impose(" Unexpected_Bytes = 1 MB");
  model.impose("descriptors=1,024");
  model.impose("communicators=unlimited");
  EXPECT_EQ(model[Resource::unexpected_bytes].ceiling, 1'000'000);
  EXPECT_EQ(model[Resource::descriptors].ceiling, 1024);
  EXPECT_EQ(model[Resource::launcher_descriptors].ceiling, 1024);
  EXPECT_FALSE(model[Resource::communicators].ceiling);
}

TEST(Resources, ABadLimitIsRefusedWithItsCause) {
  const auto imposing = [](const char* limit) { return [limit] { ResourceModel().impose(limit); }; };
  EXPECT_THAT(imposing("descriptor=3"), ThrowsMessage<InputError>(HasSubstr("did you mean 'descriptors'")));
  EXPECT_THAT(imposing("descriptors"), ThrowsMessage<InputError>(HasSubstr("NAME=N")));
  EXPECT_THAT(imposing("descriptors=-1"), ThrowsMessage<InputError>(HasSubstr("whole number")));
  EXPECT_THAT(imposing("memory=lots"), ThrowsMessage<InputError>(HasSubstr("a size")));
}

TEST(Defects, AFileAmendsOrRemovesTheDefectsThatItInherits) {
  const Library mended = parse_library(R"(
    extends = "intel-2021"
    [[defect]]
    name = "hydra-keeps-descriptors"
    fixed = true
    [[defect]]
    name = "connect-cycles"
    trigger.after = 99)",
                                       "mine.toml");
  ASSERT_EQ(mended.defects.size(), 1);
  EXPECT_EQ(mended.defects[0].trigger.after, 99);
  EXPECT_TRUE(mended.defects[0].trigger.names(Function::Comm_accept));
}

TEST(Defects, AMistakeInATriggerNamesItsLine) {
  const auto parsing = [] { parse_library("[[defect]]\nname = 'x'\ntrigger.calls = ['MPI_Sned']", "mine.toml"); };
  EXPECT_THAT(parsing, ThrowsMessage<InputError>(HasSubstr("mine.toml:3: unknown call 'MPI_Sned'; did you mean")));
}

TEST(Defects, RecordedSettingsDecideWhetherATriggerApplies) {
  const Trigger trigger{.with = SettingIs{"FABRICS", "ofa"}, .unless = SettingIs{"CURE", "1"}};
  EXPECT_TRUE(trigger.allowed_by({}));
  EXPECT_TRUE(trigger.allowed_by({.settings = {{"FABRICS", "shm:OFA"}, {"CURE", "0"}}}));
  EXPECT_FALSE(trigger.allowed_by({.settings = {{"FABRICS", "shm:dapl"}}}));
  EXPECT_FALSE(trigger.allowed_by({.settings = {{"CURE", "yes"}}}));
}

}  // namespace
}  // namespace mpirewind
