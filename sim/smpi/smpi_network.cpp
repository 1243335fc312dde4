// Moves messages through SMPI. Each lane is an actor that sleeps until transfers are queued for it, posts an
// MPI_Issend or an MPI_Irecv for each, and never blocks in MPI. Both halves of a transfer are queued at once and on one
// tag, so they match at once. The arrival is reported by SMPI's callback for copying the data, which is handed the
// send buffer: that is the transfer's record, and no payload exists.
#include <smpi/smpi.h>
#include <xbt/log.h>

#include <simgrid/kernel/Timer.hpp>
#include <simgrid/s4u/Actor.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Semaphore.hpp>
#include <xbt/config.hpp>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <deque>

#include "sim/run/timed/network.hpp"
#include "sim/smpi/platform.hpp"
#include "sim/smpi/releases.hpp"
#include "traces/error.hpp"

// SMPI times the code between MPI calls through these. There is none here, and reading the clock is a tenth of the
// work.
void smpi_bench_begin() {}
void smpi_bench_end() {}

namespace mpirewind {
namespace {

namespace s4u = simgrid::s4u;

constexpr const char* instance_name = "replay";
// Each guarded stack takes two of the 65,530 mappings that Linux allows a process.
constexpr std::size_t guarded_stacks_max = 16384;

// SimGrid goes through all that an actor has under way whenever one of them starts or ends.
constexpr std::size_t busy_from = 16;

// MPI counts in ints, and with a derived type SMPI would read the buffer. So a large message is made of the largest
// basic type, and one that is larger still goes in pieces, one after another.
constexpr std::uint64_t wide_element_bytes = 32;
constexpr Bytes piece_max{wide_element_bytes * INT_MAX};

struct Carriage {
  std::uint32_t number = 0;
  Lane from{};
  Lane to{};
  Bytes left;  // after the piece that is under way
  int count = 0;
  MPI_Datatype type = nullptr;
  MPI_Request send = MPI_REQUEST_NULL;
  MPI_Request receive = MPI_REQUEST_NULL;
};

struct Half {
  Carriage* carriage;
  bool sends;
};

struct LaneState {
  s4u::SemaphorePtr bell = s4u::Semaphore::create(0);
  std::uint32_t host = 0;
  std::size_t under_way = 0;
  bool woken = false;
  std::vector<Half> to_post;
  std::vector<MPI_Request> to_free;  // they have arrived
};

struct HostLanes {
  std::vector<Lane> all;
  std::size_t stand_in = 0;  // for a busy one
};

// Thrown through the engine's loop, which has no other way to be stopped.
struct Stop {
  bool asked;
};

class SmpiNetwork final : public Network {
 public:
  explicit SmpiNetwork(const NetworkPlan& plan)
      : engine_(start_engine(plan)), lanes_(plan.lane_hosts.size()), hosts_(plan.hosts.size()) {
    const std::vector<s4u::Host*> hosts = make_platform(*engine_, plan);
    SMPI_init();
    SMPI_app_instance_register(instance_name, nullptr, static_cast<int>(lanes_.size()));
    smpi_comm_set_copy_data_callback(
        [](auto /*activity*/, void* buffer, std::size_t /*size*/) { instance->land(*static_cast<Carriage*>(buffer)); });
    s4u::Engine::on_deadlock_cb([] { throw Stop{false}; });
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
      hosts_[lanes_[lane].host = plan.lane_hosts[lane]].all.push_back(as<Lane>(lane));
      const s4u::ActorPtr actor =
          any_simgrid::add_actor("lane", hosts[plan.lane_hosts[lane]], [this, lane] { serve(lanes_[lane]); });
      actor->set_property("instance_id", instance_name);
      actor->set_property("rank", std::to_string(lane));
    }
    instance = this;
  }

  bool run(Listener& listener) override {
    listener_ = &listener;
    // Timers run once all actors are asleep, so every lane has been through MPI_Init by then.
    simgrid::kernel::timer::Timer::set(0, [this] { go_on_if(listener_->started()); });
    try {
      engine_->run();
    } catch (const Stop& stop) {
      return stop.asked;
    }
    return false;
  }

  double seconds() const override { return s4u::Engine::get_clock(); }

  void transfer(Lane from, Lane to, Bytes size, std::uint32_t number) override {
    if (spare_.empty()) spare_.push_back(&carriages_.emplace_back());
    Carriage& carriage = *spare_.back();
    spare_.pop_back();
    // An empty message would not fire the callback.
    carriage = {number, occupy(from), occupy(to), std::max(size, Bytes{1})};
    queue_piece(carriage);
  }

  void set_timer(Duration delay, std::uint32_t number) override {
    simgrid::kernel::timer::Timer::set(s4u::Engine::get_clock() + std::chrono::duration<double>(delay).count(),
                                       [this, number] { go_on_if(listener_->rang(number)); });
  }

