#pragma once

#include "records.h"

#include <ggml-backend.h>
#include <llama.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <sstream>
#include <stdexcept>
#include <vector>

namespace capture {

/// Those of llama.cpp's arguments that say where the work is done. Its own parser is in no installed header.
class Arguments {
public:
    explicit Arguments(const std::vector<std::string>& words)
    {
        std::string passedOver;
        for (size_t at = 0; at < words.size(); ++at) {
            std::string flag = words[at];
            std::replace(flag.begin(), flag.end(), '_', '-');
            const size_t start = at;
            try {
                if (!take(flag, [&] { return words.at(++at); }))
                    passedOver += " " + words[start];
            } catch (const std::logic_error&) {
                throw std::runtime_error("llama.cpp's argument " + words[start] + " has a wrong value, or none");
            }
        }
        if (!passedOver.empty())
            send('N', "Calibrating passed over these arguments for llama.cpp:" + passedOver + ".");
        m_overrides.push_back({});
        model.tensor_buft_overrides = m_overrides.data();
    }
    Arguments(const Arguments&) = delete;
    Arguments& operator=(const Arguments&) = delete;

    std::string modelPath;
    std::string jobPath;
    llama_model_params model = llama_model_default_params();
    llama_context_params context = llama_context_default_params();

private:
    static std::vector<std::string> itemsOf(const std::string& list)
    {
        std::vector<std::string> items;
        std::istringstream stream(list);
        for (std::string item; std::getline(stream, item, ',');)
            items.push_back(item);
        return items;
    }

    static int placeIn(const std::vector<std::string>& choices, const std::string& word)
    {
        const auto found = std::find(choices.begin(), choices.end(), word);
        if (found == choices.end())
            throw std::invalid_argument(word);
        return static_cast<int>(found - choices.begin());
    }

    bool take(const std::string& flag, const std::function<std::string()>& value)
    {
        const auto is = [&](std::initializer_list<const char*> names) {
            return std::count(names.begin(), names.end(), flag) > 0;
        };
        if (is({"-m"})) {
            modelPath = value();
        } else if (is({"--job"})) {
            jobPath = value();
        } else if (is({"-t", "--threads", "-tb", "--threads-batch"})) {
            if (const int threads = std::stoi(value()); threads > 0)
                context.n_threads = context.n_threads_batch = threads;
        } else if (is({"-ngl", "--gpu-layers", "--n-gpu-layers"})) {
            const std::string layers = value();
            model.n_gpu_layers = layers == "all" || layers == "auto" ? -1 : std::stoi(layers);
        } else if (is({"-fit", "--fit", "-fitt", "--fit-target", "-fitc", "--fit-ctx"})) {
            // llama-fit-params has heeded these.
            value();
        } else if (is({"--rpc"})) {
            addServers(value());
        } else if (is({"-dev", "--device"})) {
            chooseDevices(value());
        } else if (is({"-mg", "--main-gpu"})) {
            model.main_gpu = std::stoi(value());
        } else if (is({"-sm", "--split-mode"})) {
            model.split_mode = static_cast<llama_split_mode>(placeIn({"none", "layer", "row", "tensor"}, value()));
        } else if (is({"-ts", "--tensor-split"})) {
            splitTensors(value());
        } else if (is({"-fa", "--flash-attn"})) {
            context.flash_attn_type = static_cast<llama_flash_attn_type>(placeIn({"auto", "off", "on"}, value()) - 1);
        } else if (is({"-ot", "--override-tensor"})) {
            for (const std::string& item : itemsOf(value()))
                place(item.substr(0, item.rfind('=')), item.substr(item.rfind('=') + 1));
        } else if (is({"-cmoe", "--cpu-moe"})) {
            place(R"(\.ffn_.*exps)", "CPU");
        } else if (is({"-ncmoe", "--n-cpu-moe"})) {
            for (int layer = std::min(std::stoi(value()), 1000); layer-- > 0;)
                place(R"(blk\.)" + std::to_string(layer) + R"(\.ffn_.*exps)", "CPU");
        } else {
            return false;
        }
        return true;
    }

    static void addServers(const std::string& list)
    {
        ggml_backend_reg_t rpc = ggml_backend_reg_by_name("RPC");
        void* add = rpc ? ggml_backend_reg_get_proc_address(rpc, "ggml_backend_rpc_add_server") : nullptr;
        if (!add)
            throw std::runtime_error("--rpc needs a llama.cpp that was built with GGML_RPC");
        for (const std::string& address : itemsOf(list)) {
            ggml_backend_reg_t server = reinterpret_cast<ggml_backend_reg_t (*)(const char*)>(add)(address.c_str());
            if (!server)
                throw std::runtime_error("no RPC server answers at " + address);
            ggml_backend_register(server);
        }
    }

    void chooseDevices(const std::string& list)
    {
        m_devices.clear();
        for (const std::string& name : itemsOf(list == "none" ? "" : list)) {
            if (!m_devices.emplace_back(ggml_backend_dev_by_name(name.c_str())))
                throw std::runtime_error("llama.cpp has no device " + name);
        }
        m_devices.push_back(nullptr);
        model.devices = m_devices.data();
    }

    void splitTensors(std::string list)
    {
        std::replace(list.begin(), list.end(), '/', ',');
        m_shares.clear();
        for (const std::string& share : itemsOf(list))
            m_shares.push_back(std::stof(share));
        m_shares.resize(llama_max_devices());
        model.tensor_split = m_shares.data();
    }

    void place(const std::string& pattern, const std::string& memory)
    {
        for (size_t device = 0; device < ggml_backend_dev_count(); ++device) {
            ggml_backend_buffer_type_t type = ggml_backend_dev_buffer_type(ggml_backend_dev_get(device));
            if (type && memory == ggml_backend_buft_name(type))
                return m_overrides.push_back({m_patterns.emplace_back(pattern).c_str(), type});
        }
        throw std::runtime_error("llama.cpp has no buffer type " + memory);
    }

    std::vector<ggml_backend_dev_t> m_devices;
    std::vector<float> m_shares;
    std::deque<std::string> m_patterns;
    std::vector<llama_model_tensor_buft_override> m_overrides;
};

} // namespace capture
