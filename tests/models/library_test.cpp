#include "models/library.hpp"

#include <gmock/gmock.h>

#include "models/fabric.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Libraries, AreRecognisedByTheirVersionOrHaveAStandIn) {
  const auto model_of = [](const char* version) {
    const Library library = library_for({.library = version});
    return library.name + (library.stands_in ? "?" : "");
  };
  EXPECT_EQ(model_of("Open MPI v4.1.4, package: Debian OpenMPI"), "openmpi-4.1");
  EXPECT_EQ(model_of("Open MPI v5.0.3"), "openmpi-4.1?");
  EXPECT_EQ(model_of("MPICH Version:\t4.0.2"), "mpich-4.0");
  EXPECT_EQ(model_of("Intel(R) MPI Library 2021.17 for Linux* OS"), "intel-2021");
  EXPECT_EQ(model_of("MPI VERSION    : CRAY MPICH version 8.1.28"), "slingshot");
  EXPECT_EQ(model_of("Homemade MPI 1.0"), "smpi?");
}

TEST(Libraries, FollowTheRecordedSettings) {
  const auto under = [](const char* name, const char* value) {
    return library_for({.library = "Open MPI v4.1.4", .settings = {{name, value}}});
  };
  EXPECT_EQ(under("OMPI_MCA_btl_vader_eager_limit", "8k").eager_limit(Transport::shared_memory), Bytes{8136});
  const Library tcp_alone = under("OMPI_MCA_btl", "^vader");
  EXPECT_EQ(tcp_alone.eager_limit(Transport::shared_memory), Bytes{65480});
  EXPECT_THAT(tcp_alone.notes, Contains(HasSubstr("turns shared memory off")));
}

TEST(ModelFiles, ThatAreWrongOrIncompleteAreRefusedWithTheCause) {
  const auto library = [](const char* text) { return [=] { parse_library(text, "my.toml"); }; };
  const auto fabric = [](const char* text) { return [=] { parse_fabric(text, "my.toml"); }; };
  const auto says = [](const char* cause) { return ThrowsMessage<InputError>(HasSubstr(cause)); };
  EXPECT_THAT(library(""), says("my.toml: a library needs a line such as extends"));
  EXPECT_THAT(library("[transport.shm]\neager_limit = 1"), says("[transport.network]"));
  EXPECT_THAT(library("extends = 'smpi'\n[transport.shm]\neager_limt = 1"), says("did you mean 'eager_limit'"));
  EXPECT_THAT(library("format = 2"), says("my.toml:1:"));
  EXPECT_THAT(fabric("# nothing"), says("describes no fabric"));
  EXPECT_THAT(fabric("[network]\nbandwidth = 'fast'"), says("my.toml:2: 'bandwidth' takes a rate"));
}

}  // namespace
}  // namespace mpirewind
