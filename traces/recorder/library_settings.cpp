#include "traces/recorder/library_settings.hpp"

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

// From the end of the first `start` to the end of that line, without the blanks before it.
std::string_view rest_of_line(std::string_view text, std::string_view start) {
  const std::size_t found = text.find(start);
  if (found == std::string_view::npos) return {};
  text.remove_prefix(std::min(text.find_first_not_of(" \t", found + start.size()), text.size()));
  return text.substr(0, text.find('\n'));
}

// UCX reads its variables and files once more, as it did for the MPI library, which gave it this prefix.
void ask_ucx(const char* prefix, LoggedSettings& settings) {
  constexpr int values_only = 1;  // UCS_CONFIG_PRINT_CONFIG
  void* config = nullptr;
  if (static_cast<std::int8_t>(ask<"ucp_config_read">(prefix, 0, &config)) != 0) return;
  char* text = nullptr;
  std::size_t size = 0;
  if (std::FILE* stream = open_memstream(&text, &size)) {
    ask<"ucp_config_print">(config, stream, "", values_only);
    std::fclose(stream);
    for (const std::string name : {"UCX_TLS", "UCX_RNDV_THRESH", "UCX_RNDV_SEND_NBR_THRESH"}) {
      const std::string_view value = rest_of_line({text, size}, name + '=');
      if (!value.empty()) settings.emplace_back(name, value);
    }
    std::free(text);
  }
  ask<"ucp_config_release">(config);
}

// In Open MPI, MPI_T_init_thread changes the job's thread level, and before version 5 it loads every component. So the
// variables are read from the registry behind MPI_T. Those of a component that was not chosen are gone from it.
template <typename Value>
std::optional<Value> mca_variable(const std::string& name) {
  int number = 0;
  const Value* value = nullptr;
  if (ask<"mca_base_var_find_by_name">(name.c_str(), &number) != 0) return std::nullopt;
  if (ask<"mca_base_var_get_value">(number, &value, 0, 0) != 0 || value == nullptr) return std::nullopt;
  return *value;
}

// Of these transports, the one that ob1 would send over, and its limit. Empty if none is in use.
std::string ask_btls(std::initializer_list<std::string> names, LoggedSettings& settings) {
  constexpr unsigned can_send = 1;  // MCA_BTL_FLAGS_SEND
  std::string best;
  std::optional<unsigned> highest;
  for (const std::string& name : names) {
    const auto exclusivity = mca_variable<unsigned>("btl_" + name + "_exclusivity");
    if ((mca_variable<unsigned>("btl_" + name + "_flags").value_or(0) & can_send) == 0 || exclusivity <= highest)
      continue;
    best = name;
    highest = exclusivity;
  }
  const std::string variable = "btl_" + best + "_eager_limit";
  if (const auto limit = mca_variable<std::size_t>(variable))
    settings.emplace_back("OMPI_MCA_" + variable, std::to_string(*limit));
  return best;
}

// How every component begins, in version 2.1 of the architecture (opal/mca/mca.h).
struct McaComponent {
  std::array<int, 3> version;
  std::array<char, 16> project;
  std::array<int, 3> project_version;
  std::array<char, 32> framework;
  std::array<int, 3> framework_version;
  std::array<char, 64> name;
};

std::string open_mpi_layer() {
  const auto* chosen = static_cast<const McaComponent*>(find_real("mca_pml_base_selected_component"));
  if (chosen == nullptr || chosen->version[0] != 2 || chosen->version[1] != 1) return {};
  std::string name(chosen->name.begin(), std::ranges::find(chosen->name, '\0'));
  if (name != "cm") return name;
  // That one only hands over to another.
  std::vector<std::string> inner{"ofi", "portals4", "psm", "psm2"};
  std::erase_if(inner, [](const std::string& one) { return !mca_variable<int>("mtl_" + one + "_priority"); });
  return inner.size() == 1 ? inner[0] : name;
}

