#include "models/library.hpp"

#include <gmock/gmock.h>

#include "models/fabric.hpp"
#include "models/limits.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

TEST(Libraries, AreRecognisedByTheirVersionOrHaveAStandIn) {
  const auto model_of = [](const char* version) {
    const Library library = library_for({.library = version});
    return library.name + (library.stands_in ? "?" : "");
  };
  EXPECT_EQ(model_of("Open MPI v4.1.4, package: Debian OpenMPI"), "openmpi-4.1");
  EXPECT_EQ(model_of("Open MPI v5.0.3"), "openmpi-5.0");
  EXPECT_EQ(model_of("Open MPI v6.0.0"), "openmpi-5.0?");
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

TEST(Libraries, AreChosenByTheLayerThatTheyNamed) {
  const auto model_of = [](const char* version, const char* name, const char* layer) {
    const Library library = library_for({.library = version, .settings = {{name, layer}}});
    return library.name + (library.stands_in ? "?" : "");
  };
  EXPECT_EQ(model_of("Open MPI v4.1.4", "MPI_LAYER", "ucx"), "openmpi-4.1-ucx");
  EXPECT_EQ(model_of("Open MPI v4.1.4", "OMPI_MCA_pml", "ucx"), "openmpi-4.1-ucx");
  EXPECT_EQ(model_of("Open MPI v4.1.4", "OMPI_MCA_pml", "^ucx"), "openmpi-4.1");
  EXPECT_EQ(model_of("Open MPI v5.0.7", "MPI_LAYER", "ob1"), "openmpi-5.0");
  EXPECT_EQ(model_of("Open MPI v6.0.0", "MPI_LAYER", "ucx"), "openmpi-5.0-ucx?");
  EXPECT_EQ(model_of("MPICH Version: 5.0.2", "MPI_LAYER", "shm+ucx"), "mpich-5.0-ucx");
  EXPECT_EQ(model_of("MPICH Version: 4.2.1", "MPI_LAYER", "ucx"), "mpich-4.2");
  EXPECT_EQ(model_of("MPICH Version: 4.3.0", "MPI_LAYER", "ucx"), "mpich-4.2?");
}

TEST(Libraries, KnowALimitOnlyIfTheRecordedOneNamedItAndItsLayer) {
  const auto on = [](const char* version, const char* name, const char* layer) {
    return library_for({.library = version, .settings = {{name, layer}, {"OMPI_MCA_btl_vader_eager_limit", "4096"}}});
  };
  const auto knows = [](const Library& library) {
    return library.channel(Transport::shared_memory).known_for_blocking;
  };
  const Library asked = on("Open MPI v4.1.4", "MPI_LAYER", "ob1");
  EXPECT_TRUE(knows(asked));
  EXPECT_FALSE(asked.channel(Transport::network).known_for_blocking);
  EXPECT_THAT(asked.notes, IsEmpty());
  EXPECT_FALSE(knows(on("Open MPI v4.1.4", "OMPI_MCA_pml", "ob1")));
  EXPECT_FALSE(knows(on("Open MPI v4.0.5", "MPI_LAYER", "ob1")));
  const Library unnamed_network =
      library_for({.library = "MPICH Version: 4.0.2", .settings = {{"MPI_LAYER", "ucx"}, {"UCX_RNDV_THRESH", "8K"}}});
  EXPECT_TRUE(knows(unnamed_network));
  EXPECT_FALSE(unnamed_network.channel(Transport::network).known_for_blocking);
  const Library other_layer = on("Open MPI v4.1.4", "MPI_LAYER", "psm2");
  EXPECT_FALSE(knows(other_layer));
  EXPECT_THAT(other_layer.notes, ElementsAre(HasSubstr("'psm2', which has no model")));
}

TEST(Libraries, TakeTheNetworkAndTheTagBoundThatTheyNamed) {
  const Library library = library_for({.library = "Open MPI v4.1.4",
                                       .settings = {{"MPI_LAYER", "ob1"},
                                                    {"MPI_TAG_UB", "524287"},
                                                    {"MPI_NETWORK", "openib"},
                                                    {"OMPI_MCA_btl_openib_eager_limit", "12288"}}});
  EXPECT_EQ(library.tag_bound, 524287);
  EXPECT_EQ(library.title_of(Transport::network), "openib");
  EXPECT_EQ(library.eager_limit(Transport::network), Bytes{12232});
}

TEST(Libraries, FollowBothThresholdsOfUcx) {
  const auto under = [](const char* all, const char* blocking) {
    return library_for(
        {.library = "Open MPI v4.1.4",
         .settings = {{"MPI_LAYER", "ucx"}, {"UCX_RNDV_THRESH", all}, {"UCX_RNDV_SEND_NBR_THRESH", blocking}}});
  };
  const Library usual = under("intra:auto,inter:auto", "256K");
  EXPECT_THAT(usual.notes, IsEmpty());
  EXPECT_EQ(usual.protocol(Transport::shared_memory, {8256}, Sending::blocking), Protocol::eager);
  EXPECT_EQ(usual.protocol(Transport::shared_memory, {8256}, Sending::nonblocking), Protocol::rendezvous);
  EXPECT_TRUE(usual.channel(Transport::network).known_for_blocking);
  EXPECT_FALSE(usual.channel(Transport::network).known_for_nonblocking);

  const Library mixed = under("intra:20000,auto", "50000");
  EXPECT_EQ(mixed.eager_limit(Transport::shared_memory), Bytes{19999});
  EXPECT_EQ(mixed.protocol(Transport::shared_memory, {19999}, Sending::nonblocking), Protocol::eager);
  EXPECT_EQ(mixed.eager_limit(Transport::network), Bytes{49999});
  EXPECT_EQ(under("inf", "256K").eager_limit(Transport::network), Bytes::unlimited());
  EXPECT_EQ(under("0", "256K").eager_limit(Transport::network), std::nullopt);
}

TEST(Libraries, SendNothingEagerlyThatTheReceiverFetches) {
  const Library library = library_for({.library = "MPICH Version: 5.0.2",
                                       .settings = {{"MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_CELL_SIZE", "32768"},
                                                    {"MPIR_CVAR_CH4_IPC_CMA_P2P_THRESHOLD", "8192"}}});
  EXPECT_EQ(library.eager_limit(Transport::self), Bytes{32688});
  EXPECT_EQ(library.eager_limit(Transport::shared_memory), Bytes{8191});
}

TEST(Libraries, QueueAsManySmallMessagesAsWasMeasured) {
  const auto fitting = [](const char* name, std::uint64_t size) {
    const EagerQueue queue = load_library(name).channel(Transport::shared_memory).queue;
    return queue.cells.value() / queue.cells_for({size});
  };
  EXPECT_EQ(fitting("openmpi-4.1", 8), 127);
  EXPECT_EQ(fitting("openmpi-4.1", 64), 42);
  EXPECT_EQ(fitting("openmpi-4.1", 128), 25);
  EXPECT_EQ(fitting("openmpi-5.0-ucx", 100'000), 19);
  EXPECT_EQ(fitting("mpich-5.0", 0), 64);
  EXPECT_EQ(fitting("mpich-5.0", 8000), 64);
  const Library lifted = parse_library("extends = 'mpich-5.0'\n[transport.shm.queue]\ncells = 'unlimited'", "my.toml");
  EXPECT_EQ(lifted.channel(Transport::shared_memory).queue.cells, std::nullopt);
}

TEST(Libraries, AreComparedOnOneLayerEach) {
  std::vector<std::string> names;
  for (const Library& library : libraries_to_compare(load_library("openmpi-4.1-ucx"), {}, {}))
    names.push_back(library.name);
  EXPECT_THAT(names,
              ElementsAre("openmpi-4.1-ucx", "intel-2021", "mpich-4.0", "mpich-4.2", "mpich-5.0", "openmpi-5.0"));
}

TEST(ModelFiles, ThatAreWrongOrIncompleteAreRefusedWithTheCause) {
  const auto library = [](const char* text) { return [=] { parse_library(text, "my.toml"); }; };
  const auto fabric = [](const char* text) { return [=] { parse_fabric(text, "my.toml"); }; };
  const auto says = [](const char* cause) { return ThrowsMessage<InputError>(HasSubstr(cause)); };
  EXPECT_THAT(library(""), says("my.toml: a library needs a line such as extends"));
  EXPECT_THAT(library("[transport.shm]\neager_limit = 1"), says("[transport.network]"));
  EXPECT_THAT(library("extends = 'smpi'\n[transport.shm]\neager_limt = 1"), says("did you mean 'eager_limit'"));
  EXPECT_THAT(library("extends = 'smpi'\n[transport.shm.queue]\ncell_size = 0"), says("at least one byte"));
  EXPECT_THAT(library("format = 2"), says("my.toml:1:"));
  EXPECT_THAT(fabric("# nothing"), says("describes no fabric"));
  EXPECT_THAT(fabric("[network]\nbandwidth = 'fast'"), says("my.toml:2: 'bandwidth' takes a rate"));
}

}  // namespace
}  // namespace mpirewind