 private:
  static s4u::Engine* start_engine(const NetworkPlan& plan) {
    // SimGrid would exit on Ctrl-C. The parent gets it too, and asks this process for its result so far.
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupt, nullptr);
    smpi_init_options();
    auto* engine = new s4u::Engine("mpirewind");
    xbt_log_control_set("root.thresh:critical root.fmt:%m%n");
    // As a default, so that a platform file may set its own. SimGrid heeds it only if some model is named outright.
    simgrid::config::set_default<std::string>("network/model", "SMPI");
    for (const char* option : {"cpu/model:Cas01", "smpi/simulate-computation:no", "smpi/host-speed:1Gf"}) {
      s4u::Engine::set_config(option);
    }
    s4u::Engine::set_config(std::string(any_simgrid::time_precision_option) + ":1e-9");
    const bool guarded = plan.lane_hosts.size() <= guarded_stacks_max;
    s4u::Engine::set_config(guarded ? "contexts/stack-size:128" : "contexts/stack-size:24");
    if (!guarded) s4u::Engine::set_config("contexts/guard-size:0");
    return engine;
  }

  static void go_on_if(bool wanted) {
    if (!wanted) throw Stop{true};
  }

  Lane occupy(Lane lane) {
    const auto is_busy = [this](Lane one) { return lanes_[index(one)].under_way >= busy_from; };
    if (is_busy(lane)) {
      auto& [all, stand_in] = hosts_[lanes_[index(lane)].host];
      if (is_busy(all[stand_in])) stand_in = (stand_in + 1) % all.size();
      lane = all[stand_in];
    }
    ++lanes_[index(lane)].under_way;
    return lane;
  }

  void queue_piece(Carriage& carriage) {
    const Bytes piece = std::min(carriage.left, piece_max);
    const bool wide = piece.count > INT_MAX;
    carriage.left -= piece;
    carriage.count = static_cast<int>(wide ? piece.count / wide_element_bytes : piece.count);
    carriage.type = wide ? MPI_C_LONG_DOUBLE_COMPLEX : MPI_BYTE;
    queue(lanes_[index(carriage.to)], {&carriage, false});
    queue(lanes_[index(carriage.from)], {&carriage, true});
  }

  static void queue(LaneState& lane, Half half) {
    lane.to_post.push_back(half);
    if (!std::exchange(lane.woken, true)) lane.bell->release();
  }

  void land(Carriage& carriage) {
    lanes_[index(carriage.from)].to_free.push_back(carriage.send);
    lanes_[index(carriage.to)].to_free.push_back(carriage.receive);
    if (carriage.left != Bytes{}) {
      queue_piece(carriage);
      return;
    }
    for (const Lane lane : {carriage.from, carriage.to}) --lanes_[index(lane)].under_way;
    spare_.push_back(&carriage);
    go_on_if(listener_->arrived(carriage.number));
  }

  static void post(Half half) {
    Carriage& carriage = *half.carriage;
    const int status = half.sends ? MPI_Issend(&carriage, carriage.count, carriage.type, static_cast<int>(carriage.to),
                                               0, MPI_COMM_WORLD, &carriage.send)
                                  : MPI_Irecv(&carriage, carriage.count, carriage.type, static_cast<int>(carriage.from),
                                              0, MPI_COMM_WORLD, &carriage.receive);
    ensure(status == MPI_SUCCESS, "SMPI takes every transfer");
  }

  [[noreturn]] static void serve(LaneState& lane) {
    MPI_Init(nullptr, nullptr);
    while (true) {
      lane.bell->acquire();
      // Each MPI call yields to the engine, which may lengthen these lists meanwhile.
      // NOLINTBEGIN(modernize-loop-convert)
      for (std::size_t next = 0; next < lane.to_free.size(); ++next) {
        MPI_Request request = lane.to_free[next];
        MPI_Wait(&request, MPI_STATUS_IGNORE);
      }
      lane.to_free.clear();
      for (std::size_t next = 0; next < lane.to_post.size(); ++next) post(lane.to_post[next]);
      // NOLINTEND(modernize-loop-convert)
      lane.to_post.clear();
      lane.woken = false;
    }
  }

  // SMPI's callback takes no argument of ours.
  static inline SmpiNetwork* instance = nullptr;

  s4u::Engine* engine_;
  std::vector<LaneState> lanes_;
  std::vector<HostLanes> hosts_;
  std::deque<Carriage> carriages_;
  std::vector<Carriage*> spare_;
  Listener* listener_ = nullptr;
};

}  // namespace
}  // namespace mpirewind

mpirewind::Network* mpirewind_open_smpi(const mpirewind::NetworkPlan& plan) { return new mpirewind::SmpiNetwork(plan); }