void ask_open_mpi(LoggedSettings& settings) {
  const std::string layer = open_mpi_layer();
  if (!layer.empty()) settings.emplace_back(answer::layer, layer);
  if (layer == "ucx") ask_ucx("MPI", settings);
  if (layer != "ob1") return;
  if (const char* list = mca_variable<const char*>("btl").value_or(nullptr); list != nullptr && *list != '\0')
    settings.emplace_back("OMPI_MCA_btl", list);
  ask_btls({"self"}, settings);
  ask_btls({"sm", "vader", "smcuda"}, settings);
  const std::string network = ask_btls({"tcp", "ofi", "openib", "portals4", "uct", "ugni", "usnic"}, settings);
  if (!network.empty()) settings.emplace_back(answer::network, network);
}

// The last MPI_T_finalize destroys MPICH's tables for good, and a second MPI_T_init_thread replaces the thread level of
// the first. So MPI_T is started only if the program has not done so, with room for any level, and is left open.
bool open_mpich_tools(const Abi& abi) {
  int unused = 0;
  return ask<"PMPI_T_cvar_get_num">(&unused) == 0 || ask<"PMPI_T_init_thread">(abi.thread_levels.back(), &unused) == 0;
}

// For variables of one int. Those that hold text read as their defaults, whatever is in force.
std::optional<int> control_variable(const char* name) {
  int number = 0;
  void* handle = nullptr;
  int count = 0;
  if (ask<"PMPI_T_cvar_get_index">(name, &number) != 0) return std::nullopt;
  if (ask<"PMPI_T_cvar_handle_alloc">(number, 0, &handle, &count) != 0) return std::nullopt;
  std::array<int, 2> value{};
  const bool read = count == 1 && ask<"PMPI_T_cvar_read">(handle, value.data()) == 0;
  ask<"PMPI_T_cvar_handle_free">(&handle);
  return read ? std::optional(value[0]) : std::nullopt;
}

// A device is written like "ch4:ucx ofi", with the default network module first.
std::string mpich_layer(std::string_view description) {
  const std::string_view device = rest_of_line(description, "MPICH Device:");
  if (!device.starts_with("ch4:")) return std::string(device.substr(0, device.find(':')));
  const std::string_view modules = device.substr(device.find(':') + 1);
  std::string chosen(modules.substr(0, modules.find_first_of(" ,")));
  for (const char* name : {"MPICH_CH4_NETMOD", "MPIR_PARAM_CH4_NETMOD", "MPIR_CVAR_CH4_NETMOD"}) {
    if (const std::string value = environment(name); !value.empty()) chosen = value;
  }
  chosen = in_lower_case(chosen);
  // A build for UCX alone leaves shared memory to it too, unless it was told otherwise.
  const std::string_view shared = rest_of_line(description, "--with-ch4-shmmods=");
  const bool by_default = shared.empty() || shared.starts_with("auto");
  return shared.starts_with("no") || (by_default && modules == "ucx") ? chosen : "shm+" + chosen;
}

void ask_mpich(const Library& library, LoggedSettings& settings) {
  const std::string layer = mpich_layer(library.description);
  if (layer.empty()) return;
  settings.emplace_back(answer::layer, layer);
  if (layer.ends_with("ucx")) ask_ucx(nullptr, settings);
  if (!layer.starts_with("shm+") || !open_mpich_tools(library.abi)) return;
  const auto add = [&](const char* name) {
    if (const auto value = control_variable(name)) settings.emplace_back(name, std::to_string(*value));
  };
  add("MPIR_CVAR_NOLOCAL");
  add("MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_CELL_SIZE");
  if (control_variable("MPIR_CVAR_CH4_CMA_ENABLE").value_or(0) != 0) add("MPIR_CVAR_CH4_IPC_CMA_P2P_THRESHOLD");
}

}  // namespace

LoggedSettings ask_for_settings(const Library& library, bool has_world_model) {
  LoggedSettings settings;
  const int* tag_bound = nullptr;
  int found = 0;
  if (has_world_model &&
      ask<"PMPI_Comm_get_attr">(library.abi.comm_world, library.abi.tag_bound_key, &tag_bound, &found) == 0 &&
      found != 0)
    settings.emplace_back(answer::tag_bound, std::to_string(*tag_bound));
  if (!library.abi_version.empty()) settings.emplace_back(answer::abi, library.abi_version);
  // The derivatives of MPICH have their own tool interfaces, which we have not seen to be harmless.
  if (library.version.starts_with("Open MPI")) ask_open_mpi(settings);
  if (library.version.starts_with("MPICH Version")) ask_mpich(library, settings);
  return settings;
}

}  // namespace mpirewind::recorder
