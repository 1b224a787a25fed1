// The command line of `posenc`.
#include <CLI/CLI.hpp>
#include <cstdint>
#include <exception>
#include <iostream>
#include <posenc/version.hpp>
#include <string>
#include <vector>

#include "check.hpp"
#include "compare.hpp"
#include "inspect.hpp"
#include "model_file.hpp"

namespace {

constexpr const char* examples = R"(
A MODEL is a GGUF file, a config.json or a folder that holds one.
The exit status is 0 if all agrees, 1 if not, and 2 for bad input.

Examples:
  posenc inspect --json model.gguf
  posenc compare config.json model.gguf
  posenc check config.json before.npy after.npy
  posenc check model.gguf q.npy q_rotated.npy --layer 5 --layout thd --start 4096)";

const CLI::Range positive(std::int64_t{1}, std::int64_t{1} << 40);

void add_config_options(CLI::App& command, cli::ReadOptions& options) {
  const char* group = "For a config.json";
  posenc::hf::LoadOptions& config = options.config;
  command.add_option("--model-type", config.model_type, "Read the model as this type")
      ->group(group);
  command.add_option("--pairing", options.pairing, "Replace the model type's pairing")
      ->check(CLI::IsMember({"halves", "interleaved"}))
      ->group(group);
  command.add_option("--handled", config.handled_keys, "Read this key as absent; may be repeated")
      ->allow_extra_args(false)
      ->group(group);
  command.add_option("--sub-config", config.sub_config, "Read a part such as vision_config")
      ->group(group);
}

void add_check_options(CLI::App& check, cli::CheckOptions& options) {
  check.add_option("BEFORE", options.before, "The kernel's input, from numpy.save")->required();
  check.add_option("AFTER", options.after, "The kernel's output")->required();
  check.add_option("--layer", options.layer, "The layer, counted from 0 (default: 0)");
  check.add_flag("--encoder", options.encoder, "Take that layer from the encoder stack");
  check.add_option("--layout", options.layout,
                   "The order of batch, tokens, heads and dim, as in bhtd, bthd or thd. Without "
                   "an h, d holds all the heads (default: the usual order that fits best)");
  CLI::Option* start =
      check.add_option("--start", options.start, "The first position (default: 0)");
  check
      .add_option(
          "--positions", options.positions,
          "A .npy file of position ids: [tokens] or [batch, tokens], with any axes first or last")
      ->excludes(start);
  check
      .add_option(
          "--length", options.length,
          "The sequence length, for dynamic NTK and LongRoPE (default: the highest position + 1)")
      ->check(positive);
  check
      .add_option("--of", options.of,
                  "What the dumps hold, where the layer scales its queries. Queries that are "
                  "scaled in a later step count as keys")
      ->check(CLI::IsMember({"queries", "keys"}));
  check
      .add_option("--head-dim", options.head_dim,
                  "The width of a head, in latent attention with a layout that has no h")
      ->check(CLI::Range(2, 65536));
  check
      .add_option("--handling", options.handling,
                  "Go on although posenc does not apply this; may be repeated")
      ->allow_extra_args(false);
}

int run(int argc, char** argv) {
  CLI::App app("Shows, compares and checks how a model encodes positions.", "posenc");
  app.footer(examples)->require_subcommand(1);
  app.set_version_flag("--version", std::to_string(POSENC_VERSION_MAJOR) + "." +
                                        std::to_string(POSENC_VERSION_MINOR) + "." +
                                        std::to_string(POSENC_VERSION_PATCH));
  CLI::App* inspect = app.add_subcommand("inspect", "Print what a model does with positions");
  CLI::App* compare = app.add_subcommand("compare", "Say whether two files encode positions alike");
  CLI::App* check =
      app.add_subcommand("check", "Name the fault in a RoPE kernel, from its input and output");

  std::string model;
  std::string other;
  cli::ReadOptions reading;
  cli::CheckOptions checking;
  std::int64_t length = 0;
  bool json = false;
  for (CLI::App* command : {inspect, compare, check}) {
    command->add_option("MODEL", model, "The model's file")->required();
    add_config_options(*command, reading);
    if (command == compare) continue;
    command->add_option("--base", reading.base,
                        "Replace the RoPE's base, or give one that the file lacks");
  }
  inspect->add_flag("--json", json, "Print JSON");
  inspect
      ->add_option("--length", length,
                   "The sequence length, for query scales, dynamic NTK and LongRoPE")
      ->check(positive);
  compare->add_option("OTHER", other, "The other file")->required();
  add_check_options(*check, checking);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    const bool has_command = !app.get_subcommands().empty();
    cli::refuse(has_command ? error.what() : "start with inspect, compare or check",
                "; see posenc --help");
  }

  const std::vector<cli::ModelFile> files =
      cli::read_models(compare->parsed() ? std::vector{model, other} : std::vector{model}, reading);
  if (compare->parsed()) return cli::compare(std::cout, files[0], files[1]) ? 0 : 1;
  if (check->parsed()) return cli::check(std::cout, files[0].model, checking) ? 0 : 1;
  const cli::Json description = cli::describe(cli::handling_all(files[0].model), length);
  if (json) {
    std::cout << description.dump(2, ' ', /*ensure_ascii=*/true) << '\n';
  } else {
    cli::print(std::cout, description);
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const int status = run(argc, argv);
    if (!std::cout.flush()) cli::refuse("could not write the output");
    return status;
  } catch (const std::exception& error) {
    std::cerr << "posenc: " << cli::for_the_terminal(error.what()) << '\n';
    return 2;
  }
}
