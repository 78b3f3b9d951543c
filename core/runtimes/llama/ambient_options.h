#pragma once

#include <string>
#include <vector>

namespace tierscope {

/// The options that llama.cpp would take from its environment and its config.ini files. They are meant for the user's
/// own runs, and can name another model, change the arithmetic, or open the server to other machines.
struct AmbientOptions {
    /// The names of the variables that a run does not get.
    std::vector<std::string> withheld;
    /// What does reach a run, as "name=value".
    std::vector<std::string> inForce;
    /// Those of them that tierscope-capture takes, which reads neither.
    std::vector<std::string> asArguments;
};

/// A program cannot be kept from reading a config.ini, so one that would change a run is an Error, unless `arguments`
/// hold that option too.
AmbientOptions readAmbientOptions(const std::vector<std::string>& arguments);

} // namespace tierscope
